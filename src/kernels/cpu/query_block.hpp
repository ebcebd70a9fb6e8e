#pragma once

#include "kernels/cpu/softmax.hpp"
#include "kernels/cpu/tile.hpp"

// The core of tiled attention: a block of queries takes a block of keys at a time, with a running softmax.
//
// Everything is held transposed, one query in each lane. Keys and values are then the left operands of their
// products, and can be read where they lie; and the softmax never has to combine lanes.
namespace wootz::kernels {

// Asks for rows of a tensor a few at a time, where the hardware would not foresee them.
class RowPrefetch {
 public:
  RowPrefetch() = default;
  template <class T>
  WOOTZ_INLINE RowPrefetch(const T* first, Index stride, Index rows, Index columns, Index rounds)
      : next_(reinterpret_cast<const char*>(first)),
        stride_bytes_(stride * Index{sizeof(T)}),
        left_(rows),
        row_bytes_(columns * Index{sizeof(T)}),
        rows_per_round_(ceil_divide(rows, greatest(rounds, 1))) {}

  WOOTZ_INLINE void round() {
#pragma GCC unroll 1
    for (Index i = 0; i < rows_per_round_ && left_ > 0; ++i, --left_, next_ += stride_bytes_) {
      for (Index byte = 0; byte < row_bytes_; byte += panel_width * sizeof(f32)) prefetch(next_ + byte);
    }
  }

 private:
  const char* next_ = nullptr;
  Index stride_bytes_ = 0;
  Index left_ = 0;
  Index row_bytes_ = 0;
  Index rows_per_round_ = 0;
};

// Up to block_keys keys or values.
struct KeyRows {
  const f32* data = nullptr;
  Index count = 0;
  Index row_stride = 0;
  Index column_stride = 1;
};

// Up to block_width queries. Call load_queries; then score, weigh and mix for each of at least one block of
// keys; then store_results.
class QueryBlock {
 public:
  // Takes (depth + value_depth + block_keys + 2) * block_width floats of scratch memory.
  WOOTZ_INLINE QueryBlock(void* scratch, Index queries, Index depth, Index value_depth)
      : queries_(queries),
        width_(ceil_divide(queries, panel_width) * panel_width),
        depth_(depth),
        value_depth_(value_depth),
        largest_(static_cast<f32*>(scratch)),
        total_(largest_ + block_width),
        q_(total_ + block_width),
        sums_(q_ + depth * block_width),
        scores_(sums_ + value_depth * block_width) {}

  WOOTZ_INLINE f32* end_of_scratch() const { return scores_ + block_keys * block_width; }

  // Takes start(query) for where each begins.
  template <class Start>
  WOOTZ_INLINE void load_queries(Start start, Index stride, f32 scale) const {
    for (Index query = 0; query < width_; query += lanes) {
      along(0, depth_, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          // Idle lanes repeat the last query.
          const f32* row = start(least(query + i, queries_ - 1)) + column * stride;
          rows[i] = stride == 1 ? load(row, n) : load_strided(row, stride, n);
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i)
          store(q_ + (column + i) * block_width + query, mul(rows[i], splat(scale)), All{});
      });
    }
  }

  WOOTZ_INLINE void score(const KeyRows& keys, RowPrefetch first, RowPrefetch second = {}) const {
    multiply(keys.data, keys.count, keys.row_stride, {depth_, keys.column_stride}, q_, scores_, false, first,
             second);
  }

  // Turns scores into weights, relative to the largest score so far. If `masks`, each vector of them first
  // goes through mask(scores, first query, key).
  template <class Mask>
  WOOTZ_INLINE void weigh(Index keys, bool masks, Mask mask) const {
#pragma GCC unroll 1
    for (Index query = 0; query < width_; query += lanes) {
      f32* const scores = scores_ + query;
      const Vec<f32> before = started_ ? load(largest_ + query, All{}) : minus_infinity();
      Vec<f32> largest = before;
      for (Index key = 0; key < keys; ++key) {
        Vec<f32> score = load(scores + key * block_width, All{});
        if (masks) store(scores + key * block_width, score = mask(score, query, key), All{});
        largest = max_fast(largest, score);
      }
      store(largest_ + query, largest, All{});

      const Vec<f32> shift = softmax_shift(largest);
      Vec<f32> total{};
      for (Index key = 0; key < keys; ++key) {
        const Vec<f32> weight = exp_nonpositive(sub(load(scores + key * block_width, All{}), shift));
        store(scores + key * block_width, weight, All{});
        total = add(total, weight);
      }
      if (started_) {
        const Vec<f32> decay = exp_nonpositive(sub(before, shift));
        total = fma(load(total_ + query, All{}), decay, total);
        for (Index column = 0; column < value_depth_; ++column) {
          f32* const sum = sums_ + column * block_width + query;
          store(sum, mul(load(sum, All{}), decay), All{});
        }
      }
      store(total_ + query, total, All{});
    }
  }

  WOOTZ_INLINE void mix(const KeyRows& values, RowPrefetch first, RowPrefetch second = {}) {
    multiply(values.data, value_depth_, values.column_stride, {values.count, values.row_stride}, scores_,
             sums_, started_, first, second);
    started_ = true;
  }

  template <class Start>
  WOOTZ_INLINE void store_results(Start start) const {
    for (Index query = 0; query < queries_; query += lanes) {
      const Vec<f32> inverse = inverse_or_zero(load(total_ + query, All{}));
      along(0, value_depth_, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          rows[i] = mul(load(sums_ + (column + least(i, n - 1)) * block_width + query, All{}), inverse);
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          if (query + i < queries_) store(start(query + i) + column, rows[i], n);
        }
      });
    }
  }

 private:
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

  Index queries_;
  Index width_;  // The queries, rounded up to whole panels.
  Index depth_;
  Index value_depth_;
  bool started_ = false;
  // In scratch, each with block_width floats to a row.
  f32* largest_;
  f32* total_;
  f32* q_;
  f32* sums_;
  f32* scores_;
};

// A task's share of some queries. Shares differ by at most one panel, as a narrow one would leave the
// multipliers idle.
struct QueryShare {
  WOOTZ_INLINE QueryShare(Index queries, Index task) {
    const Index blocks = ceil_divide(queries, block_width);
    const Index panels = ceil_divide(queries, panel_width);
    first = task % blocks * panels / blocks * panel_width;
    count = least((task % blocks + 1) * panels / blocks * panel_width, queries) - first;
    head = task / blocks;
  }

  Index first;
  Index count;
  Index head;
};

}  // namespace wootz::kernels
