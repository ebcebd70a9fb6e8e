#pragma once

#include "kernels/cpu/vector/raw.hpp"

// The special instructions of the target being compiled for. portable.hpp describes them.
#if defined(WOOTZ_AVX512)
#include "kernels/cpu/vector/avx512.hpp"
#elif defined(WOOTZ_AVX2)
#include "kernels/cpu/vector/avx2.hpp"
#elif defined(__aarch64__)
#include "kernels/cpu/vector/neon.hpp"
#else
#include "kernels/cpu/vector/portable.hpp"
#endif
