#pragma once

#include "compiler/cuda/kernels/attention_tiling.hpp"
#include "compiler/cuda/kernels/softmax.hpp"

// Attention of one token to a cache, which is bound by reading it. The keys of each of the result's parts are
// split among blocks, and a second kernel merges what those give, in their order. The grid suits the longest
// context; at a shorter one, the blocks that are not needed end at once.
namespace wootz::kernels {

// Which keys each block has. Slots count in 32 bits, which saves many registers.
template <int parts, int splits, int tile>
class KeySplits {
 public:
  WOOTZ_INLINE KeySplits(const Ring& ring, i64 position, int part) {
    const Index seen = ring.seen_from(position);
    const Index begin = part * seen / parts;
    first_slot_ = static_cast<int>(ring.first_slot(position) + begin);
    keys_ = static_cast<int>((part + 1) * seen / parts - begin);
    span_ = greatest((keys_ + splits * tile - 1) / (splits * tile), 1) * tile;
  }

  // The first is used even if there are no keys.
  WOOTZ_INLINE bool is_used(int split) const { return split == 0 || Index{split} * span_ < keys_; }
  // It may have gone past the end of the ring, but not by a whole turn.
  WOOTZ_INLINE int first_slot(int split) const { return first_slot_ + split * span_; }
  WOOTZ_INLINE int keys(int split) const { return least(keys_ - split * span_, span_); }

 private:
  int first_slot_;
  int keys_;
  int span_;
};

// A block multiplies `heads` of a `group` together. It reads rows of the cache as vectors of `lanes`
// elements, and a `team` of threads shares each key. The result is [all heads, parts, splits, depth], and
// each of its rows goes on with the logarithm of its total if it `has_logarithms`.
template <class T, int depth, int lanes, int group, int heads, int team, int parts, int splits,
          bool has_logarithms>
class TokenAttention {
 public:
  static WOOTZ_INLINE void run(const Ring& ring, f32 scale, const f32* q, const T* keys, const T* values,
                               const i64* position, f32* result) {
    constexpr int blocks_per_group = (group + heads - 1) / heads;
    const int split = static_cast<int>(blockIdx.x % splits);
    const int part = static_cast<int>(blockIdx.x / splits % parts);
    const int first_in_group = static_cast<int>(blockIdx.x / (splits * parts) % blocks_per_group) * heads;
    const Index kv_head = blockIdx.x / (splits * parts * blocks_per_group);
    const Index first_head = kv_head * group + first_in_group;
    const int own_heads = least(heads, group - first_in_group);

    const KeySplits<parts, splits, tile> all(ring, *position, part);
    if (!all.is_used(split)) return;
    const Span span = {static_cast<int>(ring.slots), all.first_slot(split), all.keys(split)};
    keys += kv_head * ring.slots * depth;
    values += kv_head * ring.slots * depth;

    __shared__ Shared shared;
    Raw key_vectors[team_keys][team_rounds];
    fetch_keys(keys, span, 0, key_vectors);
    share_queries(q + first_head * depth, own_heads, shared);
    __syncthreads();

    // Values are on their way while keys are multiplied, and the next keys while values are.
    RunningSoftmax<Team<warp_threads>> softmax;
    f32 sums[heads][lanes] = {};
#pragma unroll 1
    for (int first = 0; first < span.keys; first += tile) {
      Raw value_vectors[mixer_keys];
#pragma unroll
      for (int i = 0; i < mixer_keys; ++i)
        value_vectors[i] = fetch(values, span, first + mixer() + i * mixers, thread() % mixer_threads);
      score(key_vectors, shared);
      fetch_keys(keys, span, first + tile, key_vectors);
      __syncthreads();
      if (warp() < heads) weigh(softmax, scale, span.keys - first, shared);
      __syncthreads();
      mix(value_vectors, shared, sums);
    }

    const Total total = softmax.total();
    if (warp() < heads && thread() % warp_threads == 0) shared.totals[warp()] = total;
    write(sums, own_heads, shared, result + ((first_head * parts + part) * splits + split) * result_columns);
  }

