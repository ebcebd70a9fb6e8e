#pragma once

#include "compiler/cuda/kernels/attention_tiling.hpp"
#include "compiler/cuda/kernels/softmax.hpp"

// The core of attention for many queries: a block takes a tile of queries through the keys, a tile at a time.
// The depth passes through shared memory in tiles too, so that any depth fits.
namespace wootz::kernels {

using Quad = Vec<f32, 4>;

// [batch, heads, rows, columns]. If it `is_aligned`, each row is dense, and made of whole aligned quads.
template <class T, bool is_aligned>
struct Heads {
  T* data;
  Index strides[4];

  WOOTZ_INLINE T* row(Index batch, Index head, Index row) const {
    return data + batch * strides[0] + head * strides[1] + row * strides[2];
  }

  // Zeros from `columns` on.
  WOOTZ_INLINE Quad read(T* row, Index column, Index columns) const {
    if (column >= columns) return {};
    if constexpr (is_aligned) {
      return convert<f32>(load(aligned(row + column), All<4>{}));
    } else {
      return convert<f32>(load_strided(row + column * strides[3], strides[3], lanes_of(column, columns)));
    }
  }

  WOOTZ_INLINE void write(T* row, Index column, Index columns, Quad quad) const {
    if (column >= columns) return;
    if constexpr (is_aligned) {
      store(aligned(row + column), convert<T>(quad), All<4>{});
    } else {
      store_strided(row + column * strides[3], strides[3], convert<T>(quad), lanes_of(column, columns));
    }
  }

  static WOOTZ_INLINE Some<4> lanes_of(Index column, Index columns) {
    return {static_cast<int>(least<Index>(columns - column, 4))};
  }
};

// The `group` heads that share keys count as so many queries of one head, token by token.
template <class Q, class K, class V, class Result>
struct AttentionOperands {
  Index batch;
  Index kv_heads;
  Index group;
  Index tokens;
  Index depth;
  Index value_depth;
  f32 scale;
  Q q;
  K k;
  V v;
  Result result;
};
template <class Q, class K, class V, class Result>
AttentionOperands(Index, Index, Index, Index, Index, Index, f32, Q, K, V, Result)
    -> AttentionOperands<Q, K, V, Result>;

// What becomes of a query whose plain softmax is NaN. See ir::Attention.
enum class NanWeights : u8 { usual, kept, dropped };

// Which queries a block has, and which columns of their results.
template <class Operands>
class TileOfQueries {
 public:
  WOOTZ_INLINE TileOfQueries(const Operands& operands, int most_queries, int most_columns) : of_(operands) {
    const Index queries = of_.tokens * of_.group;
    u32 rest = blockIdx.x;
    const auto take = [&](Index extent) {
      const u32 divisor = static_cast<u32>(greatest<Index>(extent, 1));
      const u32 index = rest % divisor;
      rest /= divisor;
      return static_cast<Index>(index);
    };
    first_column_ = take(ceil_divide(of_.value_depth, most_columns)) * most_columns;
    kv_head_ = take(of_.kv_heads);
    batch_ = take(of_.batch);
    // Late queries tend to see the most keys, so they start first.
    first_query_ = (ceil_divide(queries, most_queries) - 1 - rest) * most_queries;
    end_query_ = least(first_query_ + most_queries, queries);
  }

  WOOTZ_INLINE Index first_token() const { return first_query_ / of_.group; }
  WOOTZ_INLINE Index end_token() const { return ceil_divide(end_query_, of_.group); }
  WOOTZ_INLINE Index kv_head() const { return kv_head_; }

 protected:
  // These take one of the tile's queries. Those past the end repeat the last.
  WOOTZ_INLINE Index token_at(int query) const { return existing(query) / of_.group; }
  WOOTZ_INLINE Index head_at(int query) const { return kv_head_ * of_.group + existing(query) % of_.group; }
  WOOTZ_INLINE bool is_among(int query, Index first_token, Index end_token) const {
    return first_query_ + query < end_query_ && token_at(query) >= first_token && token_at(query) < end_token;
  }

  const Operands& of_;
  Index batch_;
  Index kv_head_;
  Index first_column_;

