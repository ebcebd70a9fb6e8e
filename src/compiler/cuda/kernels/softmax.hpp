#pragma once

#include "compiler/cuda/kernels/loops.hpp"

// What the kernels of attention share.
namespace wootz::kernels {

WOOTZ_INLINE f32 minus_infinity() { return __uint_as_float(0xff800000); }
WOOTZ_INLINE f32 not_a_number() { return __uint_as_float(0x7fc00000); }

struct SoftmaxTotal {
  f32 largest;  // Of the scores. A weight is exp(score - largest).
  f32 sum;      // Of the weights.

  // A query that has seen nothing gives zero, whatever the values were.
  WOOTZ_INLINE f32 mean(f32 weighted) const { return sum == 0 ? 0 : weighted * __fdividef(1, sum); }
  // Of the sum of exp(score).
  WOOTZ_INLINE f32 logarithm() const { return sum == 0 ? -0x1.fffffep127F : largest + logf(sum); }
};

// What a row of a result holds. Each has as many columns after the values' as its number says.
enum class RowForm : u8 {
  mean,
  with_logarithm,  // The mean, and then SoftmaxTotal::logarithm().
  unscaled,        // The weighted sum, and then the two members of its SoftmaxTotal.
};
constexpr int row_columns(RowForm form, int depth) { return depth + static_cast<int>(form); }

template <RowForm form>
WOOTZ_INLINE f32 finished(f32 weighted, const SoftmaxTotal& total) {
  return form == RowForm::unscaled ? weighted : total.mean(weighted);
}

template <RowForm form>
WOOTZ_INLINE void write_total([[maybe_unused]] f32* after_values,
                              [[maybe_unused]] const SoftmaxTotal& total) {
  if constexpr (form == RowForm::with_logarithm) after_values[0] = total.logarithm();
  if constexpr (form == RowForm::unscaled) {
    after_values[0] = total.largest;
    after_values[1] = total.sum;
  }
}

template <RowForm form, int depth>
WOOTZ_INLINE void write_column(f32* rows, Index row, int column, f32 weighted, const SoftmaxTotal& total) {
  f32* const start = rows + row * row_columns(form, depth);
  start[column] = finished<form>(weighted, total);
  if (column == 0) write_total<form>(start + depth, total);
}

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

  WOOTZ_INLINE SoftmaxTotal total() const {
    return {largest_, Team::reduce(own_total_, [](f32 a, f32 b) { return a + b; })};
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
