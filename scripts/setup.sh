#!/usr/bin/env bash
# setup.sh [GROUP...] installs whatever is missing of the system packages, .venv, these dependency groups of
# pyproject.toml and XGrammar's sources, and configures build/. With nothing missing it is quick and silent.
# WITH_ASAN=1 also configures build-asan/.
set -euo pipefail
cd "$(dirname "$0")/.."

# Older versions cannot compile Wootz itself, only the code that it generates.
readonly oldest_clang=16

readonly xgrammar=.venv/xgrammar-0.2.9

readonly arguments="$*"

say() { echo "setup: $*" >&2; }

newest_clang() { apt-cache pkgnames clang- | sed -nE 's/^clang-([0-9]+)$/\1/p' | sort -n | tail -n 1; }

missing_packages() {
  local clang package packages
  clang=$(newest_clang)
  packages="$(grep -v '^#' scripts/apt-packages.txt) clang-$clang lld-$clang"
  ((clang >= oldest_clang)) || packages+=" g++-12"
  if [[ " $arguments " == *" test "* ]]; then packages+=" libclang-rt-$clang-dev"; fi # The sanitizers.
  if [[ " $arguments " == *" test "* ]]; then packages+=" curl"; fi # A tutorial uses it.
  # The tests run packages on emulated CPUs, older x86-64 ones and aarch64.
  if [[ " $arguments " == *" test "* && $(uname -m) == x86_64 ]]; then
    packages+=" qemu-user g++-12-aarch64-linux-gnu"
  fi
  # The tests open reports in a browser. Ubuntu has no such package, only a snap.
  if [[ " $arguments " == *" test "* && -n $(apt-cache pkgnames chromium | grep -x chromium) ]]; then
    packages+=" chromium"
  fi
  if [[ " $arguments " == *" accuracy "* ]]; then packages+=" tuxpaint-stamps-default"; fi # Photographs.
  for package in $packages; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || echo "$package"
  done
}

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@")
  if ((EUID == 0)); then
    "${command[@]}"
  elif command -v sudo >/dev/null; then
    sudo "${command[@]}"
  else
    say "system packages are missing, and there is no sudo. Run this as root, then try again:"
    say "  $PWD/scripts/setup.sh --system $arguments"
    exit 1
  fi
}

install_system_packages() {
  [[ -n $(missing_packages) ]] || return 0
  say "updating the list of system packages"
  apt_get update
  local packages
  read -ra packages <<<"$(missing_packages | xargs)"
  say "installing ${packages[*]}"
  apt_get install -y --no-install-recommends "${packages[@]}" >/dev/null
}

install_python_group() {
  local stamp=.venv/installed-$1
  [[ $stamp -nt pyproject.toml ]] && return
  say "installing the '$1' group of pyproject.toml into .venv"
  .venv/bin/python -m pip install --quiet 'pip>=25.1' # The first to know dependency groups.
  if [[ $1 == llama ]]; then
    install_python_group wheel
    scripts/llama_cpp.sh
  fi
  .venv/bin/python -m pip install --quiet --no-compile --group "$1"
  touch "$stamp"
}

make_venv() {
  if [[ ! -x .venv/bin/pip ]]; then
    say "creating .venv"
    python3 -m venv .venv
  fi
  # The build assembles the package in build/python. A relative path lets the clone move.
  local site=(.venv/lib/python3*/site-packages)
  echo ../../../../build/python >"${site[0]}/wootz.pth"
}

fetch_xgrammar() {
  say "fetching the sources of XGrammar"
  .venv/bin/python scripts/fetch_xgrammar.py "$xgrammar"
  touch cmake/xgrammar/xgrammar.cmake # A build that was configured without them must look again.
}

# Takes a preset and its folder.
configure() {
  [[ -f $2/build.ninja ]] && return
  if [[ -z ${CXX:-} ]] && command -v apt-get >/dev/null; then
    local clang
    clang=$(newest_clang)
    export CC=gcc-12 CXX=g++-12
    ((clang < oldest_clang)) || export CC=clang-$clang CXX=clang++-$clang
  fi
  say "configuring $2/ with ${CXX:-c++}"
  .venv/bin/cmake --preset "$1" --log-level=WARNING >/dev/null
}

if command -v apt-get >/dev/null; then
  install_system_packages
elif [[ ! -f build/build.ninja ]]; then
  say "this is not Debian or Ubuntu: install Clang and the equivalents of scripts/apt-packages.txt yourself"
fi
[[ ${1:-} == --system ]] && exit
make_venv
for group in build "$@"; do install_python_group "$group"; done
[[ -d $xgrammar ]] || fetch_xgrammar
configure default build
if [[ -n ${WITH_ASAN:-} ]]; then configure asan build-asan; fi
