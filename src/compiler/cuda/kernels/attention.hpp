#pragma once

#include "compiler/cuda/kernels/query_tile.hpp"

// Attention of many queries, to keys that are given or that are in a cache.
namespace wootz::kernels {

struct NoMask {};

template <int rows, int value_tiles, bool is_causal, NanWeights nan = NanWeights::usual, class Operands,
          class Mask>
WOOTZ_INLINE void attend(const Operands& operands, Index keys, const Mask& mask,
                         [[maybe_unused]] f32 replaces_below = minus_infinity()) {
  const QueryTile<rows, value_tiles, Operands> tile(operands);
  tile.template attend<nan>(
      tile.first_token(), tile.end_token(), is_causal ? least(keys, tile.end_token()) : keys,
      [](Index key) { return key; },
      [&](f32 score, [[maybe_unused]] Index batch, [[maybe_unused]] Index head, Index token, Index key) {
        if constexpr (!same_type<Mask, NoMask>) {
          const f32 element = widen(mask.row(batch, head, token)[key * mask.strides[3]]);
          score = element < replaces_below ? element : score + element;
        }
        return is_causal && key > token ? minus_infinity() : score;
      });
}

// A tile reads every key from the first that one of its queries sees to the last.
template <int rows, int value_tiles, class Operands>
WOOTZ_INLINE void attend_ranges(const Operands& operands, Index keys, const i64* ranges, Index row_stride,
                                Index column_stride) {
  const QueryTile<rows, value_tiles, Operands> tile(operands);
  const auto first_of = [&](Index token) { return greatest<Index>(ranges[token * row_stride], 0); };
  const auto end_of = [&](Index token) {
    return least<Index>(ranges[token * row_stride + column_stride], keys);
  };
  Index first = keys;
  Index end = 0;
#pragma unroll 1
  for (Index token = tile.first_token(); token < tile.end_token(); ++token) {
    first = least(first, first_of(token));
    end = greatest(end, end_of(token));
  }
  tile.attend(
      tile.first_token(), tile.end_token(), end - first, [&](Index key) { return first + key; },
      [&](f32 score, Index /*batch*/, Index /*head*/, Index token, Index key) {
        return first + key >= first_of(token) && first + key < end_of(token) ? score : minus_infinity();
      });
}

// Follows cuDNN, which promises nothing for a query whose mask hides every key. Nor need its softmax survive
// scores as low as the float that masks often use for that. So a tile is done again if it has a query with no
// key that is plainly seen, or with a result that is not finite. One block must have all of a row's columns.
template <int rows, int value_tiles, bool is_causal, NanWeights nan = NanWeights::usual, class Operands,
          class Mask>
WOOTZ_INLINE void mend_hidden_queries(const Operands& operands, Index keys, const Mask& mask,
                                      f32 replaces_below = minus_infinity()) {
  static constexpr f32 plainly_seen = -0x1p14F;
  const auto needs_mending = [&](Index batch, Index head, Index token, int rank) {
    const auto* const added = mask.row(batch, head, token);
    const Index end = is_causal ? least(keys, token + 1) : keys;
    i32 sees = 0;
    for (Index key = rank; key < end && sees == 0; key += attention_tiling::side)
      sees = widen(added[key * mask.strides[3]]) > plainly_seen ? 1 : 0;
    sees = Team<attention_tiling::side>::reduce(sees, [](i32 a, i32 b) { return a | b; });
    return sees == 0 || !(fabsf(widen(*operands.result.row(batch, head, token))) < -minus_infinity());
  };
  if (QueryTile<rows, value_tiles, Operands>(operands).has_query(needs_mending))
    attend<rows, value_tiles, is_causal, nan>(operands, keys, mask, replaces_below);
}

// Takes each run of consecutive positions by itself, so that some query sees every slot that is read.
template <int rows, int value_tiles, RowForm form, class Operands>
WOOTZ_INLINE void attend_cache(const Operands& operands, const Ring& ring, const i64* positions) {
  const QueryTile<rows, value_tiles, Operands, form> tile(operands);
#pragma unroll 1
  for (Index first = tile.first_token(), end; first < tile.end_token(); first = end) {
    end =
        end_of_run(first, tile.end_token(), [&](Index token) { return is_next_position(positions, token); });
    const Index seen = ring.seen_from(positions[first]);
    const Index first_slot = ring.first_slot(positions[first]);
    tile.attend(
        first, end, seen + (end - 1 - first),
        [&](Index key) { return static_cast<Index>(static_cast<u64>(first_slot + key) % ring.slots); },
        [&](f32 score, Index /*batch*/, Index /*head*/, Index token, Index key) {
          const Index age = seen - 1 + (token - first) - key;
          return age >= 0 && age < ring.window ? score : minus_infinity();
        });
  }
}

}  // namespace wootz::kernels
