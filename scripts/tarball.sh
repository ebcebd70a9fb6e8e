#!/usr/bin/env bash
# tarball.sh WHEEL FOLDER writes a tarball there of what the wheel has for users with no Python: the command, the
# libraries that it needs, the C headers, the static libraries and the licence notices.
set -euo pipefail
wheel=$1 output=$2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m zipfile --extract "$wheel" "$scratch"
install -D "$scratch/wootz/wootz" "$scratch/tree/bin/wootz"
# The command looks for its libraries in ../wootz.libs.
mv "$scratch"/{wootz.libs,wootz/{include,lib,licenses},*.dist-info/licenses/LICENSE} "$scratch/tree"

version=$("$scratch/tree/bin/wootz" --version)
name=${version/ /-}-linux-$(uname -m)
mv "$scratch/tree" "$scratch/$name"
tar --create --gzip --owner 0 --group 0 --sort name --file "$output/$name.tar.gz" --directory "$scratch" "$name"
