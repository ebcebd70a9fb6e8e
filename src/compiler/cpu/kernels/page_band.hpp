#pragma once

#include "compiler/cpu/kernels/softmax.hpp"

// The arithmetic of attention over a KV cache: some queries take one page at a time, with a running softmax.
//
// Lanes hold keys while scoring and columns of the values while mixing, so each sum is one chain of
// multiply-adds whatever else is in its tile. A query's result therefore has the same bits in any company.
namespace wootz::kernels {

inline constexpr Index page_tokens = 64;  // As ir::page_tokens.

// One head's part of a page. The keys are in panels, [page_tokens / panel_width, depth, panel_width], and the
// values in rows. Only int8 has scales, one for each slot.
template <class T>
struct Page {
  const T* keys = nullptr;
  const T* values = nullptr;
  const f32* key_scales = nullptr;
  const f32* value_scales = nullptr;
};

// The slots of a page that a query sees.
struct Slots {
  Index first = 0;
  Index end = 0;

  WOOTZ_INLINE bool is_empty() const { return first >= end; }
  WOOTZ_INLINE bool is_whole() const { return first == 0 && end == page_tokens; }
};

// What one query has made of the keys so far.
template <Index depth>
struct RunningSoftmax {
  alignas(64) f32 sums[greatest(ceil_divide(depth, granule), 1) * granule];
  Vec<f32> largest;  // Of the scores, in every lane.
  Vec<f32> total;    // Of the weights, spread over the lanes.

  WOOTZ_INLINE void clear() {
    for (Index column = 0; column < depth; column += lanes) store(sums + column, Vec<f32>{}, All{});
    largest = minus_infinity();
    total = Vec<f32>{};
  }

  WOOTZ_INLINE f32 whole_total() const {
    return across_lanes(total, [](auto a, auto b) WOOTZ_INLINE_LAMBDA { return add(a, b); })[0];
  }

  // Takes in the same query's sums over other keys.
  WOOTZ_INLINE void merge(const f32* their_sums, f32 their_largest, f32 their_total) {
    if (their_total == 0) return;
    const Vec<f32> before = largest;
    largest = max_fast(splat(their_largest), before);
    const Vec<f32> ours = exp_nonpositive(sub(before, softmax_shift(largest)));
    const Vec<f32> theirs = exp_nonpositive(sub(splat(their_largest), softmax_shift(largest)));
    total = fma(total, ours, select(active(1), mul(splat(their_total), theirs), Vec<f32>{}));
    along(0, depth, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
      store(sums + column, fma(load(sums + column, All{}), ours, mul(load(their_sums + column, n), theirs)),
            All{});
    });
  }

  WOOTZ_INLINE void store_sums(f32* result, Vec<f32> factor) const {
    along(0, depth, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
      store(result + column, mul(load(sums + column, All{}), factor), n);
    });
  }
  WOOTZ_INLINE void store_result(f32* result) const {
    store_sums(result, inverse_or(splat(whole_total()), 0));
  }
};

template <Index depth>
struct PageQuery {
  RunningSoftmax<depth> softmax;
  f32 q[greatest(ceil_divide(depth, granule), 1) * granule];  // Scaled.
};

// `rows` queries that see the same slots, each of which uses a vector of the page while it is in a register.
template <class T, Index depth, int rows>
class PageBand {
 public:
  // It prefetches the values while it scores, and `next_keys` while it mixes, so that memory is never idle.
  [[gnu::noinline]] static void take(PageQuery<depth>* queries, const Page<T>& page, Slots slots,
                                     const T* next_keys) {
    PageBand band(queries, slots);
    band.score(page);
    band.weigh(page);
    band.mix(page.values, next_keys);
  }

 private:
  // As many sums as leave registers for a row of the page and an element of a query.
  static constexpr int widest = (vector_registers - 1) / (rows + 1) >= 4 ? 4 : 2;
  static constexpr bool has_scales = same_type<T, i8>;
  static constexpr Index line_elements = 64 / sizeof(T);

  WOOTZ_INLINE PageBand(PageQuery<depth>* queries, Slots slots) : queries_(queries), slots_(slots) {}

  // Gives finish(row, v, sums) the sum of left(row, step) * right(step, v) over the steps, in order.
  template <int vectors>
  WOOTZ_INLINE static void multiply(Index first, Index end, auto left, auto right, const T* ahead,
                                    auto finish) {
    Vec<f32> sums[rows][vectors] = {};
#pragma GCC unroll 1
    for (Index step = first; step < end; ++step, ahead += vectors * lanes) {
      Vec<f32> columns[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        if (v * lanes % line_elements == 0) prefetch(ahead + v * lanes);
        columns[v] = convert<f32>(right(step, v));
      }
#pragma GCC unroll 8
      for (int row = 0; row < rows; ++row) {
        const Vec<f32> factor = splat(left(row, step));
#pragma GCC unroll 4
        for (int v = 0; v < vectors; ++v) sums[row][v] = fma(factor, columns[v], sums[row][v]);
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) finish(row, v, sums[row][v]);
    }
  }

