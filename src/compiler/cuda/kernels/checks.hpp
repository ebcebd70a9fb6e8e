#pragma once

#include "compiler/cuda/kernels/scalar_ops.hpp"

// Checks on data, and the accesses that depend on them. A failed check never traps, since that would end the
// use of the GPU for the whole process.
namespace wootz::kernels {

WOOTZ_INLINE bool has_faulted(const Call& call) { return call.has_faulted; }

// Launches run in order, so the first to claim the record is the first that failed.
WOOTZ_INLINE void report_fault(const Call& call, Index check, Index value, Index limit) {
  call.has_faulted = true;
  if (atomicCAS(reinterpret_cast<u64*>(&call.fault->site), u64{0}, static_cast<u64>(call.site)) != 0) return;
  call.fault->check = check;
  call.fault->value = value;
  call.fault->limit = limit;
}

// The index, made non-negative, or 0 after a fault.
WOOTZ_INLINE Index checked_index(const Call& call, Index check, Index index, Index extent, bool wraps) {
  const Index wrapped = wraps && index < 0 ? index + extent : index;
  if (static_cast<u64>(wrapped) < static_cast<u64>(extent)) return wrapped;
  report_fault(call, check, index, extent);
  return 0;
}

template <class T, int lanes, class Count>
WOOTZ_INLINE void check_nonzero(const Call& call, Index check, Vec<T, lanes> x, Count n) {
  bool is_zero = false;
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) is_zero |= lane < n.count && x[lane] == 0;
  if (is_zero) report_fault(call, check, 0, 0);
}

// `holds` and `subject` are in the first lane.
template <class T, int a, int b>
WOOTZ_INLINE void check_assertion(const Call& call, Index check, Vec<boolean, a> holds, Vec<T, b> subject) {
  if (holds[0]) return;
  Index bits = 0;
  if constexpr (sizeof(T) == sizeof(Index)) bits = bit_cast<Index>(subject[0]);
  report_fault(call, check, bits, 0);
}

// Lane i is source[position(i)].
template <class T, class Count, class Position>
WOOTZ_INLINE Vec<T, Count::lanes> gather_lanes(const T* source, Count n, Position position) {
  return make_vector<Count::lanes>([&](int lane) { return lane < n.count ? source[position(lane)] : T{}; });
}

// Replaces each lane's element with combine(element, lane), in order, and writes nothing after a fault. No
// other thread may write the same elements.
template <class T, int lanes, class Count, class Position, class Combine>
WOOTZ_INLINE void scatter_lanes(const Call& call, T* destination, Vec<T, lanes> v, Count n, Position position,
                                Combine combine) {
#pragma unroll
  for (int lane = 0; lane < Count::lanes; ++lane) {
    if (lane >= n.count) return;
    T* const element = destination + position(lane);
    if (has_faulted(call)) return;
    *element = combine(splat(*element), splat(v[lane]))[0];
  }
}

// Which of `shares` writes to an index. Writes that can meet are in the same share, and so stay in order.
WOOTZ_INLINE Index share_of(Index index, Index extent, Index shares) {
  return (index < 0 ? index + extent : index) & (shares - 1);
}

}  // namespace wootz::kernels
