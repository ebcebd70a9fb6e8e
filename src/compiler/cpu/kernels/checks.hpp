#pragma once

#include "compiler/cpu/kernels/loops.hpp"
#include "compiler/cpu/kernels/scan.hpp"
#include "compiler/cpu/kernels/transpose.hpp"

// Checks on data, and the accesses that depend on them. Each is a compare and a branch to one cold function.
namespace wootz::kernels {

WOOTZ_INLINE bool has_faulted(const Call& call) { return call.fault->check >= 0; }

[[gnu::cold, gnu::noinline]] inline void report_fault(const Call& call, Index check, Index value,
                                                      Index limit) {
  if (!has_faulted(call)) *call.fault = {check, value, limit};
}

// The index, made non-negative, or 0 after a fault. Few indices are negative, so only those that fail the
// first comparison pay for wrapping.
WOOTZ_INLINE Index checked_index(const Call& call, Index check, Index index, Index extent, bool wraps) {
  if (__builtin_expect(static_cast<u64>(index) < static_cast<u64>(extent), true)) return index;
  if (wraps && index < 0 && index + extent >= 0) return index + extent;
  report_fault(call, check, index, extent);
  return 0;
}

template <class T>
WOOTZ_INLINE void check_nonzero(const Call& call, Index check, Vec<T> x, int n) {
  if (__builtin_expect(any(bit_and(eq(x, Vec<T>{}), active(n))), false)) report_fault(call, check, 0, 0);
}

// `holds` and `subject` are in the first lane.
template <class T>
WOOTZ_INLINE void check_assertion(const Call& call, Index check, Vec<boolean> holds, Vec<T> subject) {
  if (__builtin_expect(holds[0], true)) return;
  Index bits = 0;
  if constexpr (sizeof(T) == sizeof(Index)) bits = __builtin_bit_cast(Index, static_cast<T>(subject[0]));
  report_fault(call, check, bits, 0);
}

// Lane i is source[position(i)].
template <class T, class Count, class Position>
WOOTZ_INLINE Vec<T> gather_lanes(const T* source, Count n, Position position) {
  return detail::load_each<T>(n, [&](int lane) WOOTZ_INLINE_LAMBDA { return source + position(lane); });
}

// Replaces each lane's element with combine(element, lane), in order, and writes nothing after a fault.
template <class T, class Position, class Combine>
WOOTZ_INLINE void scatter_lanes(const Call& call, T* destination, Vec<T> v, int n, Position position,
                                Combine combine) {
  T values[lanes];
  store(values, v, All{});
  const abi::Fault& fault = *call.fault;
#pragma GCC unroll 2
  for (int lane = 0; lane < n; ++lane) {
    T* const element = destination + position(lane);
    if (fault.check >= 0) return;
    *element = combine(splat<T>(*element), splat<T>(values[lane]))[0];
  }
}

}  // namespace wootz::kernels
