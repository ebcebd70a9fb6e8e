// Threads take turns only at barriers and warp-wide operations, so plain code is atomic.
#pragma once

namespace standin {

template <class T>
T replace(T* at, T value) {
  const T old = *at;
  *at = value;
  return old;
}

}  // namespace standin

// Only the overloads that CUDA has.
#define STANDIN_ATOMIC(name, T, result) \
  inline T name(T* at, T value) { return standin::replace<T>(at, result); }

#define STANDIN_INTEGER_ATOMICS(T)                              \
  STANDIN_ATOMIC(atomicAdd, T, *at + value)                     \
  STANDIN_ATOMIC(atomicExch, T, value)                          \
  STANDIN_ATOMIC(atomicMin, T, value < *at ? value : *at)       \
  STANDIN_ATOMIC(atomicMax, T, value > *at ? value : *at)       \
  STANDIN_ATOMIC(atomicAnd, T, value&* at)                      \
  STANDIN_ATOMIC(atomicOr, T, value | *at)                      \
  STANDIN_ATOMIC(atomicXor, T, value ^ *at)                     \
  inline T atomicCAS(T* at, T expected, T value) {              \
    return standin::replace(at, *at == expected ? value : *at); \
  }

STANDIN_INTEGER_ATOMICS(int)
STANDIN_INTEGER_ATOMICS(unsigned)
STANDIN_INTEGER_ATOMICS(unsigned long long)
STANDIN_ATOMIC(atomicMin, long long, value < *at ? value : *at)
STANDIN_ATOMIC(atomicMax, long long, value > *at ? value : *at)
STANDIN_ATOMIC(atomicSub, int, *at - value)
STANDIN_ATOMIC(atomicSub, unsigned, *at - value)
STANDIN_ATOMIC(atomicInc, unsigned, *at >= value ? 0 : *at + 1)
STANDIN_ATOMIC(atomicAdd, float, *at + value)
STANDIN_ATOMIC(atomicAdd, double, *at + value)
STANDIN_ATOMIC(atomicExch, float, value)

inline unsigned short atomicCAS(unsigned short* at, unsigned short expected, unsigned short value) {
  return standin::replace(at, *at == expected ? value : *at);
}

#undef STANDIN_INTEGER_ATOMICS
#undef STANDIN_ATOMIC

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
