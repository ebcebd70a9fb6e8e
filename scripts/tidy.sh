#!/usr/bin/env bash
# tidy.sh [FILE...] runs clang-tidy on these C++ sources and the headers that they include, or on all code.
set -euo pipefail
cd "$(dirname "$0")/.."

tidy=(.venv/bin/clang-tidy --quiet --config-file=.clang-tidy)

# The stand-in for CUDA defines NVIDIA's functions, but names their parameters in our style.
tidy_sources() {
  sed 's|^tests/cuda/standin/|--checks=-readability-inconsistent-declaration-parameter-name &|' |
    xargs -P "$(nproc)" -L 1 "${tidy[@]}" -p build
}

# Only generated code includes the kernel headers, and each target sees different ones.
tidy_kernels() {
  local unit=build/kernel_headers.cpp
  printf '#include "%s"\n' src/kernels/cpu/*.hpp >"$unit"
  printf '%s\n' "--target=x86_64-linux-gnu -march=x86-64"{,-v3,-v4} --target=aarch64-linux-gnu |
    xargs -P "$(nproc)" -L 1 "${tidy[@]}" "$unit" -- -std=c++20 -ffreestanding -nostdinc -I. -Isrc
}

# The stand-in declares what NVRTC has built in.
tidy_cuda_kernels() {
  local unit=build/cuda_headers.cpp
  printf '#include "%s"\n' src/kernels/cuda/*.hpp >"$unit"
  "${tidy[@]}" --header-filter=src/kernels/cuda/ "$unit" -- -std=c++20 -ffreestanding -nostdinc -fno-builtin -I. -Isrc \
    --target=nvptx64 -D__CUDA_ARCH__=900 -D__shared__= -D__syncthreads=synchronize_threads \
    -include tests/cuda/standin/device/prelude.hpp
}

if (($# > 0)); then
  printf '%s\n' "$@" | tidy_sources
else
  find bench examples python src tests -name '*.cpp' | tidy_sources
  tidy_kernels
  tidy_cuda_kernels
fi
