#pragma once

#include "compiler/cpu/kernels/attention_operands.hpp"
#include "compiler/cpu/kernels/token_attention.hpp"

// Attention of so few queries that a QueryBlock would leave most lanes idle. Each key and each value must be
// dense.
namespace wootz::kernels {

// A task has all the queries of `heads` heads, which share their keys. Its scratch memory is that of a
// TokenAttention, and then the queries in float32 and one more granule.
template <Index heads, Index queries, Index depth, Index value_depth, class Query = f32, class Key = f32,
          class Value = f32, class Mask = f32>
WOOTZ_INLINE void attend_few_queries(const Call& call, Index task,
                                     const Attention<Query, Key, Value, Mask>& shape, auto /*prepare*/,
                                     auto epilogue) {
  using Rows = TokenAttention<Key, heads * queries, depth, value_depth>;
  const Index batch = task * heads / shape.heads;
  const Index first_head = task * heads % shape.heads;
  const auto row_of = [&](const auto& tensor, Index row) WOOTZ_INLINE_LAMBDA {
    return tensor.at(batch, first_head + row / queries, row % queries);
  };
  const typename Rows::Keys keys{shape.k.at(batch, shape.kv_head_of(first_head), 0), shape.k.row_stride};
  const typename Rows::Values values{shape.v.at(batch, shape.kv_head_of(first_head), 0), shape.v.row_stride};
  const Index seen = shape.causal ? least(shape.keys, queries) : shape.keys;
  keys.prefetch_rows(least(seen, Rows::keys_per_block));

  f32* const q = Rows::end_of_scratch(call);
#pragma GCC unroll 1
  for (Index row = 0; row < heads * queries; ++row)
    widen_row(q + row * depth, row_of(shape.q, row), shape.q.column_stride, depth);

  const Rows rows(call, q, shape.scale);
#pragma GCC unroll 1
  for (Index first = 0; first < seen; first += Rows::keys_per_block) {
    const Index count = least(seen - first, Rows::keys_per_block);
    const auto masked = [&](Vec<f32> scores, Index row, Index key) WOOTZ_INLINE_LAMBDA {
      if (shape.masked) {
        const Index stride = shape.mask.column_stride;
        const Some n{static_cast<int>(least(lanes, count - key))};
        const Vec<f32> mask = load_widened(row_of(shape.mask, row) + (first + key) * stride, stride, n);
        scores = shape.sums_or_replacements(add(scores, mask), mask);
      }
      return shape.causal ? select(lanes_before(row % queries + 1 - first - key), scores, minus_infinity())
                          : scores;
    };
    rows.take(keys.from(first), values.from(first), count, keys.from(first + count), masked);
  }
#pragma GCC unroll 1
  for (Index row = 0; row < heads * queries; ++row) {
    const Index head = first_head + row / queries;
    const Index result_row = shape.result_row(batch, head, row % queries);
    const auto write = [&](Index column, Vec<f32> results, auto n) WOOTZ_INLINE_LAMBDA {
      epilogue(result_row, column, shape.finished(results, batch, head, column, n), n);
    };
    rows.store_result(row, write, shape.if_hidden());
  }
}

}  // namespace wootz::kernels
