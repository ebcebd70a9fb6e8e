#pragma once

#include "compiler/cpu/kernels/kv_cache.hpp"
#include "compiler/cpu/kernels/softmax.hpp"

// Attention of one token to a cache, which takes as long as reading the cache. A task has the `group` heads
// that share keys, and one part of the positions. It prefetches a block's values while it works on the keys,
// and the next keys while it works on the values, so that memory is never idle.
namespace wootz::kernels {

// Keys or values, each of them dense.
template <class T, Index columns>
struct DenseRows {
  static constexpr Index line_elements = 64 / sizeof(T);

  const T* data = nullptr;
  Index stride = columns;

  WOOTZ_INLINE const T* row(Index index) const { return data + index * stride; }
  WOOTZ_INLINE DenseRows from(Index index) const { return {row(index), stride}; }
  // Counts the elements as if the rows lay end to end.
  WOOTZ_INLINE void prefetch_element(u64 at) const {
    prefetch(stride == columns ? data + at : row(at / greatest(columns, 1)) + at % greatest(columns, 1));
  }
  WOOTZ_INLINE void prefetch_rows(Index count) const {
    for (Index at = 0; at < count * columns; at += line_elements) prefetch_element(at);
  }
};

// `group` queries, with the depth in the lanes. Scratch holds, for each, block_keys floats, the value depth
// in whole granules, and three more.
template <class T, Index group, Index depth, Index value_depth = depth>
class TokenAttention {
 public:
  using Keys = DenseRows<T, depth>;
  using Values = DenseRows<T, value_depth>;
  // Few enough that their keys and values stay in the nearest cache.
  static constexpr Index keys_per_block =
      least(ceil_divide(4096, greatest(depth, 1) * granule) * granule, block_keys);

  WOOTZ_INLINE TokenAttention(const Call& call, const f32* q, f32 scale)
      : heads_(static_cast<Head*>(call.scratch)), q_(q), scale_(scale) {
#pragma GCC unroll 1
    for (Head* head = heads_; head < heads_ + group; ++head) {
      head->largest = minus_infinity();
      head->total = Vec<f32>{};
      for (Index column = 0; column < value_depth; column += lanes)
        store(head->sums + column, Vec<f32>{}, All{});
    }
  }

  // Each vector of scores goes through mask(scores, query, first key).
  template <class Mask>
  WOOTZ_INLINE void take(Keys keys, Values values, Index count, Keys next_keys, Mask mask) const {
    constexpr Index whole = group / tile_heads * tile_heads;
#pragma GCC unroll 1
    for (Index head = 0; head < whole; head += tile_heads) score<tile_heads>(head, keys, count, values, mask);
    if constexpr (whole < group) score<group - whole>(whole, keys, count, values, mask);
#pragma GCC unroll 1
    for (Index head = 0; head < group; ++head) weigh(heads_[head], count);
#pragma GCC unroll 1
    for (Index head = 0; head < whole; head += tile_heads) mix<tile_heads>(head, values, count, next_keys);
    if constexpr (whole < group) mix<group - whole>(whole, values, count, next_keys);
  }

  // Takes write(column, results, count).
  template <class Write>
  WOOTZ_INLINE void store_result(Index index, Write write, f32 if_hidden = 0) const {
    const Vec<f32> inverse = inverse_or(total_of(heads_[index]), if_hidden);
    along(0, value_depth, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
      write(column, mul(load(heads_[index].sums + column, All{}), inverse), n);
    });
  }

  WOOTZ_INLINE f32 log_of_total(Index index) const {
    return log_sum_exp(heads_[index].largest, total_of(heads_[index]));
  }

  WOOTZ_INLINE static f32* end_of_scratch(const Call& call) {
    return reinterpret_cast<f32*>(static_cast<Head*>(call.scratch) + group);
  }

 private:
  // So many heads use each vector of the cache while it is in a register.
  static constexpr int tile_heads = 4;
  static constexpr Index line_elements = Keys::line_elements;

  // One for each head, in scratch.
  struct Head {
    Vec<f32> largest;  // Of the scores so far, in every lane.
    Vec<f32> decay;    // What the latest block does to the sums before it.
    Vec<f32> total;    // Of the weights, spread over the lanes.
    f32 weights[keys_per_block];
    f32 sums[greatest(ceil_divide(value_depth, granule), 1) * granule];
  };

  WOOTZ_INLINE static Vec<f32> total_of(const Head& head) {
    return across_lanes(head.total, [](auto a, auto b) WOOTZ_INLINE_LAMBDA { return add(a, b); });
  }

  template <int heads, class Mask>
  WOOTZ_INLINE void score(Index first_head, Keys keys, Index count, Values values, Mask mask) const {
    constexpr Index whole_vectors = depth / lanes * lanes;
#pragma GCC unroll 1
    for (Index first = 0; first < count; first += lanes) {
      Vec<f32> products[heads][lanes];
#pragma GCC unroll 1
      for (int key = 0; key < lanes; key += 2) {
        // Idle lanes repeat the last key, since the slots after it may be stale or not exist.
        const Index rows[] = {least(first + key, count - 1), least(first + key + 1, count - 1)};
        Vec<f32> sums[heads][2] = {};
        const auto step = [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
          const Vec<f32> pair[] = {convert<f32>(load(keys.row(rows[0]) + column, n)),
                                   convert<f32>(load(keys.row(rows[1]) + column, n))};
          if (2 * column % line_elements == 0) values.from(rows[0]).prefetch_element(2 * column);
#pragma GCC unroll 4
          for (int head = 0; head < heads; ++head) {
            const Vec<f32> q = load(q_ + (first_head + head) * depth + column, n);
            sums[head][0] = fma(q, pair[0], sums[head][0]);
            sums[head][1] = fma(q, pair[1], sums[head][1]);
          }
        };
#pragma GCC unroll 8
        for (Index column = 0; column < whole_vectors; column += lanes) step(column, All{});
        if constexpr (whole_vectors < depth) step(whole_vectors, Some{depth - whole_vectors});
#pragma GCC unroll 4
        for (int head = 0; head < heads; ++head) {
          products[head][key] = sums[head][0];
          products[head][key + 1] = sums[head][1];
        }
      }
#pragma GCC unroll 4
      for (int head = 0; head < heads; ++head) {
        const Vec<f32> scores =
            mask(mul(sum_of_each(products[head]), splat(scale_)), first_head + head, first);
        store(heads_[first_head + head].weights + first,
              select(lanes_before(count - first), scores, minus_infinity()), All{});
      }
    }
  }