  // Slots that are not seen may hold anything, so their scores are replaced.
  WOOTZ_INLINE void score(const Page<T>& page) {
#pragma GCC unroll 1
    for (Index slot = 0; slot < page_tokens; slot += widest * lanes) {
      const T* const panels = page.keys + slot / panel_width * depth * panel_width + slot % panel_width;
      const bool is_needed =
          widest * lanes == page_tokens || (slot < slots_.end && slots_.first < slot + widest * lanes);
      multiply<widest>(
          0, is_needed ? depth : 0,
          [&](int row, Index step) WOOTZ_INLINE_LAMBDA { return queries_[row].q[step]; },
          [&](Index step, int v) WOOTZ_INLINE_LAMBDA {
            return load(
                panels + (v * lanes / panel_width * depth + step) * panel_width + v * lanes % panel_width,
                All{});
          },
          page.values + slot * depth,
          [&](int row, int v, Vec<f32> scores) WOOTZ_INLINE_LAMBDA {
            const Index at = slot + v * lanes;
            if constexpr (has_scales) scores = mul(scores, load(page.key_scales + at, All{}));
            const Vec<boolean> is_seen =
                bit_and(lanes_before(slots_.end - at), bit_not(lanes_before(slots_.first - at)));
            store(weights_[row] + at, select(is_seen, scores, minus_infinity()), All{});
          });
    }
  }

  WOOTZ_INLINE void weigh(const Page<T>& page) {
#pragma GCC unroll 1
    for (int row = 0; row < rows; ++row) {
      RunningSoftmax<depth>& softmax = queries_[row].softmax;
      Vec<f32> largest = softmax.largest;
#pragma GCC unroll 4
      for (Index slot = 0; slot < page_tokens; slot += lanes)
        largest = max_fast(load(weights_[row] + slot, All{}), largest);
      largest = across_lanes(largest, [](auto a, auto b) WOOTZ_INLINE_LAMBDA { return max_fast(a, b); });
      decay_[row] = softmax.largest;
      softmax.largest = largest;
    }
#pragma GCC unroll 1
    for (int row = 0; row < rows; ++row) {
      RunningSoftmax<depth>& softmax = queries_[row].softmax;
      const Vec<f32> shift = softmax_shift(softmax.largest);
      Vec<f32> total{};
#pragma GCC unroll 4
      for (Index slot = 0; slot < page_tokens; slot += lanes) {
        Vec<f32> weights = exp_nonpositive(sub(load(weights_[row] + slot, All{}), shift));
        total = add(total, weights);
        if constexpr (has_scales) weights = mul(weights, load(page.value_scales + slot, All{}));
        store(weights_[row] + slot, weights, All{});
      }
      decay_[row] = exp_nonpositive(sub(decay_[row], shift));
      softmax.total = fma(softmax.total, decay_[row], total);
    }
  }

  WOOTZ_INLINE void mix(const T* values, const T* next_keys) {
    constexpr Index whole_vectors = depth / lanes * lanes;
    constexpr Index wide = depth / (widest * lanes) * (widest * lanes);
#pragma GCC unroll 1
    for (Index column = 0; column < wide; column += widest * lanes)
      mix_columns<widest>(column, All{}, values, next_keys);
    if constexpr (wide < whole_vectors)
      mix_columns<(whole_vectors - wide) / lanes>(wide, All{}, values, next_keys);
    if constexpr (whole_vectors < depth)
      mix_columns<1>(whole_vectors, Some{depth - whole_vectors}, values, next_keys);
  }

  template <int vectors, class Count>
  WOOTZ_INLINE void mix_columns(Index column, Count n, const T* values, const T* next_keys) {
    multiply<vectors>(
        slots_.first, slots_.end,
        [&](int row, Index slot) WOOTZ_INLINE_LAMBDA { return weights_[row][slot]; },
        [&](Index slot, int v)
            WOOTZ_INLINE_LAMBDA { return load(values + slot * depth + column + v * lanes, n); },
        next_keys + column * page_tokens,
        [&](int row, int v, Vec<f32> sums) WOOTZ_INLINE_LAMBDA {
          f32* const sum = queries_[row].softmax.sums + column + v * lanes;
          store(sum, fma(load(sum, All{}), decay_[row], sums), All{});
        });
  }

  alignas(64) f32 weights_[rows][page_tokens];
  Vec<f32> decay_[rows];  // What this page does to the sums before it.
  PageQuery<depth>* queries_;
  Slots slots_;
};

// Gives a page to `tokens` tokens, each of which has `group` queries and sees slots_of(token).
template <class T, Index group, Index depth>
WOOTZ_INLINE void take_page(PageQuery<depth>* queries, Index tokens, const Page<T>& page, const T* next_keys,
                            auto slots_of) {
  // The fewest tokens whose queries fill bands of the greatest height.
  constexpr Index together = tallest_tile / ((group % 2 == 0 ? 2 : 1) * (group % 3 == 0 ? 3 : 1));
  constexpr int height = ceil_divide(group, ceil_divide(group, tallest_tile));
#pragma GCC unroll 1
  for (Index token = 0; token < tokens; ++token) {
    const Slots slots = slots_of(token);
    if (slots.is_empty()) continue;
    PageQuery<depth>* const first = queries + token * group;
    const auto see_whole_page = [&](Index count) WOOTZ_INLINE_LAMBDA {
      return token + count <= tokens && slots.is_whole() && slots_of(token + count - 1).is_whole();
    };
    if (see_whole_page(together)) {
#pragma GCC unroll 1
      for (Index row = 0; row < together * group; row += tallest_tile)
        PageBand<T, depth, tallest_tile>::take(first + row, page, slots, next_keys);
      token += together - 1;
      continue;
    }
    // One query waits for its own sums, so a second costs little.
    if constexpr (group == 1) {
      if (see_whole_page(2)) {
        PageBand<T, depth, 2>::take(first, page, slots, next_keys);
        ++token;
        continue;
      }
    }
#pragma GCC unroll 1
    for (Index row = 0; row + height <= group; row += height)
      PageBand<T, depth, height>::take(first + row, page, slots, next_keys);
    if constexpr (group % height != 0)
      PageBand<T, depth, group % height>::take(first + group / height * height, page, slots, next_keys);
  }
}

}  // namespace wootz::kernels
