#pragma once

#include "compiler/cpu/kernels/kv_cache.hpp"
#include "compiler/cpu/kernels/query_block.hpp"

// Attention of many tokens to a cache. The `group` heads that share keys count as so many queries of one
// head, token by token, and a task is a QueryBlock of those.
namespace wootz::kernels {

// With `has_logarithms`, each row of the result ends with the logarithm of its sum of exp(score).
template <class T, Index group, Index depth, bool has_logarithms>
class CachedAttentionTask {
 public:
  WOOTZ_INLINE CachedAttentionTask(const CacheOperands<T>& operands, Index kv_heads, Index kv_head)
      : operands_(operands), kv_heads_(kv_heads), kv_head_(kv_head) {}

  // The queries' tokens have consecutive positions, so some query sees every slot that is read.
  WOOTZ_INLINE void run(const Call& call, Index first_query, Index end_query) const {
    const auto row_of = [&](Index query) WOOTZ_INLINE_LAMBDA {
      const u64 index = first_query + query;
      return (index / group * kv_heads_ + kv_head_) * group + index % group;
    };
    QueryBlock<> queries(call.scratch, end_query - first_query, depth, depth);
    queries.load_queries([&](Index query) WOOTZ_INLINE_LAMBDA { return operands_.q + row_of(query) * depth; },
                         1, operands_.scale);

    const i64 position = operands_.positions[first_query / group];
    const Index later_tokens = (end_query - 1) / group - first_query / group;
    const Index seen = operands_.seen_from(position);
    RingWalk walk(operands_.slots, operands_.first_slot(position), seen + later_tokens, block_keys);
    Index first_key = 1 - seen;  // Counted from the first token's position.
#pragma GCC unroll 1
    do {
      const Index count = walk.count();
      const RingWalk next = walk.next();
      queries.score(queries.copied(rows_of(operands_.keys, walk), depth),
                    prefetcher(operands_.values, walk, count));
      const bool all_see_all = first_key + count <= 1 && first_key + operands_.window > later_tokens;
      queries.weigh(count, !all_see_all, [&](Vec<f32> scores, Index query, Index key) WOOTZ_INLINE_LAMBDA {
        const Index too_early = (first_key + key) * group - first_query % group - query;
        const Vec<f32> recent =
            select(lanes_before(too_early + operands_.window * group), scores, minus_infinity());
        return select(lanes_before(too_early), minus_infinity(), recent);
      });
      queries.mix(queries.copied(rows_of(operands_.values, walk), depth),
                  prefetcher(operands_.keys, next, depth));
      first_key += count;
      walk = next;
    } while (walk.count() > 0);
    constexpr Index columns = depth + (has_logarithms ? 1 : 0);
    queries.store_results([&](Index query, Index column, Vec<f32> results, auto n) WOOTZ_INLINE_LAMBDA {
      store(operands_.result + row_of(query) * columns + column, results, n);
    });
#pragma GCC unroll 1
    for (Index query = 0; query < (has_logarithms ? end_query - first_query : 0); ++query)
      operands_.result[row_of(query) * columns + depth] = queries.logarithm(query);
  }

 private:
  WOOTZ_INLINE KeyRows<T> rows_of(const T* cache, const RingWalk& walk) const {
    return {cache + (kv_head_ * operands_.slots + walk.slot()) * depth, walk.count(), depth};
  }

  // Spread over a product whose left operand has so many rows.
  WOOTZ_INLINE RowPrefetch prefetcher(const T* cache, const RingWalk& walk, Index product_rows) const {
    return {rows_of(cache, walk).data, depth, walk.count(), depth, ceil_divide(product_rows, tile_rows)};
  }

  const CacheOperands<T>& operands_;
  Index kv_heads_;
  Index kv_head_;
};

template <class T, Index group, Index depth, bool has_logarithms>
WOOTZ_INLINE void attend_tokens(const Call& call, Index task, Index tokens, Index kv_heads,
                                const CacheOperands<T>& operands) {
  const QueryShare share(tokens * group, task);
  const Index end = share.first + share.count;
  const auto follows_on = [&](Index token) WOOTZ_INLINE_LAMBDA {
    return operands.positions[token] > 0 && operands.positions[token] - 1 == operands.positions[token - 1];
  };
#pragma GCC unroll 1
  for (Index query = share.first, token = query / group; query < end; query = token * group) {
    do {
      ++token;
    } while (token * group < end && follows_on(token));
    CachedAttentionTask<T, group, depth, has_logarithms>(operands, kv_heads, share.head)
        .run(call, query, least(token * group, end));
  }
}

}  // namespace wootz::kernels