  WOOTZ_INLINE static void weigh(Head& head, Index count) {
    Vec<f32> largest = head.largest;
#pragma GCC unroll 1
    for (Index key = 0; key < count; key += lanes)
      largest = max_fast(load(head.weights + key, All{}), largest);
    largest = across_lanes(largest, [](auto a, auto b) WOOTZ_INLINE_LAMBDA { return max_fast(a, b); });
    const Vec<f32> shift = softmax_shift(largest);
    Vec<f32> total{};
#pragma GCC unroll 1
    for (Index key = 0; key < count; key += lanes) {
      const Vec<f32> weights = exp_nonpositive(sub(load(head.weights + key, All{}), shift));
      store(head.weights + key, weights, All{});
      total = add(total, weights);
    }
    head.decay = exp_nonpositive(sub(head.largest, shift));
    head.total = fma(head.total, head.decay, total);
    head.largest = largest;
  }

  template <int heads>
  WOOTZ_INLINE void mix(Index first_head, Values values, Index count, Keys next_keys) const {
    constexpr Index whole_vectors = value_depth / lanes * lanes;
    // As many sums as leave registers for a row of values and a weight.
    constexpr int vectors = least(4, (vector_registers - 1) / (heads + 1));
    constexpr Index wide = value_depth / (vectors * lanes) * (vectors * lanes);
    Head* const first = heads_ + first_head;
#pragma GCC unroll 1
    for (Index column = 0; column < wide; column += vectors * lanes)
      mix_columns<heads, vectors>(first, column, All{}, values, count, next_keys);
    if constexpr (wide < whole_vectors)
      mix_columns<heads, (whole_vectors - wide) / lanes>(first, wide, All{}, values, count, next_keys);
    if constexpr (whole_vectors < value_depth)
      mix_columns<heads, 1>(first, whole_vectors, Some{value_depth - whole_vectors}, values, count,
                            next_keys);
  }

  template <int heads, int vectors, class Count>
  WOOTZ_INLINE static void mix_columns(Head* first, Index column, Count n, Values values, Index count,
                                       Keys next_keys) {
    Vec<f32> sums[heads][vectors] = {};
#pragma GCC unroll 1
    for (Index key = 0; key < count; ++key) {
      Vec<f32> row[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        if (v * lanes % line_elements == 0)
          next_keys.prefetch_element(column * count + (key * vectors + v) * lanes);
        row[v] = convert<f32>(load(values.row(key) + column + v * lanes, n));
      }
#pragma GCC unroll 4
      for (int head = 0; head < heads; ++head) {
        const Vec<f32> weight = splat(first[head].weights[key]);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) sums[head][v] = fma(weight, row[v], sums[head][v]);
      }
    }
#pragma GCC unroll 4
    for (int head = 0; head < heads; ++head) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        f32* const sum = first[head].sums + column + v * lanes;
        store(sum, fma(load(sum, All{}), first[head].decay, sums[head][v]), All{});
      }
    }
  }

  Head* heads_;
  const f32* q_;
  f32 scale_;
};

template <class T, Index group, Index depth>
WOOTZ_INLINE void attend_token(const Call& call, Index task, Index parts, bool in_parts,
                               const CacheOperands<T>& operands) {
  using Heads = TokenAttention<T, group, depth>;
  const Index kv_head = task / parts;
  const Index part = task % parts;
  const DenseRows<T, depth> keys{operands.keys + kv_head * operands.slots * depth};
  const DenseRows<T, depth> values{operands.values + kv_head * operands.slots * depth};
  const Index seen = operands.seen_from(*operands.positions);
  const Index first = part * seen / parts;
  RingWalk walk(operands.slots, operands.first_slot(*operands.positions) + first,
                (part + 1) * seen / parts - first, Heads::keys_per_block);

  keys.from(walk.slot()).prefetch_rows(walk.count());
  const Heads heads(call, operands.q + kv_head * group * depth, operands.scale);
#pragma GCC unroll 1
  for (; walk.count() > 0; walk = walk.next()) {
    heads.take(keys.from(walk.slot()), values.from(walk.slot()), walk.count(), keys.from(walk.next().slot()),
               [](Vec<f32> scores, Index, Index) WOOTZ_INLINE_LAMBDA { return scores; });
  }
#pragma GCC unroll 1
  for (Index head = 0; head < group; ++head) {
    const Index row = (kv_head * group + head) * parts + part;
    f32* const result = operands.result + row * (depth + (in_parts ? 1 : 0));
    heads.store_result(head, [&](Index column, Vec<f32> results, auto n)
                                 WOOTZ_INLINE_LAMBDA { store(result + column, results, n); });
    if (in_parts) result[depth] = heads.log_of_total(head);
  }
}

}  // namespace wootz::kernels