 private:
  WOOTZ_INLINE u64 existing(int query) const { return least(first_query_ + query, end_query_ - 1); }

  Index first_query_;
  Index end_query_;
};

// Each thread has `rows` queries, and of each a quad in `value_tiles` tiles of the result's columns. Further
// columns are left to other blocks.
template <int rows, int value_tiles, class Operands, RowForm form = RowForm::mean>
class QueryTile : public TileOfQueries<Operands> {
  using Base = TileOfQueries<Operands>;
  using Base::batch_;
  using Base::first_column_;
  using Base::kv_head_;
  using Base::of_;

 public:
  WOOTZ_INLINE explicit QueryTile(const Operands& operands)
      : Base(operands, rows * side, value_tiles * tile) {}

  // Whether test(batch, head, token, rank) holds for one of the tile's queries. A Team<side> asks it of each.
  template <class Test>
  WOOTZ_INLINE bool has_query(Test test) const {
    bool holds = false;
#pragma unroll
    for (int row = 0; row < rows; ++row) holds |= test(batch_, head_of(row), token_of(row), across());
    return __syncthreads_or(holds) != 0;
  }

  // Writes the results of the tile's queries from `first_token` to before `end_token`. Key i is in the row
  // row_of(i), and no other row is read. Each score goes through adjust(score, batch, head, token, key).
  template <NanWeights nan = NanWeights::usual, class RowOf, class Adjust>
  WOOTZ_INLINE void attend(Index first_token, Index end_token, Index keys, RowOf row_of,
                           Adjust adjust) const {
    RunningSoftmax<Team<side>> softmax[rows];
    Quad sums[value_tiles][rows] = {};
#pragma unroll 1
    for (Index first_key = 0; first_key < keys; first_key += tile) {
      const int count = static_cast<int>(least<Index>(keys - first_key, tile));
      const auto fetch = [&](const auto& heads, Index column, Index columns, Quad(&quads)[4]) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int key = down() + i * side;
          const auto* row = heads.row(batch_, kv_head_, row_of(first_key + key));
          quads[i] = key < count ? heads.read(row, column + 4 * across(), columns) : Quad{};
        }
      };

      f32 scores[rows][4] = {};
      score(fetch, scores);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int key = across() + i * side;
          scores[row][i] = key < count ? adjust(scores[row][i] * of_.scale, batch_, head_of(row),
                                                token_of(row), first_key + key)
                                       : minus_infinity();
        }
        const f32 decay = softmax[row].weigh(scores[row]);
#pragma unroll
        for (int t = 0; t < value_tiles; ++t) sums[t][row] = mul(sums[t][row], splat(decay));
      }
      mix(fetch, count, scores, sums);
    }

#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const auto total = softmax[row].total();
      if (!this->is_among(query_of(row), first_token, end_token)) continue;
      auto* const result = of_.result.row(batch_, head_of(row), token_of(row));
      if constexpr (form != RowForm::mean) {
        if (first_column_ == 0 && across() == 0) write_total<form>(result + of_.value_depth, total);
      }
