#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// What the two kernels of ir::Attention share.
namespace wootz::kernels {

// [batch, heads, rows, columns]
template <class T>
struct Heads {
  T* data = nullptr;
  Index batch_stride = 0;
  Index head_stride = 0;
  Index row_stride = 0;
  Index column_stride = 0;

  WOOTZ_INLINE T* at(Index batch, Index head, Index row) const {
    return data + batch * batch_stride + head * head_stride + row * row_stride;
  }
};

// Some columns of the values, mixed with weights of 0: zeros, but NaN where one of them is not finite.
template <class T>
[[gnu::noinline, gnu::cold]] Vec<f32> mixed_by_zeros(const T* first, Index rows, Index row_stride,
                                                     Index column_stride, Some n) {
  Vec<f32> sums{};
  for (Index row = 0; row < rows; ++row)
    sums = fma(load_widened(first + row * row_stride, column_stride, n), Vec<f32>{}, sums);
  return sums;
}

template <class Query, class Key, class Value, class Mask>
struct Attention {
  Index heads = 0;
  Index kv_heads = 0;
  Index queries = 0;
  Index keys = 0;
  Index depth = 0;
  Index value_depth = 0;
  // For so many blocks of keys, scratch memory has room to keep paired values for the head's next task.
  Index kept_blocks = 0;
  f32 scale = 1;
  bool causal = false;
  bool masked = false;
  bool keeps_nan = false;
  bool drops_nan = false;
  f32 replaces_below = -__builtin_inff();
  Heads<const Query> q;
  Heads<const Key> k;
  Heads<const Value> v;
  Heads<const Mask> mask;  // Quickest with a row stride of 0 or 1.

  WOOTZ_INLINE Index kv_head_of(Index head) const { return head / (heads / kv_heads); }
  // As an epilogue counts them.
  WOOTZ_INLINE Index result_row(Index batch, Index head, Index query) const {
    return (batch * queries + query) * heads + head;
  }

  // `sums` are the scores plus these elements of the mask.
  WOOTZ_INLINE Vec<f32> sums_or_replacements(Vec<f32> sums, Vec<f32> elements) const {
    if (replaces_below == -__builtin_inff()) return sums;
    return select(lt(elements, splat(replaces_below)), elements, sums);
  }

  // The result of a query whose scores are all -inf.
  WOOTZ_INLINE f32 if_hidden() const { return keeps_nan && keys > 0 ? __builtin_nanf("") : 0; }

  // A NaN among the results comes from the weights, or else from a value, and then it stays.
  WOOTZ_INLINE Vec<f32> finished(Vec<f32> results, Index batch, Index head, Index column, int count) const {
    if (!drops_nan || !any(ne(results, results))) return results;
    const Value* const first = v.at(batch, kv_head_of(head), 0) + column * v.column_stride;
    return select(ne(results, results),
                  mixed_by_zeros(first, keys, v.row_stride, v.column_stride, Some{count}), results);
  }
};

}  // namespace wootz::kernels
