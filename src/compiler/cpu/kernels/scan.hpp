#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Scans whose rows lie along the lanes. Each takes the next vector of a row, and gives its running totals.
namespace wootz::kernels {

// Takes log2(lanes) steps for a vector, in the type `Wide`. A float32 sum is kept in float64, as PyTorch
// keeps it, so the order of its terms hardly shows.
template <class T, class Wide, Vec<Wide> (*combine)(Vec<Wide>, Vec<Wide>)>
class ParallelScan {
 public:
  WOOTZ_INLINE explicit ParallelScan(Vec<T> identity)
      : identity_(convert<Wide>(identity)), total_(identity_) {}

  WOOTZ_INLINE Vec<T> take(Vec<T> v, Some n) {
    return take(select(active(n), v, convert<T>(identity_)), All{});
  }
  WOOTZ_INLINE Vec<T> take(Vec<T> v, All /*n*/) {
    const Vec<Wide> running = combine(total_, within_vector<1>(convert<Wide>(v), EachLane{}));
    total_ = last_lane(running, EachLane{});
    return convert<T>(running);
  }

 private:
  template <int distance, int... lane>
  WOOTZ_INLINE Vec<Wide> within_vector(Vec<Wide> v, LaneList<lane...> each) const {
    if constexpr (distance == lanes) {
      return v;
    } else {
      const Vec<Wide> earlier{__builtin_shufflevector(identity_.raw, v.raw, (lanes + lane - distance)...)};
      return within_vector<2 * distance>(combine(earlier, v), each);
    }
  }

  template <int... lane>
  WOOTZ_INLINE static Vec<Wide> last_lane(Vec<Wide> v, LaneList<lane...> /*each*/) {
    return {__builtin_shufflevector(v.raw, v.raw, (0 * lane + lanes - 1)...)};
  }

  Vec<Wide> identity_;
  Vec<Wide> total_;
};

// For sums and products of floats that must be taken strictly in order.
template <class T, Vec<T> (*combine)(Vec<T>, Vec<T>)>
class SequentialScan {
 public:
  WOOTZ_INLINE explicit SequentialScan(Vec<T> identity) : total_(identity) {}

  template <class Count>
  WOOTZ_INLINE Vec<T> take(Vec<T> v, Count n) {
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes; ++lane) {
      if (lane >= n) break;
      total_ = combine(total_, splat<T>(v[lane]));
      v.raw[lane] = total_[0];
    }
    return v;
  }

 private:
  Vec<T> total_;
};

}  // namespace wootz::kernels
