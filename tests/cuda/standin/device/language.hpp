// CUDA's keywords and built-in variables, and what nvrtc/translate.cpp turns the rest of its syntax into.
#pragma once

#include "abi.hpp"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1

#define __host__
#define __device__
#define __constant__
#define __grid_constant__
#define __global__ inline
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (static_cast<const ::standin::Index&>(standin_place.thread))
#define blockIdx (static_cast<const ::standin::Index&>(standin_place.block))
#define blockDim (static_cast<const ::standin::Index&>(standin_place.block_size))
#define gridDim (static_cast<const ::standin::Index&>(standin_place.grid_size))

using size_t = unsigned long;
using ptrdiff_t = long;

// Not constexpr, as in CUDA.
inline int warpSize = standin::warp_size;

extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

inline void __syncthreads(int line = __builtin_LINE()) { standin_barrier(line, false); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) { return standin_barrier(line, vote); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return standin_barrier(line, vote) > 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) { return !standin_barrier(line, !vote); }

[[noreturn]] inline void __trap() { standin_fail("the kernel trapped"); }

// Caches are not modelled.
template <class T>
T __ldg(const T* from) {
  return *from;
}
template <class T>
T __ldca(const T* from) {
  return *from;
}
template <class T>
T __ldcg(const T* from) {
  return *from;
}
template <class T>
T __ldcs(const T* from) {
  return *from;
}
template <class T>
T __ldlu(const T* from) {
  return *from;
}
template <class T>
T __ldcv(const T* from) {
  return *from;
}
template <class T>
void __stcg(T* to, T value) {
  *to = value;
}
template <class T>
void __stcs(T* to, T value) {
  *to = value;
}

namespace standin {

// One follows each declaration of a __shared__ variable.
struct Shared {
  Shared(const volatile void* variable, size_t bytes) { standin_declare_shared(variable, bytes); }
};

// Initialises the pointer that replaces an extern __shared__ array.
struct DynamicShared {
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(standin_dynamic_shared);
  }
};

template <auto kernel, class = decltype(kernel)>
struct Entry;

template <auto kernel, class... Parameters>
struct Entry<kernel, void (*)(Parameters...)> {
  static constexpr Parameter parameters[] = {{sizeof(Parameters), alignof(Parameters)}..., {0, 0}};

  Entry(const Parameters&... arguments) { kernel(arguments...); }

  // Braces, unlike a call, evaluate in order.
  static void call(void* const* arguments) { Entry{*static_cast<const Parameters*>(*arguments++)...}; }

  // Takes the arguments of __launch_bounds__.
  static constexpr Kernel describe(unsigned max_threads = 1024, unsigned = 0, unsigned = 0) {
    return {call, parameters, max_threads};
  }
};

}  // namespace standin

#define STANDIN_EXPORT(kernel, ...)                                                                   \
  extern "C" __attribute__((visibility("default"))) const ::standin::Kernel standin_kernel_##kernel = \
      ::standin::Entry<kernel>::describe(__VA_ARGS__);
