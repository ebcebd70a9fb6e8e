#include <cfloat>

#include "compiler/ops/assertion.hpp"
#include "frontends/onnx/ops/attention.hpp"

// ONNX Runtime's attention operators, as its CPU computes them.

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::OptionalValue;
using ops::Value;

// A scale of 0 also stands for the usual one.
std::optional<double> custom_scale(OnnxCall& c) {
  const double scale = c.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

// Whether each key is not padding. `mask` says so for each key of a sequence or of a query, or has the end of
// each sequence and then perhaps its start.
Value unpadded_keys(OnnxCall& c, Value mask, const ir::Shape& scores) {
  require(is_integer(mask.dtype()) && mask.rank() >= 1 && mask.rank() <= 3, "a mask of {} is not supported",
          mask.type());
  if (mask.rank() > 1) {
    while (mask.rank() < 4) mask = ops::unsqueeze(mask, 1);
    return c.broadcaster().fit(mask > 0, scores);
  }
  const Size& batch = scores[0];
  const int rows = mask.extent(0) == 2 * batch ? 2 : 1;
  const Value bounds = ops::reshape(ops::convert(mask, DType::i64), {rows, batch, 1, 1, 1});
  const Value key = c.builder().iota({scores[3]});
  const Value is_before_end = key < ops::pick(bounds, 0, 0);
  return rows == 1 ? is_before_end : is_before_end & (ops::pick(bounds, 0, 1) <= key);
}

// Padding only lowers a score, by mask_filter_value. So a query that sees nothing else attends to it.
void add_masks(OnnxCall& c, ops::WindowedAttention& attention, OptionalValue padding, OptionalValue bias) {
  const ir::Shape scores = attention.score_shape();
  const double filter = c.real("mask_filter_value", -10000.0F);
  if (c.flag("unidirectional")) attention.visible.after = 0;
  if (padding) {
    Value is_kept = unpadded_keys(c, *padding, scores);
    // Later keys get the lowest float. Where padding does too, such a query attends to both alike.
    if (filter == -FLT_MAX && std::exchange(attention.visible.after, std::nullopt)) {
      const Value position =
          c.builder().iota({scores[2], 1}) + c.builder().fill_size({}, attention.visible.past);
      is_kept = is_kept & (c.builder().iota({scores[3]}) <= position);
    }
    attention.mask = ops::select(is_kept, c.builder().fill({DType::f32}, 0), filter);
  }
  if (!bias) return;
  const Value added = ops::convert(c.broadcaster().fit(*bias, scores), DType::f32);
  attention.mask = attention.mask ? *attention.mask + added : added;
}

Results lower_microsoft_attention(OnnxCall& c) {
  enum Input : uint8_t { mask_index = 3, past, attention_bias };
  require(c.value(1).rank() == 2, "its weights must be a matrix, not {}", c.value(1).type());
  const Value projected = ops::linear(c.value(0), ops::transpose(c.value(1), 0, 1), c.optional_value(2));
  require(!c.flag("do_rotary") && !c.flag("past_present_share_buffer"),
          "do_rotary and past_present_share_buffer are not supported");
  c.ignore({"rotary_embedding_dim"});
  const Size& all = projected.extent(-1);
  const std::vector<int64_t> given = c.integers("qkv_hidden_sizes");
  const ir::Shape widths =
      given.empty() ? ir::Shape(3, floor_divide(all, 3)) : ir::Shape(given.begin(), given.end());
  require(widths.size() == 3, "qkv_hidden_sizes must have 3 numbers, not {}", widths.size());
  c.builder().guard_equal(widths[0] + widths[1] + widths[2], all,
                          "the widths of the projection and of its parts");
  const auto part = [&](const Size& start, const Size& width) {
    return ops::split_heads(ops::slice(projected, -1, start, width), head_count(c, "num_heads"));
  };
  ops::WindowedAttention attention{.q = part(0, widths[0]),
                                   .k = part(widths[0], widths[1]),
                                   .v = part(all - widths[2], widths[2]),
                                   .scale = custom_scale(c)};
  if (c.has(past)) prepend_past(attention, ops::pick(c.value(past), 0, 0), ops::pick(c.value(past), 0, 1));
  add_masks(c, attention, c.optional_value(mask_index), c.optional_value(attention_bias));
  std::vector results = {ops::merge_heads(attention.output())};
  if (c.wants(1)) results.push_back(ops::stack({attention.k, attention.v}, 0));
  return results;
}

// The queries, keys and values of MultiHeadAttention, by heads. Keys and values that already are so come from
// a cache, and have their bias.
ops::WindowedAttention multi_head_operands(OnnxCall& c) {
  const int64_t heads = head_count(c, "num_heads");
  ops::Values parts;
  for (int input = 0; input < 3 && c.has(input); ++input) {
    const Value x = c.value(input);
    // [batch, length, heads, 3 - input, depth] packs the rest.
    for (int i = input; i < 3 && x.rank() == 5; ++i) {
      const Value part = ops::pick(x, 3, i - input);
      parts.push_back(ops::reshape(part, {x.extent(0), x.extent(1), x.extent(2) * x.extent(4)}));
    }
    if (x.rank() != 5) parts.push_back(x);
  }
  require(parts.size() == 3 && parts[0].rank() == 3, "its inputs do not make queries, keys and values");
  Size start = 0;
  for (Value& part : parts) {
    if (part.rank() == 4) continue;
    if (c.has(3)) part = part + ops::slice(c.value(3), 0, start, part.extent(-1));
    start = start + part.extent(-1);
    part = ops::split_heads(part, heads);
  }
  return {.q = parts[0], .k = parts[1], .v = parts[2], .scale = custom_scale(c)};
}

Results lower_multi_head_attention(OnnxCall& c) {
  enum Input : uint8_t { padding = 4, bias, past_keys, past_values };
  ops::WindowedAttention attention = multi_head_operands(c);
  const Size queries = attention.q.extent(2);
  const Size fresh_keys = attention.k.extent(2);
  prepend_past(attention, c.optional_value(past_keys), c.optional_value(past_values));
  // In ONNX Runtime the last query sees every key, which is causal only in these cases.
  if (c.flag("unidirectional")) {
    c.builder().guard(max(equal(queries, 1), less_equal(fresh_keys, queries)),
                      fmt::format("{} queries are 1, or no fewer than the {} new keys", queries, fresh_keys));
  }
  if (fresh_keys != queries) attention.visible.past = attention.visible.past + equal(queries, 1) * fresh_keys;
  add_masks(c, attention, c.optional_value(padding), c.optional_value(bias));
  std::vector results = {ops::merge_heads(attention.output()), attention.k, attention.v};
  if (c.wants(3)) results.push_back(ops::convert(attention.masked_scores(), attention.q.dtype()));
  return results;
}

// Each sequence of the batch has a cache of its own length, and is padded at its end.
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(OnnxCall& c) : c_(c), attention_(operands(c)) {}

  Results lower() {
    require(!c_.flag("sliding_window_cache"), "sliding_window_cache is not supported");
    for (const char* name : {"k_quant_type", "v_quant_type"})
      require(c_.text(name, "NONE") == "NONE", "a quantised KV cache is not supported");
    c_.ignore({"kv_cache_bit_width", "qk_norm_epsilon", "rotary_interleaved"});

    const Value q = attention_.q;
    const Value totals = ops::reshape(ops::convert(c_.value(last_positions), DType::i64), {q.extent(0)}) + 1;
    const Value cached = ops::relu(totals - number(q.extent(2)));
    const Value places = ops::unsqueeze(cached, 1) + c_.builder().iota({q.extent(2)});
    rotate(places);
    attention_.k = appended(past_keys, attention_.k, cached, places);
    attention_.v = appended(past_values, attention_.v, cached, places);
    attention_.visible = {.more_past = cached, .counts = totals};
    if (c_.flag("causal", true)) attention_.visible.after = 0;
    if (const int64_t window = c_.integer("local_window_size", -1); window >= 0 && window <= INT32_MAX)
      attention_.visible.before = window - 1;
    add_biases();

    std::vector results = {ops::merge_heads(attention_.output()), attention_.k, attention_.v};
    require(c_.integer("qk_output", 0) == 0, "qk_output is not supported");
    return results;
  }

 private:
  enum Input : uint8_t {
    past_keys = 3,
    past_values,
    last_positions,
    total_length,
    cosines,
    sines,
    position_ids,
    bias,
    sinks,
  };

  static ops::WindowedAttention operands(OnnxCall& c) {
    const int64_t heads = head_count(c, "num_heads");
    const int64_t kv_heads = head_count(c, "kv_num_heads");
    if (c.has(1)) {
      return {ops::split_heads(c.value(0), heads), ops::split_heads(c.value(1), kv_heads),
              ops::split_heads(c.value(2), kv_heads)};
    }
    const Value all = ops::split_heads(c.value(0), heads + 2 * kv_heads);
    return {ops::slice(all, 1, 0, heads), ops::slice(all, 1, heads, kv_heads),
            ops::slice(all, 1, heads + kv_heads, kv_heads)};
  }

  Value number(const Size& size) const { return c_.builder().fill_size({}, size); }

  void rotate(Value places) {
    for (const Input input : {cosines, sines, position_ids}) c_.ignore(input);
    if (!c_.flag("do_rotary")) return;
    Value positions = places;
    if (c_.has(position_ids)) {
      // The first prompt counts on from its first position.
      const Value given = ops::convert(c_.value(position_ids), DType::i64);
      const Value first = ops::slice(ops::slice(given, 0, 0, 1), 1, 0, 1);
      const Size is_first_prompt = equal(c_.extent(total_length), places.extent(1));
      positions = ops::select(ops::size_as(c_.builder(), is_first_prompt, DType::boolean), first + places,
                              c_.broadcaster().fit(given, places.shape()));
    }
    for (Value* x : {&attention_.q, &attention_.k})
      *x = rotate_by_tables(c_, *x, c_.value(cosines), c_.value(sines), positions,
                            c_.flag("rotary_interleaved"));
  }

  // The cache keeps its length if that has room. What is past the end of a sequence becomes zeros.
  Value appended(Input input, Value fresh, Value cached, Value places) const {
    const auto with_length = [&](const Size& length) {
      return ir::Shape{attention_.q.extent(0), fresh.extent(1), length, fresh.extent(3)};
    };
    const OptionalValue given = c_.optional_value(input);
    const Size held = given ? c_.value(past_keys).extent(2) : 0;
    ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, cached <= number(held)), std::nullopt,
                       "the past keys hold as many tokens as seqlens_k says");
    const Size length = max(c_.extent(total_length), held);
    Value cache = c_.builder().fill({fresh.dtype(), with_length(length)}, 0);
    if (given && held != 0) {
      const Value past =
          ops::assume_shape(*given, with_length(held), "the sizes of the past and of the new keys");
      const Value is_used =
          ops::iota_along(c_.builder(), held, 2, 4) < ops::reshape(cached, {cached.extent(0), 1, 1, 1});
      cache = ops::pad(ops::select(is_used, past, 0), ir::Shape(4), {0, 0, length - held, 0});
    }
    const Value slots =
        ops::broadcast_to(ops::unsqueeze(ops::unsqueeze(places, 1), 3), with_length(places.extent(1)));
    return ops::scatter_unordered(cache, ops::select_along_axis(cache, 2, slots), fresh);
  }

  void add_biases() {
    attention_.scale = custom_scale(c_);
    attention_.softcap = c_.real("softcap", 0);
    if (c_.integer("smooth_softmax", 0) == 1)
      attention_.sinks = c_.builder().fill({DType::f32, {attention_.q.extent(1)}}, 0);
    if (c_.has(sinks)) attention_.sinks = c_.value(sinks);
    if (!c_.has(bias)) return;
    // It ends with the longest sequence, and the cache may go on.
    const Value added = c_.value(bias);
    require(added.rank() == 4, "its attention_bias must have 4 axes, not {}", added.rank());
    const Size rest = attention_.k.extent(2) - added.extent(3);
    attention_.mask =
        c_.broadcaster().fit(ops::pad(added, ir::Shape(4), {0, 0, 0, rest}), attention_.score_shape());
  }

  OnnxCall& c_;
  ops::WindowedAttention attention_;
};

constexpr Lowering microsoft_attention_table[] = {
    {"com.microsoft.Attention", lower_microsoft_attention},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention},
    {"com.microsoft.GroupQueryAttention", [](OnnxCall& c) { return GroupQueryAttention(c).lower(); }},
};

}  // namespace

std::span<const Lowering> microsoft_attention_lowerings() { return microsoft_attention_table; }

}  // namespace wootz::onnx
