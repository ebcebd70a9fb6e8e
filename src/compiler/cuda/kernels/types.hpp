#pragma once

#include "runtime/cuda/kernel_abi.hpp"

// Nothing under compiler/cuda/kernels includes a system header, so NVRTC needs no toolkit. It is told that
// every function is for the device.

#define WOOTZ_INLINE __device__ __forceinline__
#define WOOTZ_INLINE_LAMBDA

namespace wootz::kernels {

using boolean = bool;
using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;
// Only for storage.
enum class f16 : u16 {};
enum class bf16 : u16 {};

using Index = abi::CudaIndex;

inline constexpr int warp_threads = 32;
inline constexpr u32 whole_warp = 0xffffffff;

template <class A, class B>
inline constexpr bool same_type = false;
template <class A>
inline constexpr bool same_type<A, A> = true;

template <class T>
inline constexpr bool is_half = same_type<T, f16> || same_type<T, bf16>;
template <class T>
inline constexpr bool is_floating = same_type<T, f32> || same_type<T, f64>;

template <class To, class From>
WOOTZ_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
WOOTZ_INLINE constexpr T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
WOOTZ_INLINE constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}
WOOTZ_INLINE constexpr Index ceil_divide(Index a, Index b) { return (a + b - 1) / b; }

WOOTZ_INLINE f32 widen(f32 value) { return value; }
WOOTZ_INLINE f32 widen(bf16 value) { return __uint_as_float(static_cast<u32>(value) << 16); }
WOOTZ_INLINE f32 widen(f16 value) {
  const auto bits = static_cast<u16>(value);
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
  return wide;
}

// To the nearest, and to even from halfway.
template <class Half>
WOOTZ_INLINE Half narrow(f32 value) {
  u16 bits;
  if constexpr (same_type<Half, f16>) {  // NOLINT(bugprone-branch-clone): it does not read the instructions.
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  } else {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  }
  return static_cast<Half>(bits);
}

// What one thread knows of its launch.
struct Call : abi::CudaCall {
  mutable bool has_faulted = false;
};

// Every kernel starts with this. Under programmatic dependent launch it may have started before the last one
// ended.
WOOTZ_INLINE Call begin(const abi::CudaCall& launch) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  return {launch};
}

}  // namespace wootz::kernels
