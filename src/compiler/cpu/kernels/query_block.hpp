#pragma once

#include "compiler/cpu/kernels/softmax.hpp"
#include "compiler/cpu/kernels/tile.hpp"

// The core of tiled attention: a block of queries takes a block of keys at a time, with a running softmax.
//
// Everything is held transposed, one query in each lane. Keys and values are then the left operands of their
// products, and can be read where they lie; and the softmax never has to combine lanes.
namespace wootz::kernels {

// Prefetches rows of a tensor, a few in each call, where the hardware would not foresee them.
class RowPrefetch {
 public:
  template <class T>
  WOOTZ_INLINE RowPrefetch(const T* first, Index stride, Index rows, Index columns, Index rounds)
      : next_(reinterpret_cast<const char*>(first)),
        stride_bytes_(stride * Index{sizeof(T)}),
        left_(rows),
        row_bytes_(columns * Index{sizeof(T)}),
        rows_per_round_(ceil_divide(rows, greatest(rounds, 1))) {}

  WOOTZ_INLINE void operator()() {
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
template <class T>
struct KeyRows {
  const T* data = nullptr;
  Index count = 0;
  Index row_stride = 0;
  Index column_stride = 1;
};

// Up to block_width queries. Call load_queries; then score, weigh and mix for each of at least one block of
// keys; then store_results.
//
// Its products multiply elements of type Word, which is f32 or Pair. For pairs the weights are rounded to
// bfloat16.
template <class Word = f32>
class QueryBlock {
 public:
  static constexpr bool is_paired = same_type<Word, Pair>;

  // Takes (depth + value_depth + block_keys + 2) * block_width floats of scratch memory, and for copied()
  // another block_keys rows of whole granules plus one.
  // The depth counts words.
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

  // In float32, and an odd number of cache lines apart, so that a column spreads over all sets of the cache.
  template <class T>
  WOOTZ_INLINE KeyRows<f32> copied(const KeyRows<T>& rows, Index columns) const {
    f32* const copy = end_of_scores();
    const Index stride = copied_stride(columns);
#pragma GCC unroll 1
    for (Index row = 0; row < rows.count; ++row)
      widen_row(copy + row * stride, rows.data + row * rows.row_stride, rows.column_stride, columns);
    return {copy, rows.count, stride};
  }

  // Likewise, but each row has two keys' values side by side. An odd key's partner is zeros. Such a copy has
  // half the rows, and goes in the slot of that number, unless it `is_there`.
  WOOTZ_INLINE KeyRows<Pair> paired(const KeyRows<bf16>& rows, Index columns, Index slot,
                                    bool is_there) const {
    const Index stride = copied_stride(columns);
    u32* const copy = reinterpret_cast<u32*>(end_of_scores()) + slot * (block_keys / 2) * stride;
#pragma GCC unroll 1
    for (Index row = 0; !is_there && row < rows.count; row += 2) {
      along(0, columns, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        const bf16* const first = rows.data + row * rows.row_stride + column;
        const Vec<bf16> second = row + 1 < rows.count ? load(first + rows.row_stride, n) : Vec<bf16>{};
        store(copy + row / 2 * stride + column,
              {isa::insert<u16>(lane_cast<u32>(load(first, n).raw), second.raw, 1)}, All{});
      });
    }
    return {reinterpret_cast<const Pair*>(copy), ceil_divide(rows.count, 2), stride};
  }

  // As the tile can read them: where they lie if they are float32, and else copied.
  template <class T>
  WOOTZ_INLINE KeyRows<f32> widened(const KeyRows<T>& rows, Index columns) const {
    if constexpr (is_widened<T>) {
      return copied(rows, columns);
    } else {
      return rows;
    }
  }

  // Takes start(query) for where each begins. Pairs must be dense, and are left for weigh() to scale.
  template <class Start>
  WOOTZ_INLINE void load_queries(Start start, Index stride, f32 scale) const {
    for (Index query = 0; query < width_; query += lanes) {
      along(0, depth_, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          // Idle lanes repeat the last query.
          const auto* const row = start(least(query + i, queries_ - 1));
          if constexpr (is_paired) {
            rows[i] = load(reinterpret_cast<const f32*>(row) + column, n);
          } else {
            rows[i] = mul(load_widened(row + column * stride, stride, n), splat(scale));
          }
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < n; ++i) store(q_ + (column + i) * block_width + query, rows[i], All{});
      });
    }
  }

