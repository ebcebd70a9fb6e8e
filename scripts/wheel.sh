#!/usr/bin/env bash
# wheel.sh FOLDER [PYTHON] builds a wheel there, for that Python or else .venv's, with the system libraries that it
# needs, and their licence notices, inside. It prints only the path.
set -euo pipefail
output=$(realpath -m "$1")
pip_wheel=(python -m pip wheel --no-build-isolation)
if [[ -n ${2:-} ]]; then pip_wheel=("$("$2" -c 'import sys; print(sys.executable)')" -m pip wheel); fi
cd "$(dirname "$0")/.."

# With the compiler, flags and headers of build/, ccache already has every object.
setting() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }
CC=$(setting CMAKE_C_COMPILER) CXX=$(setting CMAKE_CXX_COMPILER)
export CC CXX PATH=$PWD/.venv/bin:$PATH

bare=$(mktemp -d)
trap 'rm -rf "$bare"' EXIT
"${pip_wheel[@]}" --quiet --no-deps --wheel-dir "$bare" . >&2 \
  --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
python -m auditwheel repair --wheel-dir "$bare/repaired" "$bare"/*.whl
python scripts/complete_wheel.py "$bare"/repaired/*.whl "$output"
