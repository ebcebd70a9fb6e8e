#include "frontends/onnx/ops/attention.hpp"

#include "compiler/ops/rope.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

// [batch, heads, length, depth], from that or from [batch, length, heads * depth].
Value input_by_heads(OnnxCall& c, int input, OnnxCall::Name heads) {
  const Value x = c.value(input);
  require(x.rank() == 3 || x.rank() == 4, "its input {} must have 3 or 4 axes, not {}", input, x.rank());
  c.ignore({heads});
  return x.rank() == 4 ? x : ops::split_heads(x, head_count(c, heads));
}

std::optional<int64_t> window_side(OnnxCall& c, OnnxCall::Name name) {
  const int64_t size = c.integer(name, -1);
  require(size >= -1, "{} cannot be {}", name, size);
  return size < 0 || size > INT32_MAX ? std::nullopt : std::optional(size);
}

// It may end before the keys do, and then hides the rest.
Value attention_mask(OnnxCall& c, Value mask, const ir::Shape& scores) {
  if (mask.rank() > 0 && (c.opset() >= 24 || mask.extent(-1) != 1)) {
    if (is_integer(mask.dtype())) mask = ops::convert(mask, DType::f32);
    std::vector<Size> after(mask.rank());
    after.back() = scores.back() - mask.extent(-1);
    const ir::Scalar hidden = {.real = is_float(mask.dtype()) ? -HUGE_VAL : 0};
    mask = ops::pad(mask, std::vector<Size>(mask.rank()), after, hidden);
  }
  return c.broadcaster().fit(mask, scores);
}

Value attention_stage(const ops::WindowedAttention& attention, int64_t mode) {
  switch (mode) {
    case 0: return attention.scores();
    case 1: return attention.capped_scores();
    case 2: return attention.masked_scores();
    case 3: return attention.weights();
    default: fail("qk_matmul_output_mode cannot be {}", mode);
  }
}

Results lower_attention(OnnxCall& c) {
  enum Input : uint8_t { mask = 3, past_keys, past_values, key_counts };
  c.ignore({"softmax_precision", "qk_matmul_output_mode"});  // The softmax is in float32 or better.
  const Value q = input_by_heads(c, 0, "q_num_heads");
  ops::WindowedAttention attention{q, input_by_heads(c, 1, "kv_num_heads"),
                                   input_by_heads(c, 2, "kv_num_heads")};
  prepend_past(attention, c.optional_value(past_keys), c.optional_value(past_values));
  std::vector<Value> results = {q, attention.k, attention.v};
  attention.v = ops::convert(attention.v, q.dtype());
  if (c.has(mask)) attention.mask = attention_mask(c, c.value(mask), attention.score_shape());
  if (c.has("scale")) attention.scale = c.real("scale");
  attention.softcap = std::abs(c.real("softcap", 0));

  ops::VisibleKeys& visible = attention.visible;
  visible.before = window_side(c, "left_window_size");
  visible.after = window_side(c, "right_window_size");
  if (c.flag("is_causal")) visible.after = 0;
  if (c.has(key_counts)) {
    visible.counts = ops::convert(c.value(key_counts), DType::i64);
    if (!c.has(past_keys)) visible.more_past = *visible.counts - c.builder().fill_size({}, q.extent(2));
  }

  results[0] = c.value(0).rank() == 3 ? ops::merge_heads(attention.output()) : attention.output();
  if (c.wants(3))
    results.push_back(
        ops::convert(attention_stage(attention, c.integer("qk_matmul_output_mode", 0)), q.dtype()));
  return results;
}

// The sines are the input after the cosines.
Value rotary_embedding(OnnxCall& c, Value heads, int cosines, ops::OptionalValue positions) {
  const int64_t given = c.integer("rotary_embedding_dim", 0);
  c.builder().guard_equal(given == 0 ? heads.extent(3) : given, 2 * c.value(cosines).extent(-1),
                          "the rotated size and twice the width of the tables");
  const Value rotated =
      rotate_by_tables(c, heads, c.value(cosines), c.value(cosines + 1), positions, c.flag("interleaved"));
  return c.value(0).rank() == 3 ? ops::merge_heads(rotated) : rotated;
}

Results lower_microsoft_rotary_embedding(OnnxCall& c) {
  require(c.real("scale", 1) == 1 && !c.flag("is_packed_batching"),
          "scale and is_packed_batching are not supported");
  const Value x = c.value(0);
  const bool tables_tell_size = x.rank() == 3 && c.integer("num_heads", 0) == 0;
  const Value heads = tables_tell_size
                          ? ops::split_heads(x, floor_divide(x.extent(2), 2 * c.value(2).extent(-1)))
                          : input_by_heads(c, 0, "num_heads");
  Value positions = ops::convert(c.value(1), DType::i64);
  // A lone position is that of the first token.
  if (positions.rank() < 2) positions = ops::reshape(positions, {}) + c.builder().iota({heads.extent(2)});
  return rotary_embedding(c, heads, 2, positions);
}

constexpr Lowering attention_table[] = {
    {"Attention", lower_attention},
    {"RotaryEmbedding",
     [](OnnxCall& c) {
       return rotary_embedding(c, input_by_heads(c, 0, "num_heads"), 1, c.optional_value(3));
     }},
    {"com.microsoft.RotaryEmbedding", lower_microsoft_rotary_embedding},
};

}  // namespace

int64_t head_count(OnnxCall& c, OnnxCall::Name name) {
  const int64_t count = c.integer(name);
  require(count > 0 && count <= INT32_MAX, "{} cannot be {}", name, count);
  return count;
}

void prepend_past(ops::WindowedAttention& attention, ops::OptionalValue keys, ops::OptionalValue values) {
  require(keys.has_value() == values.has_value(), "it needs both past keys and past values, or neither");
  if (!keys || !values) return;
  const auto joined_to = [](Value past, Value fresh, const Size& length) {
    const ir::Shape shape = {fresh.extent(0), fresh.extent(1), length, fresh.extent(3)};
    return ops::concat({ops::assume_shape(past, shape, "the sizes of the past and of the new keys"), fresh},
                       2);
  };
  attention.visible.past = keys->extent(2);
  attention.k = joined_to(*keys, attention.k, keys->extent(2));
  attention.v = joined_to(*values, attention.v, keys->extent(2));
}

Value rotate_by_tables(OnnxCall& c, Value heads, Value cosines, Value sines, ops::OptionalValue positions,
                       bool is_interleaved) {
  // By token, as projections and attention lay the heads out.
  const Value tokens = ops::transpose(heads, 1, 2);
  const ir::Shape shape = {tokens.extent(0), tokens.extent(1), cosines.extent(-1)};
  const auto for_tokens = [&](Value table) {
    require(table.rank() == (positions ? 2 : 3) && is_float(table.dtype()), "it cannot take angles from {}",
            table.type());
    if (positions) table = ops::slices_at(table, 0, *positions);
    return ops::unsqueeze(c.broadcaster().fit(table, shape), -2);
  };
  const ops::RopePairs pairs = is_interleaved ? ops::RopePairs::neighbours : ops::RopePairs::halves;
  return ops::transpose(ops::rotate_heads(tokens, for_tokens(cosines), for_tokens(sines), pairs), 1, 2);
}

std::span<const Lowering> attention_lowerings() { return attention_table; }

}  // namespace wootz::onnx
