#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Scans whose rows lie along the lanes. Each takes the next vector of a row, and gives its running totals.
namespace wootz::kernels {

// Takes log2(lanes) steps for a vector.
template <class T, Vec<T> (*combine)(Vec<T>, Vec<T>)>
class ParallelScan {
 public:
  WOOTZ_INLINE explicit ParallelScan(Vec<T> identity) : identity_(identity), total_(identity) {}

  WOOTZ_INLINE Vec<T> take(Vec<T> v, Some n) { return take(select(active(n), v, identity_), All{}); }
  WOOTZ_INLINE Vec<T> take(Vec<T> v, All /*n*/) {
    const Vec<T> running = combine(total_, within_vector<1>(v, EachLane{}));
    total_ = last_lane(running, EachLane{});
    return running;
  }

 private:
  template <int distance, int... lane>
  WOOTZ_INLINE Vec<T> within_vector(Vec<T> v, LaneList<lane...> each) const {
    if constexpr (distance == lanes) {
      return v;
    } else {
      const Vec<T> earlier{__builtin_shufflevector(identity_.raw, v.raw, (lanes + lane - distance)...)};
      return within_vector<2 * distance>(combine(earlier, v), each);
    }
  }

  template <int... lane>
  WOOTZ_INLINE static Vec<T> last_lane(Vec<T> v, LaneList<lane...> /*each*/) {
    return {__builtin_shufflevector(v.raw, v.raw, (0 * lane + lanes - 1)...)};
  }

  Vec<T> identity_;
  Vec<T> total_;
};

// For sums and products of floats that must be taken strictly in order.
template <class T, Vec<T> (*combine)(Vec<T>, Vec<T>)>
class SequentialScan {
 public:
  WOOTZ_INLINE explicit SequentialScan(Vec<T> identity) : total_(identity[0]) {}

  template <class Count>
  WOOTZ_INLINE Vec<T> take(Vec<T> v, Count n) {
    T elements[lanes];
    store(elements, v, All{});
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes; ++lane) {
      if (lane >= n) break;
      elements[lane] = total_ = combine(splat<T>(total_), splat<T>(elements[lane]))[0];
    }
    return load(elements, All{});
  }

 private:
  T total_;
};

}  // namespace wootz::kernels
