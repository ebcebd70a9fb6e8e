// CUDA's floating-point functions, through libm. The fast ones, such as __expf, are no less exact here.
#pragma once

#define STANDIN_UNARY(name)                 \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept;  \
  inline float name(float x) { return name##f(x); }

#define STANDIN_BINARY(name)                       \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept; \
  inline float name(float x, float y) { return name##f(x, y); }

// clang-format off
STANDIN_UNARY(fabs) STANDIN_UNARY(sqrt) STANDIN_UNARY(cbrt) STANDIN_UNARY(erf) STANDIN_UNARY(erfc)
STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(exp10) STANDIN_UNARY(expm1)
STANDIN_UNARY(log) STANDIN_UNARY(log2) STANDIN_UNARY(log10) STANDIN_UNARY(log1p)
STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tan) STANDIN_UNARY(lgamma) STANDIN_UNARY(tgamma)
STANDIN_UNARY(asin) STANDIN_UNARY(acos) STANDIN_UNARY(atan)
STANDIN_UNARY(sinh) STANDIN_UNARY(cosh) STANDIN_UNARY(tanh)
STANDIN_UNARY(asinh) STANDIN_UNARY(acosh) STANDIN_UNARY(atanh)
STANDIN_UNARY(floor) STANDIN_UNARY(ceil) STANDIN_UNARY(trunc)
STANDIN_UNARY(round) STANDIN_UNARY(rint) STANDIN_UNARY(nearbyint)
STANDIN_BINARY(pow) STANDIN_BINARY(atan2) STANDIN_BINARY(hypot) STANDIN_BINARY(fmod) STANDIN_BINARY(remainder)
STANDIN_BINARY(fmin) STANDIN_BINARY(fmax) STANDIN_BINARY(copysign) STANDIN_BINARY(nextafter)
// clang-format on

#undef STANDIN_UNARY
#undef STANDIN_BINARY

                                            extern "C" {
  float fmaf(float, float, float) noexcept;
  double fma(double, double, double) noexcept;
  float ldexpf(float, int) noexcept;
  float frexpf(float, int*) noexcept;
  void sincosf(float, float*, float*) noexcept;
}

inline float rsqrtf(float x) { return 1 / sqrt(double{x}); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126F ? a * 0 : a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

namespace standin {

// Keeps the compiler from fusing a multiplication and an addition across it.
template <class T>
T rounded(T x) {
  const volatile T stored = x;
  return stored;
}

// A GPU's conversions saturate, and give zero for NaN.
inline int saturate_to_int(float x) {
  return isnan(x) ? 0 : static_cast<int>(fmin(fmax(double{x}, -0x1p31), 0x1p31 - 1));
}

}  // namespace standin

inline float __fadd_rn(float a, float b) { return standin::rounded(a) + standin::rounded(b); }
inline float __fsub_rn(float a, float b) { return standin::rounded(a) - standin::rounded(b); }
inline float __fmul_rn(float a, float b) { return standin::rounded(a * b); }
inline double __dmul_rn(double a, double b) { return standin::rounded(a * b); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }

inline int __float2int_rn(float x) { return standin::saturate_to_int(rintf(x)); }
inline int __float2int_rd(float x) { return standin::saturate_to_int(floorf(x)); }
inline int __float2int_rz(float x) { return standin::saturate_to_int(x); }
inline float __int2float_rn(int x) { return x; }

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
