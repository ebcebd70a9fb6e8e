#!/usr/bin/env bash
# wheel.sh FOLDER builds a wheel for .venv's Python there, with the system libraries that it needs, and their
# licence notices, inside.
set -euo pipefail
output=$(realpath -m "$1")
cd "$(dirname "$0")/.."

# With the compiler, flags and headers of build/, ccache already has every object.
setting() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }
CC=$(setting CMAKE_C_COMPILER) CXX=$(setting CMAKE_CXX_COMPILER)
export CC CXX PATH=$PWD/.venv/bin:$PATH

bare=$(mktemp -d)
trap 'rm -rf "$bare"' EXIT
python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$bare" . \
  --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
python -m auditwheel repair --wheel-dir "$bare/repaired" "$bare"/*.whl
python scripts/bundled_notices.py "$bare"/repaired/*.whl "$output"
