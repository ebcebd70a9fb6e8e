#!/usr/bin/env bash
# fuzz.sh SECONDS [TARGET...] runs each fuzzer for that long, and fails if any finds something.
# The corpus of each grows from run to run, in build-asan/corpus.
#
# A finding is a crash, a sanitizer's report, an input that takes 20 seconds, an internal error, or a message
# that is not safe to print. It is saved in tests/fuzz/findings. The targets stop before the passes.
#
# The `asan` preset builds them with Clang's libFuzzer, AddressSanitizer and UBSan, and builds the tests too:
#   CC=clang CXX=clang++ cmake --preset asan
#   cmake --build --preset asan --target compiler_test && build-asan/tests/compiler_test
# That build also sanitizes its generated code. So it needs the same Clang at run time, and its packages load
# only in a sanitized program. An arena is one allocation, so a kernel that strays from one of its buffers
# into the next is not caught.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
shift
PYTHONPATH=.:build/python:tests/python .venv/bin/python tests/fuzz/seeds.py build-asan/corpus

status=0
for target in ${*:-$(ls build-asan/corpus)}; do
  mkdir -p "tests/fuzz/findings/$target"
  log=build-asan/fuzz/$target.log
  if "build-asan/fuzz/$target" -max_total_time="$seconds" -rss_limit_mb=2048 -timeout=20 \
    -artifact_prefix="tests/fuzz/findings/$target/" "build-asan/corpus/$target" 2>"$log"; then
    echo "$target: $(tail -n 1 "$log")"
  else
    echo "$target: FAILED; see $log"
    status=1
  fi
done
exit $status
