# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Outside the checkout, because tests run these as a user who may not be able to enter it.
export AIXGATE_TEST_TOOLS=${AIXGATE_TEST_TOOLS:-/var/tmp/aixgate-test-tools}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian or Ubuntu packages that are missing.
packages() {
  local name missing=()
  for name; do
    dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
  done
  [ ${#missing[@]} != 0 ] || return 0
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  as_root "${apt[@]}" update
  as_root "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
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

# Some containers leave the FUSE device closed to ordinary users. Distributions make it 0666.
open_fuse() {
  if [ -e /dev/fuse ] && [ "$(stat -c %a /dev/fuse)" != 666 ]; then
    echo "making /dev/fuse usable by ordinary users" >&2
    as_root chmod 666 /dev/fuse
  fi
}
