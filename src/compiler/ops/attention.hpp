#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/transformer.hpp"

// Attention whose queries see a range of the keys, as with a KV cache, padding or a sliding window.
namespace wootz::ops {

// [batch, length, heads * depth] to [batch, heads, length, depth], and back.
inline Value split_heads(Value x, const Size& heads) {
  require(x.rank() == 3, "it needs a batch of sequences, not {}", x.type());
  return transpose(reshape(x, {x.extent(0), x.extent(1), heads, floor_divide(x.extent(2), heads)}), 1, 2);
}

inline Value merge_heads(Value x) {
  return reshape(transpose(x, 1, 2), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

// Which keys the queries see. Each tensor is int64 [batch].
struct VisibleKeys {
  // The first query's position among the keys is `past`, plus its element of `more_past`.
  Size past = 0;
  OptionalValue more_past;
  // How many keys a query sees before and after its own position. It is causal with none after.
  std::optional<int64_t> before;
  std::optional<int64_t> after;
  OptionalValue counts;  // The later keys are padding.
};

// A query that sees no key gives zeros.
struct WindowedAttention {
  Value q;             // [batch, heads, queries, depth]
  Value k;             // [batch, kv heads, keys, depth]
  Value v;             // The same, with a depth of its own.
  OptionalValue mask;  // As for attention(). It broadcasts to the scores.
  VisibleKeys visible;
  std::optional<double> scale;  // Otherwise 1 / sqrt(depth).
  double softcap = 0;           // Unless it is 0, tanh bounds the scores to this.
  OptionalValue sinks;          // [heads]: the score of one more key, whose value is zero.

  Shape score_shape() const { return {q.extent(0), q.extent(1), q.extent(2), k.extent(2)}; }

  // The stages on the way, widened. Only with a soft cap or sinks does output() go through them.
  Value scores() const {
    const Value products = matmul(widen(q), transpose(for_each_head(k), 2, 3));
    return scale ? products * *scale : products / sqrt(size_as(q.builder(), q.extent(3), products.dtype()));
  }
  Value capped_scores() const { return softcap > 0 ? tanh(scores() / softcap) * softcap : scores(); }
  Value masked_scores() const {
    const OptionalValue added = bias(true);
    return added ? capped_scores() + *added : capped_scores();
  }
  Value weights() const {
    const Value seen = masked_scores();
    if (!sinks) return safe_softmax(seen, 3);
    const Value by_head = reshape(convert(*sinks, seen.dtype()), {q.extent(1), 1, 1});
    const Value column = broadcast_to(by_head, {q.extent(0), q.extent(1), q.extent(2), 1});
    return slice(safe_softmax(concat({seen, column}, 3), 3), 3, 0, k.extent(2));
  }

  // These two are [batch, heads, queries, depth of v].
  Value weighted_values(Value shares) const {
    return convert(matmul(convert(shares, wide_dtype(v.dtype())), for_each_head(v)), q.dtype());
  }
  Value output() const {
    require(is_float(q.dtype()) && k.dtype() == q.dtype() && v.dtype() == q.dtype(),
            "attention cannot combine queries {}, keys {} and values {}", q.type(), k.type(), v.type());
    if (softcap > 0 || sinks) return weighted_values(weights());
    const bool is_causal = visible.after == 0 && visible.past == 0 && !visible.more_past;
    const bool has_ranges = visible.before || visible.counts || (visible.after && !is_causal);
    if (has_ranges && can_use_ranges()) return ranged_output();
    const OptionalValue added = bias(has_ranges);
    return scale ? attention(q, k, v, added, *scale, is_causal) : scaled_attention(q, k, v, added, is_causal);
  }

 private:
  Value for_each_head(Value x) const {
    x.builder().guard(less(0, x.extent(1)), "the keys have a head");
    return repeat_each(widen(x), 1, floor_divide(q.extent(1), x.extent(1)));
  }

  // The first key that each query sees and the one after its last. Both broadcast to [batch, 1, queries, 1].
  std::pair<Value, Value> ranges() const {
    Builder& builder = q.builder();
    const auto number = [&](const Size& size) { return builder.fill_size({}, size); };
    const auto by_sequence = [&](Value x) { return reshape(x, {q.extent(0), 1, 1, 1}); };
    Value position = iota_along(builder, q.extent(2), 2, 4) + number(visible.past);
    if (visible.more_past) position = position + by_sequence(*visible.more_past);
    Value end = visible.after ? position + number(Size(*visible.after) + 1) : number(k.extent(2));
    if (visible.counts) end = minimum(end, by_sequence(*visible.counts));
    return {visible.before ? position - number(*visible.before) : number(0), end};
  }

  OptionalValue bias(bool with_ranges) const {
    const Value zero = q.builder().fill({wide_dtype(q.dtype())}, 0);
    OptionalValue added;
    if (mask)
      added = mask->dtype() == DType::boolean ? select(*mask, zero, -HUGE_VAL) : convert(*mask, zero.dtype());
    if (!with_ranges || !(visible.before || visible.after || visible.counts)) return added;
    const auto [first, end] = ranges();
    const Value key = q.builder().iota({k.extent(2)});
    return select(visible.before ? (first <= key) & (key < end) : key < end, added.value_or(zero), -HUGE_VAL);
  }

  // The primitive's ranges spare it the keys outside them, but serve the whole batch and exclude a mask.
  bool can_use_ranges() const {
    const bool are_shared = q.extent(0) == 1 || !(visible.more_past || visible.counts);
    return are_shared && !mask && wide_dtype(q.dtype()) == DType::f32 && (scale || q.extent(3).is_static());
  }

  Value ranged_output() const {
    const auto [first, end] = ranges();
    const auto column = [&](Value x) {
      return reshape(broadcast_to(x, {1, 1, q.extent(2), 1}), {q.extent(2), 1});
    };
    const double factor = scale ? *scale : 1 / std::sqrt(static_cast<double>(q.extent(3).value()));
    q.builder().guard(equal(remainder(q.extent(1), k.extent(1)), 0), "the keys' heads divide the queries'");
    const auto as_keys = [&](Value x, const Size& depth) {
      return assume_shape(widen(x), {q.extent(0), k.extent(1), k.extent(2), depth},
                          "the sizes of queries, keys and values");
    };
    const Value mixed = q.builder().add(
        Attention{.scale = static_cast<float>(factor), .ranged = true},
        {widen(q), as_keys(k, q.extent(3)), as_keys(v, v.extent(3)), concat({column(first), column(end)}, 1)},
        {DType::f32, {q.extent(0), q.extent(2), q.extent(1), v.extent(3)}});
    return convert(transpose(mixed, 1, 2), q.dtype());
  }
};

}  // namespace wootz::ops
