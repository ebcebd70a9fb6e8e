#!/usr/bin/env bash
# try_release.sh FILE... installs each wheel or tarball in a new folder, and uses it as a user would. It needs only
# g++, and for a wheel, a python3 that can fetch the wheel's dependencies.
set -euo pipefail
examples=$(realpath "$(dirname "$0")/../examples")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export WOOTZ_CACHE_DIR=$scratch/cache
unset PYTHONPATH

# Takes the folder of the command.
try_command() {
  local flags
  "$1/wootz" compile "$examples/digits/model.pt2" --target native -o "$scratch/digits.wootz"
  # Without -r, it undoes the escapes in the flags.
  read -a flags <<<"$("$1/wootz" config --cflags --libs --llm)"
  cc "$examples/chat/ask.c" "${flags[@]}" -o "$scratch/ask"
  cc "$examples/digits/read_digit.c" "${flags[@]}" -o "$scratch/read_digit"
  diff <(echo 7) <("$scratch/read_digit" "$scratch/digits.wootz")
}

for file in "${@:?name a wheel or a tarball}"; do
  folder=$(mktemp -d -p "$scratch")
  if [[ $file == *.whl ]]; then
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "$file"
    "$folder/bin/python" "$examples/digits/demo.py"
  else
    tar --extract --file "$file" --directory "$folder" --strip-components 1
  fi
  try_command "$folder/bin"
  echo "$file works"
done