 private:
  static constexpr int threads = attention_tiling::threads;
  static constexpr int vectors = depth / lanes;  // Of a row.
  static constexpr int team_keys = attention_tiling::keys_per_team;
  static constexpr int team_rounds = (vectors + team - 1) / team;
  static constexpr int tile = threads / team * team_keys;
  // For values, a thread keeps to one vector of the row, so that it has few sums. A mixer covers a row.
  static constexpr int mixer_threads = team * (team_rounds > 4 ? 8 : team_rounds > 2 ? 4 : team_rounds);
  static constexpr int mixers = threads / mixer_threads;
  static constexpr int mixer_keys = tile / mixers;
  static constexpr int result_columns = depth + (has_logarithms ? 1 : 0);
  // Shared memory is read in pieces of up to 16 bytes, with those of neighbouring threads side by side.
  static constexpr int piece = lanes < 4 ? lanes : 4;
  static constexpr int pieces = lanes / piece;

  // As loaded. Nothing waits for the load until it is widened.
  using Raw = detail::Words<Vec<T, lanes>>;
  using Total = RunningSoftmax<Team<warp_threads>>::Total;

  struct Span {
    int slots;
    int first_slot;
    int keys;
  };

  struct __align__(16) Shared {
    f32 queries[heads][pieces][(team * team_rounds) * piece];
    f32 weights[tile][heads];
    f32 sums[2][mixers][mixer_threads * lanes];
    f32 scores[heads][tile];
    f32 decays[heads];
    Total totals[heads];
  };

  static WOOTZ_INLINE int thread() { return static_cast<int>(threadIdx.x); }
  static WOOTZ_INLINE int warp() { return thread() / warp_threads; }
  static WOOTZ_INLINE int mixer() { return thread() / mixer_threads; }
  static WOOTZ_INLINE int first_team_key() { return thread() / team * team_keys; }

  static WOOTZ_INLINE Raw fetch(const T* cache, const Span& span, int key, int vector) {
    if (key >= span.keys || vector >= vectors) return {};
    const int slot = span.first_slot + key;
    const T* row = cache + Index{slot < span.slots ? slot : slot - span.slots} * depth;
    return {{reinterpret_cast<const typename Raw::Word*>(row)[vector]}};
  }
  static WOOTZ_INLINE Vec<f32, lanes> widened(const Raw& raw) {
    return convert<f32>(bit_cast<Vec<T, lanes>>(raw));
  }

  static WOOTZ_INLINE void fetch_keys(const T* keys, const Span& span, int first,
                                      Raw (&raw)[team_keys][team_rounds]) {
#pragma unroll
    for (int i = 0; i < team_keys; ++i) {
#pragma unroll
      for (int round = 0; round < team_rounds; ++round)
        raw[i][round] = fetch(keys, span, first + first_team_key() + i, thread() % team + round * team);
    }
  }

  static WOOTZ_INLINE void share_queries(const f32* q, int own_heads, Shared& shared) {
    constexpr int columns = team * team_rounds * lanes;
#pragma unroll
    for (int first = 0; first < heads * columns; first += threads) {
      const int head = (first + thread()) / columns;
      const int column = (first + thread()) % columns;
      if (head >= heads) break;
      shared.queries[head][column % lanes / piece][column / lanes * piece + column % piece] =
          head < own_heads && column < depth ? q[head * depth + column] : 0;
    }
  }

  static WOOTZ_INLINE void score(const Raw (&raw)[team_keys][team_rounds], Shared& shared) {
    const int rank = thread() % team;
    f32 dots[heads][team_keys] = {};
#pragma unroll
    for (int round = 0; round < team_rounds; ++round) {
      Vec<f32, lanes> keys[team_keys];
#pragma unroll
      for (int i = 0; i < team_keys; ++i) keys[i] = widened(raw[i][round]);
#pragma unroll
      for (int head = 0; head < heads; ++head) {
#pragma unroll
        for (int p = 0; p < pieces; ++p) {
          const auto query =
              load(aligned(&shared.queries[head][p][(rank + round * team) * piece]), All<piece>{});
#pragma unroll
          for (int i = 0; i < piece * team_keys; ++i)
            dots[head][i % team_keys] +=
                query[i / team_keys] * keys[i % team_keys][p * piece + i / team_keys];
        }
      }
    }
#pragma unroll
    for (int head = 0; head < heads; ++head) {
      const f32 dot = sum_over_team(dots[head]);
      if (rank % (team / team_keys) == 0)
        shared.scores[head][first_team_key() + rank / (team / team_keys)] = dot;
    }
  }

