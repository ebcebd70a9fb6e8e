#pragma once

#include "compiler/cpu/kernels/attention_operands.hpp"
#include "compiler/cpu/kernels/query_block.hpp"

// Attention over keys and values with any strides. Those of 16 bits are multiplied as pairs, or else widened
// a block at a time. Stretches of keys that the mask hides from all of a task's queries, such as the unused
// end of a cache, are only checked for values that would give NaN.
namespace wootz::kernels {

// Whether no element is NaN, infinite or so large that a product with it might be.
template <class T>
[[gnu::noinline]] bool is_moderate(const KeyRows<T>& rows, Index columns) {
  if (rows.row_stride == 1 && rows.column_stride != 1)
    return is_moderate<T>({rows.data, columns, rows.column_stride, 1}, rows.count);
  Vec<f32> total{};
#pragma GCC unroll 1
  for (Index row = 0; row < rows.count; ++row) {
    Vec<f32> squares{};
    along(0, columns, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
      const T* const start = rows.data + row * rows.row_stride + column * rows.column_stride;
      const Vec<f32> x = load_widened(start, rows.column_stride, n);
      squares = fma(x, x, squares);
    });
    total = add(total, squares);
  }
  return !any(bit_not(lt(total, splat(Format<f32>::infinity))));
}

// A task is a QueryBlock of one head.
template <class Word, class Shape>
class AttentionTask {
 public:
  WOOTZ_INLINE AttentionTask(const Part& part, const Shape& shape)
      : shape_(shape),
        whole_(shape.queries, part.task),
        queries_(whole_.narrowed_to(part)),
        batch_(queries_.head / shape.heads),
        head_(queries_.head % shape.heads),
        kv_head_(shape.kv_head_of(head_)) {}

  WOOTZ_INLINE bool leaves_values_for(const AttentionTask& next) const {
    return queries_.count > 0 && batch_ == next.batch_ && kv_head_ == next.kv_head_;
  }

  // With `has_values`, scratch memory still holds the kept blocks of this head's values. Meanwhile it
  // prefetches what the next task will start with.
  template <class Prepare, class Epilogue>
  WOOTZ_INLINE void run(const Call& call, bool has_values, const AttentionTask& next, Prepare prepare,
                        Epilogue epilogue) const {
    if (queries_.count <= 0) return;
    const auto& q = shape_.q;
    const auto& k = shape_.k;
    const auto& v = shape_.v;
    Queries queries(call.scratch, queries_.count, shape_.depth / (is_paired ? 2 : 1), shape_.value_depth);
    queries.load_queries([&](Index query) WOOTZ_INLINE_LAMBDA { return row_of(q, query); }, q.column_stride,
                         shape_.scale);
    const auto [start, keys] = without_hidden_ends(
        {0, shape_.causal ? least(shape_.keys, whole_.first + whole_.count) : shape_.keys});
    const Index blocks = greatest(ceil_divide(keys, block_keys), 1);
#pragma GCC unroll 1
    for (Index block = 0; block < blocks; ++block) {
      const Index first_key = start + block * keys / blocks;
      const Index count = start + (block + 1) * keys / blocks - first_key;
      const bool last = block + 1 == blocks;
      if (block > 0 && !last && are_hidden({first_key, count}) && are_harmless({first_key, count})) continue;
      const auto values = rows_of(v, {first_key, count});
      const Index key_bands = ceil_divide(count, tile_rows);
      const bool is_kept = has_values && block < shape_.kept_blocks;
      RowPrefetch prefetch_values =
          prefetcher(v, values.data, is_kept ? 0 : count, shape_.value_depth, key_bands);
      RowPrefetch prefetch_queries =
          prefetcher(q, next.row_of(q, 0), last ? next.queries_.count : 0, shape_.depth, key_bands);
      queries.score(as_keys(queries, rows_of(k, {first_key, count})), [&]() WOOTZ_INLINE_LAMBDA {
        prefetch_values();
        prefetch_queries();
      });

      queries.weigh(
          count, shape_.masked || (shape_.causal && first_key + count - 1 > queries_.first),
          [&](Vec<f32> scores, Index query, Index key)
              WOOTZ_INLINE_LAMBDA { return masked(scores, query, first_key + key); },
          is_paired && !shape_.masked ? shape_.scale : 1);

      const auto* const next_keys =
          last ? k.at(next.batch_, next.kv_head_, 0) : k.at(batch_, kv_head_, first_key + count);
      const Index value_bands = greatest(ceil_divide(shape_.value_depth, tile_rows), 1);
      RowPrefetch prefetch_keys = prefetcher(k, next_keys, count, shape_.depth, value_bands);
      Index unprepared = last ? queries_.count : 0;
      queries.mix(as_values(queries, values, block, is_kept), [&]() WOOTZ_INLINE_LAMBDA {
        prefetch_keys();
#pragma GCC unroll 1
        for (Index left = ceil_divide(block_width, value_bands); left > 0 && unprepared > 0; --left) {
          const Index row = result_row(--unprepared);
          for (Index column = 0; column < shape_.value_depth; column += granule) prepare(row, column);
        }
      });
    }
    const auto write = [&](Index query, Index column, Vec<f32> results, auto n) WOOTZ_INLINE_LAMBDA {
      epilogue(result_row(query), column, shape_.finished(results, batch_, head_, column, n), n);
    };
    queries.store_results(write, shape_.if_hidden());
  }

 private:
  using Queries = QueryBlock<Word>;
  static constexpr bool is_paired = Queries::is_paired;

  struct Keys {
    Index first;
    Index count;
  };

