#pragma once

#include "kernels/cpu/tile.hpp"

// Attention, a block of queries against a block of keys at a time, with a running softmax.
//
// Everything is held transposed, one query in each lane. Keys and values are then the left operands of their
// products, and are read where they lie; and the softmax never has to combine lanes.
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

// Asks for rows of a tensor a few at a time. They lie too far apart for the hardware to foresee.
class RowPrefetch {
 public:
  WOOTZ_INLINE RowPrefetch(const Heads<const f32>& tensor, const f32* first, Index rows, Index columns,
                           Index rounds)
      : next_(first),
        stride_(tensor.row_stride),
        left_(tensor.column_stride == 1 ? rows : 0),
        columns_(columns),
        rows_per_round_(ceil_divide(rows, greatest(rounds, 1))) {}

  WOOTZ_INLINE void round() {
#pragma GCC unroll 1
    for (Index i = 0; i < rows_per_round_ && left_ > 0; ++i, --left_, next_ += stride_) {
      for (Index column = 0; column < columns_; column += panel_width) prefetch(next_ + column);
    }
  }

 private:
  const f32* next_;
  Index stride_;
  Index left_;
  Index columns_;
  Index rows_per_round_;
};

// A task is up to block_width queries of one head.
// Scratch holds (depth + value_depth + block_keys + 2) * block_width floats.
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
  Heads<const f32> q;
  Heads<const f32> k;
  Heads<const f32> v;
  Heads<const f32> mask;  // Quickest with a row stride of 0 or 1.
  Heads<f32> result;      // Its column stride is 1.
};

class AttentionTask {
 public:
  WOOTZ_INLINE AttentionTask(const Call& call, Index task, const Attention& shape) : shape_(shape) {
    // Blocks differ by at most one panel, as a narrow one would leave the multipliers idle.
    const Index blocks = ceil_divide(shape.queries, block_width);
    const Index panels = ceil_divide(shape.queries, panel_width);
    first_query_ = task % blocks * panels / blocks * panel_width;
    queries_ = least((task % blocks + 1) * panels / blocks * panel_width, shape.queries) - first_query_;
    width_ = ceil_divide(queries_, panel_width) * panel_width;
    head_ = task / blocks % shape.heads;
    kv_head_ = head_ / (shape.heads / shape.kv_heads);
    batch_ = task / blocks / shape.heads;

    largest_ = static_cast<f32*>(call.scratch);
    total_ = largest_ + block_width;
    q_ = total_ + block_width;
    sums_ = q_ + shape.depth * block_width;
    scores_ = sums_ + shape.value_depth * block_width;
  }

  // Meanwhile it asks for what the next task will start with.
  WOOTZ_INLINE void run(const AttentionTask& next) {
    load_queries();
    const Index keys = shape_.causal ? least(shape_.keys, first_query_ + queries_) : shape_.keys;
    const Index blocks = greatest(ceil_divide(keys, block_keys), 1);
#pragma GCC unroll 1
    for (Index block = 0; block < blocks; ++block) {
      const Index first_key = block * keys / blocks;
      const Index count = (block + 1) * keys / blocks - first_key;
      const bool last = block + 1 == blocks;
      const f32* const values = shape_.v.at(batch_, kv_head_, first_key);
      const f32* const next_keys = last ? shape_.k.at(next.batch_, next.kv_head_, 0)
                                        : shape_.k.at(batch_, kv_head_, first_key + count);
      const f32* const next_queries = shape_.q.at(next.batch_, next.head_, next.first_query_);
      const Heads<const f32> result{shape_.result.at(batch_, head_, first_query_), 0, 0,
                                    shape_.result.row_stride, 1};
      const Index key_tiles = ceil_divide(count, tile_rows);
      const Index value_tiles = ceil_divide(shape_.value_depth, tile_rows);

      multiply(shape_.k.at(batch_, kv_head_, first_key), count, shape_.k.row_stride,
               {shape_.depth, shape_.k.column_stride}, q_, scores_, false,
               {shape_.v, values, count, shape_.value_depth, key_tiles},
               {shape_.q, next_queries, last ? next.queries_ : 0, shape_.depth, key_tiles});
#pragma GCC unroll 1
      for (Index query = 0; query < width_; query += lanes) exponentiate(query, first_key, count, block == 0);
      multiply(values, shape_.value_depth, shape_.v.column_stride, {count, shape_.v.row_stride}, scores_,
               sums_, block > 0, {shape_.k, next_keys, count, shape_.depth, value_tiles},
               {result, result.data, last ? queries_ : 0, shape_.value_depth, value_tiles});
    }
    store_results();
  }

 private:
  static constexpr f32 infinity = __builtin_inff();