  // This and mix() call between() before each band of rows, which is the time to prefetch.
  template <class Between>
  WOOTZ_INLINE void score(const KeyRows<Word>& keys, Between between) const {
    multiply(keys.data, keys.count, keys.row_stride, {depth_, keys.column_stride}, q_, scores_, false,
             between);
  }

  // Turns scores into weights, relative to the largest score so far. If `masks`, each vector of them first
  // goes through mask(scores, first query, key). Those of pairs are then in a positive `unit`, the same for
  // all blocks.
  template <class Mask>
  WOOTZ_INLINE void weigh(Index keys, bool masks, Mask mask, f32 unit = 1) const {
#pragma GCC unroll 1
    for (Index first = 0; first < width_; first += together * lanes) {
      Vec<f32> before[together];
      Vec<f32> shift[together];
      Vec<f32> total[together] = {};
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        shift[i] = before[i] = started_ ? load(largest_ + query, All{}) : minus_infinity();
      });
      if (masks) {
        raise_to_largest(shift, first, keys, [&](f32* score, Index query, Index key) WOOTZ_INLINE_LAMBDA {
          const Vec<f32> masked = mask(load(score, All{}), query, key);
          store(score, masked, All{});
          return masked;
        });
      } else {
        raise_to_largest(shift, first, keys, [](const f32* score, Index, Index) WOOTZ_INLINE_LAMBDA {
          return load(score, All{});
        });
      }
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        store(largest_ + query, shift[i], All{});
        shift[i] = softmax_shift(shift[i]);
      });
      if constexpr (is_paired) {
        exponentiate_pairs(first, keys, shift, unit, total);
      } else {
        exponentiate(first, keys, shift, total);
      }
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        if (started_)
          total[i] =
              add_decayed(query, exp_nonpositive(mul(sub(before[i], shift[i]), splat(unit))), total[i]);
        store(total_ + query, total[i], All{});
      });
    }
  }

  template <class Between>
  WOOTZ_INLINE void mix(const KeyRows<Word>& values, Between between) {
    multiply(values.data, value_depth_, values.column_stride, {values.count, values.row_stride}, scores_,
             sums_, started_, between);
    started_ = true;
  }

  WOOTZ_INLINE f32 logarithm(Index query) const {
    return log_sum_exp(splat(largest_[query]), splat(total_[query]));
  }

  // Takes write(query, column, results, count).
  template <class Write>
  WOOTZ_INLINE void store_results(Write write, f32 if_hidden = 0) const {
    for (Index query = 0; query < queries_; query += lanes) {
      const Vec<f32> inverse = inverse_or(load(total_ + query, All{}), if_hidden);
      along(0, value_depth_, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> rows[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          rows[i] = mul(load(sums_ + (column + least(i, n - 1)) * block_width + query, All{}), inverse);
        }
        transpose(rows);
        // A copy, so that the loop does not keep the transposition out of registers.
        Vec<f32> results[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) results[i] = rows[i];
#pragma GCC unroll 1
        for (Index i = 0; i < least(lanes, queries_ - query); ++i) write(query + i, column, results[i], n);
      });
    }
  }

 private:
  // Narrow vectors go two at a time, which uses more of each cache line, and one's exp fills the other's
  // waits.
  static constexpr int together = lanes == panel_width ? 1 : 2;

  template <class Visit>
  WOOTZ_INLINE static void each(Index first_query, Visit visit) {
#pragma GCC unroll 2
    for (int i = 0; i < together; ++i) visit(i, first_query + i * lanes);
  }

  WOOTZ_INLINE f32* end_of_scores() const { return scores_ + block_keys * block_width; }
  WOOTZ_INLINE static Index copied_stride(Index columns) {
    return (ceil_divide(columns, granule) | 1) * granule;
  }

  // Takes read(address, first query, key) for each vector of scores. Two keys at a time halve the chain of
  // maxima.
  template <class Read>
  WOOTZ_INLINE void raise_to_largest(Vec<f32> (&largest)[together], Index first, Index keys,
                                     Read read) const {
    const auto score = [&](Index query, Index key) WOOTZ_INLINE_LAMBDA {
      return read(scores_ + key * block_width + query, query, key);
    };
    if (keys % 2 != 0)
      each(first, [&](int i, Index query)
                      WOOTZ_INLINE_LAMBDA { largest[i] = max_fast(largest[i], score(query, 0)); });
#pragma GCC unroll 1
    for (Index key = keys % 2; key < keys; key += 2) {
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        largest[i] = max_fast(largest[i], max_fast(score(query, key), score(query, key + 1)));
      });
    }
  }

  WOOTZ_INLINE void exponentiate(Index first, Index keys, const Vec<f32> (&shift)[together],
                                 Vec<f32> (&total)[together]) const {
    for (Index key = 0; key < keys; ++key) {
      f32* const scores = scores_ + key * block_width;
      Vec<f32> weights[together];
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        weights[i] = exp_nonpositive(sub(load(scores + query, All{}), shift[i]));
      });
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        store(scores + query, weights[i], All{});
        total[i] = add(total[i], weights[i]);
      });
    }
  }

  // A row of weights takes the place of each two rows of scores. They are raised by the mean loss and then
  // truncated, which is as good as rounding. The total is of what remains, so the weights still sum to 1.
  WOOTZ_INLINE void exponentiate_pairs(Index first, Index keys, const Vec<f32> (&shift)[together], f32 unit,
                                       Vec<f32> (&total)[together]) const {
    constexpr f32 raised = 1.0028F;
    constexpr u32 two_ones = 0x3f80'3f80;
    const Vec<f32> to_base_two = splat(unit * math::Coefficients<f32>::log2_e);
    if (keys % 2 != 0)
      each(first, [&](int, Index query) WOOTZ_INLINE_LAMBDA {
        store(scores_ + keys * block_width + query, minus_infinity(), All{});
      });
#pragma GCC unroll 1
    for (Index key = 0; key < keys; key += 2) {
      each(first, [&](int i, Index query) WOOTZ_INLINE_LAMBDA {
        const auto weight = [&](Index row) WOOTZ_INLINE_LAMBDA {
          const Vec<f32> score = load(scores_ + row * block_width + query, All{});
          return bits_of<f32>(math::rough_exp2(mul(sub(score, shift[i]), to_base_two).raw, raised));
        };
        const Raw<u32> pair = weight(key) >> 16 | (weight(key + 1) & 0xffff'0000);
        store(scores_ + key / 2 * block_width + query, {bit_cast<Raw<f32>>(pair)}, All{});
        total[i].raw = Dot<Pair>::add(total[i].raw, pair, broadcast(two_ones));
      });
    }
  }

  // Scales what earlier keys gave to a vector of queries, and gives the total with theirs.
  WOOTZ_INLINE Vec<f32> add_decayed(Index query, Vec<f32> decay, Vec<f32> total) const {
    for (Index column = 0; column < value_depth_; ++column) {
      f32* const sum = sums_ + column * block_width + query;
      store(sum, mul(load(sum, All{}), decay), All{});
    }
    return fma(load(total_ + query, All{}), decay, total);
  }

  template <class Between>
  WOOTZ_INLINE void multiply(const Word* left, Index rows, Index row_stride, Depth depth, const f32* right,
                             f32* sums, bool accumulates, Between between) const {
    const Block block{
        rows, depth, {right, width_ / panel_width, panel_width, block_width}, sums, accumulates};
    multiply_block<Word>(
        block, [&](Index row) WOOTZ_INLINE_LAMBDA { return left + row * row_stride; },
        [&](Index, Index) WOOTZ_INLINE_LAMBDA { between(); }, [](Index, Index) WOOTZ_INLINE_LAMBDA {});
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

  // It may be empty.
  WOOTZ_INLINE QueryShare narrowed_to(const Part& part) const {
    const Index panels = ceil_divide(count, panel_width);
    QueryShare share = *this;
    share.first += part.begin(panels) * panel_width;
    share.count = least(part.end(panels) * panel_width, count) - part.begin(panels) * panel_width;
    return share;
  }

  Index first;
  Index count;
  Index head;
};

}  // namespace wootz::kernels