#pragma unroll
      for (int t = 0; t < value_tiles; ++t) {
        const Index column = first_column_ + t * tile + 4 * across();
        Quad quad = make_vector<4>([&](int i) { return finished<form>(sums[t][row][i], total); });
        if constexpr (nan == NanWeights::kept) {
          if (total.sum == 0 && keys > 0) quad = make_vector<4>([](int) { return not_a_number(); });
        } else if constexpr (nan == NanWeights::dropped) {
          if (!(total.sum > 0)) quad = mixed_by_zeros(keys, column);
        }
        of_.result.write(result, column, of_.value_depth, quad);
      }
    }
  }

 private:
  static constexpr int side = attention_tiling::side;
  static constexpr int tile = attention_tiling::tile;
  static constexpr int pitch = attention_tiling::pitch;

  static WOOTZ_INLINE int across() { return static_cast<int>(threadIdx.x % side); }
  static WOOTZ_INLINE int down() { return static_cast<int>(threadIdx.x / side); }

  // In shared memory. The left operand is queries and then weights, and the right one keys and then values.
  static WOOTZ_INLINE f32* right(int key, int column) {
    extern __shared__ __align__(16) f32 attention_tiles[];
    return attention_tiles + key * pitch + column;
  }
  static WOOTZ_INLINE f32* left(int row, int column) { return right(tile + down() * rows + row, column); }
  static WOOTZ_INLINE Quad quad_at(const f32* address) { return load(aligned(address), All<4>{}); }

  static WOOTZ_INLINE void share_right(const Quad (&quads)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) store(aligned(right(down() + i * side, 4 * across())), quads[i], All<4>{});
  }

  static WOOTZ_INLINE int query_of(int row) { return down() * rows + row; }
  WOOTZ_INLINE Index token_of(int row) const { return this->token_at(query_of(row)); }
  WOOTZ_INLINE Index head_of(int row) const { return this->head_at(query_of(row)); }

  // Zeros, but NaN in each column that has a value which is not finite.
  WOOTZ_INLINE Quad mixed_by_zeros(Index keys, Index column) const {
    Quad sums = {};
#pragma unroll 1
    for (Index key = 0; key < keys; ++key)
      sums = add(sums, mul(of_.v.read(of_.v.row(batch_, kv_head_, key), column, of_.value_depth), Quad{}));
    return sums;
  }

  template <class Fetch>
  WOOTZ_INLINE void score(Fetch fetch, f32 (&scores)[rows][4]) const {
#pragma unroll 1
    for (Index first = 0; first < of_.depth; first += tile) {
      Quad keys[4];
      Quad queries[rows];
      fetch(of_.k, first, of_.depth, keys);
#pragma unroll
      for (int row = 0; row < rows; ++row)
        queries[row] =
            of_.q.read(of_.q.row(batch_, head_of(row), token_of(row)), first + 4 * across(), of_.depth);
      __syncthreads();
      share_right(keys);
#pragma unroll
      for (int row = 0; row < rows; ++row) store(aligned(left(row, 4 * across())), queries[row], All<4>{});
      __syncthreads();

      const int columns = static_cast<int>(least<Index>(of_.depth - first, tile));
#pragma unroll 2
      for (int column = 0; column < columns; column += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) keys[i] = quad_at(right(across() + i * side, column));
#pragma unroll
        for (int row = 0; row < rows; ++row) {
          const Quad query = quad_at(left(row, column));
#pragma unroll
          for (int i = 0; i < 16; ++i) scores[row][i % 4] += query[i / 4] * keys[i % 4][i / 4];
        }
      }
    }
  }

  template <class Fetch>
  WOOTZ_INLINE void mix(Fetch fetch, int count, const f32 (&weights)[rows][4],
                        Quad (&sums)[value_tiles][rows]) const {
#pragma unroll
    for (int t = 0; t < value_tiles; ++t) {
      Quad values[4];
      fetch(of_.v, first_column_ + t * tile, of_.value_depth, values);
      __syncthreads();
      share_right(values);
      if (t == 0) {
#pragma unroll
        for (int i = 0; i < 4 * rows; ++i) *left(i / 4, across() + i % 4 * side) = weights[i / 4][i % 4];
      }
      __syncthreads();

#pragma unroll 2
      for (int key = 0; key < count; key += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) values[i] = quad_at(right(key + i, 4 * across()));
#pragma unroll
        for (int row = 0; row < rows; ++row) {
          const Quad weight = quad_at(left(row, key));
#pragma unroll
          for (int i = 0; i < 16; ++i) sums[t][row].lane[i % 4] += weight[i / 4] * values[i / 4][i % 4];
        }
      }
    }
  }
};

// Whether a token has the position after that of the token before it.
WOOTZ_INLINE bool is_next_position(const i64* positions, Index token) {
  return positions[token] > 0 && positions[token] - 1 == positions[token - 1];
}

// The first token after `first` that does not follow on, or else `end`. A whole warp calls it.
template <class FollowsOn>
WOOTZ_INLINE Index end_of_run(Index first, Index end, FollowsOn follows_on) {
  for (Index next = first + 1;; next += warp_threads) {
    const Index token = next + threadIdx.x % warp_threads;
    const u32 breaks = __ballot_sync(whole_warp, token >= end || !follows_on(token));
    if (breaks != 0) return next + __ffs(static_cast<int>(breaks)) - 1;
  }
}

}  // namespace wootz::kernels