  WOOTZ_INLINE void multiply(const f32* left, Index rows, Index row_stride, Depth depth, const f32* right,
                             f32* sums, bool accumulates, RowPrefetch first, RowPrefetch second) const {
    const Block block{
        rows, depth, {right, width_ / panel_width, panel_width, block_width}, sums, accumulates};
    multiply_block(
        block, [&](Index row) WOOTZ_INLINE_LAMBDA { return left + row * row_stride; },
        [&](Index, Index, Index, Index) WOOTZ_INLINE_LAMBDA {
          first.round();
          second.round();
        },
        [](Index, Index, Index, Index) WOOTZ_INLINE_LAMBDA {});
  }

  WOOTZ_INLINE void load_queries() const {
    const Heads<const f32>& q = shape_.q;
    for (Index query = 0; query < width_; query += lanes) {
      along(0, shape_.depth, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          // Idle lanes repeat the last query.
          const f32* row =
              q.at(batch_, head_, first_query_ + least(query + i, queries_ - 1)) + column * q.column_stride;
          rows[i] = q.column_stride == 1 ? load(row, n) : load_strided(row, q.column_stride, n);
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i)
          store(q_ + (column + i) * block_width + query, mul(rows[i], splat(shape_.scale)), All{});
      });
    }
  }

  // Applies the masks to one score for each lane.
  WOOTZ_INLINE Vec<f32> masked_scores(Index query, Index first_key, Index key) const {
    f32* const stored = scores_ + key * block_width + query;
    Vec<f32> scores = load(stored, All{});
    if (!shape_.masked && !shape_.causal) return scores;
    if (shape_.masked) {
      const Index first = least(query, queries_ - 1);
      const f32* mask =
          shape_.mask.at(batch_, head_, first_query_ + first) + (first_key + key) * shape_.mask.column_stride;
      const Some n{static_cast<int>(least(lanes, queries_ - first))};
      const Index stride = shape_.mask.row_stride;
      scores = add(scores, stride == 0   ? splat(*mask)
                           : stride == 1 ? load(mask, n)
                                         : load_strided(mask, stride, n));
    }
    if (const Index too_early = first_key + key - first_query_ - query; shape_.causal && too_early > 0) {
      scores = select(active(static_cast<int>(least(too_early, lanes))), splat(-infinity), scores);
    }
    store(stored, scores, All{});
    return scores;
  }

  // Turns one vector of queries' scores into weights, relative to the largest score so far.
  WOOTZ_INLINE void exponentiate(Index query, Index first_key, Index count, bool first) const {
    const Vec<f32> before = first ? splat(-infinity) : load(largest_ + query, All{});
    Vec<f32> largest = before;
    for (Index key = 0; key < count; ++key) largest = max_fast(largest, masked_scores(query, first_key, key));
    store(largest_ + query, largest, All{});

    // A NaN that the maximum dropped still reaches the total.
    const Vec<f32> shift = select(eq(largest, splat(-infinity)), Vec<f32>{}, largest);
    Vec<f32> total{};
    for (Index key = 0; key < count; ++key) {
      f32* const score = scores_ + key * block_width + query;
      const Vec<f32> weight = exp_nonpositive(sub(load(score, All{}), shift));
      store(score, weight, All{});
      total = add(total, weight);
    }
    if (!first) {
      const Vec<f32> decay = exp_nonpositive(sub(before, shift));
      total = fma(load(total_ + query, All{}), decay, total);
      for (Index column = 0; column < shape_.value_depth; ++column) {
        f32* const sum = sums_ + column * block_width + query;
        store(sum, mul(load(sum, All{}), decay), All{});
      }
    }
    store(total_ + query, total, All{});
  }

  WOOTZ_INLINE void store_results() const {
    for (Index query = 0; query < queries_; query += lanes) {
      const Vec<f32> total = load(total_ + query, All{});
      const Vec<f32> inverse = select(eq(total, Vec<f32>{}), Vec<f32>{}, div(splat(1.0F), total));
      along(0, shape_.value_depth, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          rows[i] = mul(load(sums_ + (column + least(i, n - 1)) * block_width + query, All{}), inverse);
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          if (query + i < queries_)
            store(shape_.result.at(batch_, head_, first_query_ + query + i) + column, rows[i], n);
        }
      });
    }
  }

  const Attention& shape_;
  Index batch_;
  Index head_;
  Index kv_head_;
  Index first_query_;
  Index queries_;
  Index width_;  // The queries, rounded up to whole panels.
  // In scratch, each with block_width floats to a row.
  f32* largest_;
  f32* total_;
  f32* q_;
  f32* sums_;
  f32* scores_;
};

WOOTZ_INLINE void attend(const Call& call, Index task, const Attention& shape) {
  AttentionTask(call, task, shape).run(AttentionTask(call, task + 1, shape));
}

}  // namespace wootz::kernels