  template <class T>
  WOOTZ_INLINE static RowPrefetch prefetcher(const Heads<T>& tensor, T* first, Index rows, Index columns,
                                             Index rounds) {
    return {first, tensor.row_stride, tensor.column_stride == 1 ? rows : 0, columns, rounds};
  }

  template <class T>
  WOOTZ_INLINE KeyRows<Word> as_keys(const Queries& queries, const KeyRows<T>& keys) const {
    if constexpr (is_paired) {
      return {as_pairs(keys.data), keys.count, keys.row_stride / 2};
    } else {
      return queries.widened(keys, shape_.depth);
    }
  }

  template <class T>
  WOOTZ_INLINE KeyRows<Word> as_values(const Queries& queries, const KeyRows<T>& values, Index block,
                                       bool is_kept) const {
    if constexpr (is_paired) {
      return queries.paired(values, shape_.value_depth, least(block, shape_.kept_blocks), is_kept);
    } else {
      // Mixing reads down the columns of the values, and rows that lie far apart share few sets of the cache.
      const bool copies = shape_.queries >= 2 * panel_width && values.column_stride == 1 &&
                          values.row_stride > shape_.value_depth;
      return copies ? queries.copied(values, shape_.value_depth)
                    : queries.widened(values, shape_.value_depth);
    }
  }

  // Whether the mask is -inf for each of the task's queries. The lowest finite float hides nothing: a query
  // that has no other scores gives the mean of those values.
  WOOTZ_INLINE bool is_hidden(Index key) const {
    if (!shape_.masked) return false;
    for (Index query = 0; query < whole_.count; query += lanes) {
      const Vec<boolean> is_query = lanes_before(whole_.count - query);
      if (any(ne(select(is_query, mask_at(whole_, query, key), minus_infinity()), minus_infinity())))
        return false;
    }
    return true;
  }

  // Even a hidden key or value gives NaN if it is not finite, as in PyTorch.
  WOOTZ_INLINE bool are_harmless(Keys keys) const {
    return keys.count == 0 || (is_moderate(rows_of(shape_.k, keys), shape_.depth) &&
                               is_moderate(rows_of(shape_.v, keys), shape_.value_depth));
  }

  // These two stop at the first key that is seen, so a mask that hides little costs a few loads.
  WOOTZ_INLINE bool are_hidden(Keys keys) const {
    while (keys.count > 0 && is_hidden(keys.first + keys.count - 1)) --keys.count;
    return keys.count == 0;
  }

  // One key always stays, through which a NaN in a query reaches its result.
  WOOTZ_INLINE Keys without_hidden_ends(Keys all) const {
    Keys keys = all;
    while (keys.count > 1 && is_hidden(keys.first + keys.count - 1)) --keys.count;
    while (keys.count > 1 && is_hidden(keys.first)) keys = {keys.first + 1, keys.count - 1};
    const Index end = keys.first + keys.count;
    const bool may_skip =
        are_harmless({all.first, keys.first - all.first}) && are_harmless({end, all.first + all.count - end});
    return may_skip ? keys : all;
  }

  WOOTZ_INLINE Index result_row(Index query) const {
    return shape_.result_row(batch_, head_, queries_.first + query);
  }

  template <class T>
  WOOTZ_INLINE T* row_of(const Heads<T>& tensor, Index query) const {
    return tensor.at(batch_, head_, queries_.first + query);
  }

  template <class T>
  WOOTZ_INLINE KeyRows<T> rows_of(const Heads<const T>& tensor, Keys keys) const {
    return {tensor.at(batch_, kv_head_, keys.first), keys.count, tensor.row_stride, tensor.column_stride};
  }

  WOOTZ_INLINE Vec<f32> mask_at(const QueryShare& queries, Index query, Index key) const {
    const Index first = least(query, queries.count - 1);
    const auto* mask = shape_.mask.at(batch_, head_, queries.first + first) + key * shape_.mask.column_stride;
    const Some n{static_cast<int>(least(lanes, queries.count - first))};
    const Index stride = shape_.mask.row_stride;
    return stride == 0 ? convert<f32>(splat(*mask)) : load_widened(mask, stride, n);
  }

  WOOTZ_INLINE Vec<f32> masked(Vec<f32> scores, Index query, Index key) const {
    if (shape_.masked) {
      const Vec<f32> mask = mask_at(queries_, query, key);
      scores = shape_.sums_or_replacements(fma(scores, splat(is_paired ? shape_.scale : 1), mask), mask);
    }
    if (const Index too_early = key - queries_.first - query; shape_.causal && too_early > 0)
      scores = select(lanes_before(too_early), minus_infinity(), scores);
    return scores;
  }

  const Shape& shape_;
  QueryShare whole_;  // These decide which keys are read, so that no result depends on the parts.
  QueryShare queries_;
  Index batch_;
  Index head_;
  Index kv_head_;
};

// `can_pair` promises that q, k and v are dense rows of bfloat16, those of q and k in whole pairs, and that
// the scale is positive.
template <bool can_pair, class Query = f32, class Key = f32, class Value = f32, class Mask = f32>
WOOTZ_INLINE void attend(const Call& call, Index task, const Attention<Query, Key, Value, Mask>& shape,
                         auto prepare, auto epilogue) {
  constexpr bool pairs = can_pair && has_pair_dot;
  using Task = AttentionTask<Choose<pairs, Pair, f32>, Attention<Query, Key, Value, Mask>>;
  const Task own({call.parts, task}, shape);
  const bool has_values = pairs && shape.kept_blocks > 0 && call.follows &&
                          Task({call.parts, task - 1}, shape).leaves_values_for(own);
  own.run(call, has_values, Task({call.parts, task + 1}, shape), prepare, epilogue);
}

}  // namespace wootz::kernels