  // Quarter i of the team gets the sum of dots[i]. Handing over half at each step takes the fewest shuffles.
  static WOOTZ_INLINE f32 sum_over_team(const f32 (&dots)[4]) {
    const auto halve = [](f32 lower, f32 upper, int distance) {
      const bool is_upper = (thread() & distance) != 0;
      return (is_upper ? upper : lower) + __shfl_xor_sync(whole_warp, is_upper ? lower : upper, distance);
    };
    const f32 even = halve(dots[0], dots[2], team / 2);
    const f32 odd = halve(dots[1], dots[3], team / 2);
    f32 sum = halve(even, odd, team / 4);
#pragma unroll
    for (int distance = team / 8; distance > 0; distance /= 2)
      sum += __shfl_xor_sync(whole_warp, sum, distance);
    return sum;
  }

  static WOOTZ_INLINE void weigh(RunningSoftmax<Team<warp_threads>>& softmax, f32 scale, int keys_left,
                                 Shared& shared) {
    const int lane = thread() % warp_threads;
    f32 scores[tile / warp_threads];
#pragma unroll
    for (int key = 0; key < tile; key += warp_threads)
      scores[key / warp_threads] =
          key + lane < keys_left ? shared.scores[warp()][key + lane] * scale : minus_infinity();
    const f32 decay = softmax.weigh(scores);
    if (lane == 0) shared.decays[warp()] = decay;
#pragma unroll
    for (int key = 0; key < tile; key += warp_threads)
      shared.weights[key + lane][warp()] = scores[key / warp_threads];
  }

  static WOOTZ_INLINE void mix(const Raw (&raw)[mixer_keys], const Shared& shared,
                               f32 (&sums)[heads][lanes]) {
#pragma unroll
    for (int i = 0; i < heads * lanes; ++i) sums[i / lanes][i % lanes] *= shared.decays[i / lanes];
#pragma unroll
    for (int key = 0; key < mixer_keys; ++key) {
      const Vec<f32, lanes> value = widened(raw[key]);
#pragma unroll
      for (int i = 0; i < heads * lanes; ++i)
        sums[i / lanes][i % lanes] += shared.weights[mixer() + key * mixers][i / lanes] * value[i % lanes];
    }
  }

  // Adds up the mixers' sums. Heads take two buffers in turn, and so need one barrier each.
  static WOOTZ_INLINE void write(const f32 (&sums)[heads][lanes], int own_heads, Shared& shared,
                                 f32* result) {
#pragma unroll
    for (int head = 0; head < heads; ++head) {
      if (head >= own_heads) break;
      auto& of_mixers = shared.sums[head % 2];
      store(aligned(&of_mixers[mixer()][thread() % mixer_threads * lanes]),
            make_vector<lanes>([&](int lane) { return sums[head][lane]; }), All<lanes>{});
      __syncthreads();
      f32* const row = result + head * (parts * splits * result_columns);
#pragma unroll 1
      for (int column = thread(); column < depth; column += threads) {
        f32 sum = 0;
#pragma unroll
        for (int i = 0; i < mixers; ++i) sum += of_mixers[i][column];
        row[column] = shared.totals[head].mean(sum);
      }
      if (has_logarithms && thread() == 0) row[result_columns - 1] = shared.totals[head].logarithm;
    }
  }
};

// From [rows, splits, depth + 1] to [rows, depth], with logarithms or without. Each thread takes one element.
template <int depth, int parts, int splits, int tile, bool has_logarithms>
WOOTZ_INLINE void merge_splits(const Ring& ring, Index rows, const i64* position, const f32* partial,
                               f32* result) {
  constexpr int loads_in_flight = splits < 16 ? splits : 16;
  const Index row = thread_in_grid() / depth;
  const Index column = thread_in_grid() % depth;
  if (row >= rows) return;
  const KeySplits<parts, splits, tile> all(ring, *position, static_cast<int>(row % parts));

  RunningSoftmax<Team<1>> softmax;
  f32 sum = 0;
#pragma unroll 1
  for (int first = 0; all.is_used(first); first += loads_in_flight) {
    f32 weights[loads_in_flight];
    f32 means[loads_in_flight];
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) {
      const Index start = (row * splits + first + i) * (depth + 1);
      weights[i] = all.is_used(first + i) ? partial[start + depth] : minus_infinity();
      means[i] = all.is_used(first + i) ? partial[start + column] : 0;
    }
    sum *= softmax.weigh(weights);
#pragma unroll
    for (int i = 0; i < loads_in_flight; ++i) sum += weights[i] * means[i];
  }

  const auto total = softmax.total();
  f32* const merged = result + row * (has_logarithms ? depth + 1 : depth);
  merged[column] = total.mean(sum);
  if (has_logarithms && column == 0) merged[depth] = total.logarithm;
}

}  // namespace wootz::kernels
