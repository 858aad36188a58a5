# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Outside the checkout, because tests run these as a user who may not be able to enter it.
export AIXGATE_TEST_TOOLS=${AIXGATE_TEST_TOOLS:-/var/tmp/aixgate-test-tools}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_update() {
  as_root apt-get -qq -o DPkg::Lock::Timeout=600 update
}

# Installs those of the named Debian or Ubuntu packages that are missing.
packages() {
  command -v apt-get >/dev/null || {
    echo "this needs Debian or Ubuntu, for the packages $*" >&2
    return 1
  }
  local name missing=()
  for name; do
    dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
  done
  [ ${#missing[@]} != 0 ] || return 0
  echo "installing ${missing[*]}" >&2
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
    install --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs those of the named programs that the system's folders lack, on any common distribution.
# Tests run with nothing else on their PATH.
programs() {
  local name missing=() paths=()
  for name; do
    PATH=/usr/bin:/bin:/usr/sbin:/sbin type -P "$name" >/dev/null || missing+=("$name")
  done
  [ ${#missing[@]} != 0 ] || return 0
  for name in "${missing[@]}"; do
    if [ "$name" = ip ]; then paths+=(/usr/sbin/ip); else paths+=("/usr/bin/$name"); fi
  done
  local -A debian=([cc]=build-essential [cmp]=diffutils [find]=findutils [ip]=iproute2 [pgrep]=procps
    [script]=bsdutils [setpriv]=util-linux [unshare]=util-linux [which]=debianutils)
  local -A arch=([cc]=gcc [pgrep]=procps-ng [python3]=python [script]=util-linux [which]=which)
  if command -v apt-get >/dev/null; then
    for name in "${missing[@]}"; do packages "${debian[$name]:-$name}"; done
  elif command -v dnf >/dev/null; then
    as_root dnf install --assumeyes "${paths[@]}"
  elif command -v zypper >/dev/null; then
    as_root zypper --non-interactive install "${paths[@]}"
  elif command -v pacman >/dev/null; then
    for name in "${missing[@]}"; do as_root pacman --sync --needed --noconfirm "${arch[$name]:-${debian[$name]:-$name}}"; done
  else
    echo "install these programs, and try again: ${missing[*]}" >&2
    return 1
  fi
}

# Usage: once NAME COMMAND...
# Runs COMMAND with a new folder NAME among the tools as its last argument, unless the same command has filled it.
once() {
  local folder=$AIXGATE_TEST_TOOLS/$1
  shift
  [ "$(cat "$folder/.made-by" 2>/dev/null)" != "$*" ] || return 0
  echo "installing $folder" >&2
  rm -rf "$folder"
  mkdir -p "$folder"
  "$@" "$folder"
  echo "$*" >"$folder/.made-by"
  chmod -R a+rX "$folder"
}

# Usage: python_env REQUIREMENT... FOLDER
python_env() {
  packages python3-venv
  /usr/bin/python3 -m venv "${!#}"
  "${!#}/bin/pip" install --quiet --only-binary=:all: "${@:1:$#-1}"
}

# Usage: conda_env PACKAGE... FOLDER
conda_env() {
  command -v micromamba >/dev/null || {
    echo "this gets $1 from conda-forge: install micromamba" >&2
    return 1
  }
  rmdir "${!#}"
  micromamba create --quiet --yes --channel conda-forge --prefix "${!#}" "${@:1:$#-1}"
}

# Some containers leave the FUSE device closed to ordinary users. Distributions make it 0666.
# Where it stays closed, aixgate takes the broker.
open_fuse() {
  if [ "$(id -u)" = 0 ] && [ -e /dev/fuse ] && [ "$(stat -c %a /dev/fuse)" != 666 ]; then
    echo "making /dev/fuse usable by ordinary users" >&2
    chmod 666 /dev/fuse
  fi
}
