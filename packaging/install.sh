#!/bin/sh
# Installs, upgrades or removes aixgate. It never touches ~/.aixgate, which has the ledger and keys.
#
# Usage: install.sh [--from URL] [--prefix DIR] [--remove]
#
# URL is the folder of a release's files. DIR is ~/.local by default, and /usr/local for root.
set -eu

# A release's own copy of this script has the release's address here.
from=''

fail() {
  echo "aixgate's installer: $*" >&2
  exit 1
}

platform() {
  case "$(uname -s) $(uname -m)" in
    "Linux x86_64") echo linux-x86_64 ;;
    "Linux aarch64" | "Linux arm64") echo linux-aarch64 ;;
    Darwin*) echo macos-universal ;;
    *) fail "there is no package for $(uname -sm); build one with cargo" ;;
  esac
}

# The checksums come from the same place as the package, so the way there must be safe.
fetch() {
  case $from in
    https://*) protocols='=https' ;;
    http://*@*) fail "$from is not an https:// address" ;;
    http://127.0.0.1[:/]* | file://*) protocols='=https,http,file' ;;
    '') fail "say where the release is, with --from URL" ;;
    *) fail "$from is not an https:// address" ;;
  esac
  curl --fail --silent --show-error --location --proto "$protocols" --proto-redir =https \
    --output "$work/$1" "${from%/}/$1" || fail "cannot download ${from%/}/$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

remove_documents() {
  rm -rf "$prefix/share/aixgate" "$prefix/share/doc/aixgate"
  rm -f "$prefix"/share/man/man1/aixgate.1.gz "$prefix"/share/man/man1/aixgate-*.1.gz \
    "$prefix/share/bash-completion/completions/aixgate" "$prefix/share/zsh/site-functions/_aixgate" \
    "$prefix/share/fish/vendor_completions.d/aixgate.fish"
}

remove() {
  [ -e "$prefix/bin/aixgate" ] || fail "aixgate is not installed in $prefix; name the place with --prefix DIR"
  rm "$prefix/bin/aixgate"
  remove_documents
  echo "removed aixgate from $prefix; the ledger and its keys are kept"
}

install() {
  package=aixgate-$(platform).tar.gz
  work=$(mktemp -d)
  draft=$prefix/bin/.aixgate.$$
  trap 'rm -rf "$work" "$draft"' EXIT
  trap 'exit 1' HUP INT TERM
  fetch SHA256SUMS
  fetch "$package"
  grep -qxF "$(sha256 <"$work/$package")  $package" "$work/SHA256SUMS" ||
    fail "$package does not have the checksum in SHA256SUMS; nothing was installed"
  tar -xzof "$work/$package" -C "$work"

  umask 022
  { mkdir -p "$prefix/bin" "$prefix/share" && cp "$work/aixgate/bin/aixgate" "$draft"; } ||
    fail "cannot write in $prefix; use sudo, or name another place with --prefix DIR"
  chmod 755 "$draft"
  version=$("$draft" --version) || fail "the binary does not run on this machine; nothing was installed"
  # A rename, so that running sessions keep the binary that they have.
  mv -f "$draft" "$prefix/bin/aixgate"
  remove_documents
  cp -R "$work/aixgate/share/." "$prefix/share"

  echo "installed $version in $prefix; next, run: aixgate doctor"
  [ "$(command -v aixgate)" = "$prefix/bin/aixgate" ] || echo "first put $prefix/bin at the start of PATH"
}

main() {
  action=install
  if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi
  while [ $# -gt 0 ]; do
    case $1:${2:+given} in
      --from:given) from=$2 && shift ;;
      --prefix:given) prefix=${2%/} && shift ;;
      --remove:*) action=remove ;;
      *) fail "the options are --from URL, --prefix DIR and --remove" ;;
    esac
    shift
  done
  "$action"
}

# Last, so that a download that was cut short does nothing.
main "$@"
