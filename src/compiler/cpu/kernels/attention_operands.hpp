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

template <class Query, class Key, class Value, class Mask>
struct Attention {
  Index heads = 0;
  Index kv_heads = 0;
  Index queries = 0;
  Index keys = 0;
  Index depth = 0;
  Index value_depth = 0;
  f32 scale = 1;
  bool causal = false;
  bool masked = false;
  Heads<const Query> q;
  Heads<const Key> k;
  Heads<const Value> v;
  Heads<const Mask> mask;  // Quickest with a row stride of 0 or 1.

  WOOTZ_INLINE Index kv_head_of(Index head) const { return head / (heads / kv_heads); }
  // As an epilogue counts them.
  WOOTZ_INLINE Index result_row(Index batch, Index head, Index query) const {
    return (batch * queries + query) * heads + head;
  }
};

}  // namespace wootz::kernels
