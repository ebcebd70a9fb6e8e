#!/usr/bin/env bash
# check_libraries.sh HEADER SHARED STATIC checks what the two runtime libraries export, need and weigh.
set -euo pipefail
header=$1 shared=$2 static=$3
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT

fail() {
  echo "$*" >&2
  exit 1
}

declared() { grep -oP '^WOOTZ_API [^(]*\b\Kwootz_\w+' "$header" | sort; }
defined() { nm --extern-only --defined-only "$@" | awk 'NF == 3 && $2 != "A" { print $3 }' | sort; }

diff <(declared) <(defined --dynamic "$shared" | sed -n 's/@@WOOTZ_[0-9]*$//p; t; s/$/ has no version/p' | sort) ||
  fail "$shared exports the wrong symbols"
diff <(declared) <(defined "$static") || fail "$static exports the wrong symbols"

dynamic=$(readelf --dynamic "$shared")
[[ $dynamic == *'[libwootz_runtime.so.1]'* ]] || fail "the soname has changed"
if grep NEEDED <<<"$dynamic" | grep -vE '\[(lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so|ld-linux)'; then
  fail "$shared needs more than the system's libraries"
fi

for library in "$shared" "$static"; do
  strip --strip-unneeded -o "$stripped" "$library"
  bytes=$(stat --format=%s "$stripped")
  ((bytes < 1000000)) || fail "$library has $bytes bytes when stripped"
done
