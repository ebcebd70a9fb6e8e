#pragma once

#include "compiler/cuda/kernels/loops.hpp"

// What the kernels of attention share.
namespace wootz::kernels {

WOOTZ_INLINE f32 minus_infinity() { return __uint_as_float(0xff800000); }

// The softmax of scores that come a few at a time, to each thread of a team. All must call each method.
template <class Team>
class RunningSoftmax {
 public:
  // Turns scores into weights, and gives the factor for all that was weighed before.
  template <int count>
  WOOTZ_INLINE f32 weigh(f32 (&scores)[count]) {
    const f32 before = largest_;
#pragma unroll
    for (int i = 0; i < count; ++i) largest_ = fmaxf(largest_, scores[i]);
    largest_ = Team::reduce(largest_, [](f32 a, f32 b) { return fmaxf(a, b); });
    // The fast exponential loses accuracy only far below zero, where weights no longer count.
    const f32 shift = largest_ == minus_infinity() ? 0 : largest_;
    const f32 decay = __expf(before - shift);
    own_total_ *= decay;
#pragma unroll
    for (int i = 0; i < count; ++i) own_total_ += scores[i] = __expf(scores[i] - shift);
    return decay;
  }

  struct Total {
    f32 inverse;    // Of the sum of the weights.
    f32 logarithm;  // Of the sum of exp(score).

    // A query that has seen nothing gives zero, whatever the values were.
    WOOTZ_INLINE f32 mean(f32 sum) const { return inverse == 0 ? 0 : sum * inverse; }
  };

  WOOTZ_INLINE Total total() const {
    constexpr f32 lowest = -0x1.fffffep127F;
    const f32 sum = Team::reduce(own_total_, [](f32 a, f32 b) { return a + b; });
    return sum == 0 ? Total{0, lowest} : Total{__fdividef(1, sum), largest_ + logf(sum)};
  }

 private:
  f32 largest_ = minus_infinity();
  f32 own_total_ = 0;
};

// A cache's slots, as the tokens at each position see them.
struct Ring {
  Index slots;
  Index window;

  WOOTZ_INLINE Index seen_from(i64 position) const {
    return position < 0 ? 0 : least(position, window - 1) + 1;
  }
  WOOTZ_INLINE Index first_slot(i64 position) const {
    return position < 0 ? 0 : (position - (seen_from(position) - 1)) % slots;
  }
};

}  // namespace wootz::kernels
