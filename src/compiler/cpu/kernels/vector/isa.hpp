#pragma once

#include "compiler/cpu/kernels/vector/raw.hpp"

// The special instructions of the target being compiled for. portable.hpp describes them.
#if defined(WOOTZ_AVX512)
#include "compiler/cpu/kernels/vector/avx512.hpp"
#elif defined(WOOTZ_AVX2)
#include "compiler/cpu/kernels/vector/avx2.hpp"
#elif defined(__aarch64__)
#include "compiler/cpu/kernels/vector/neon.hpp"
#else
#include "compiler/cpu/kernels/vector/portable.hpp"
#endif
