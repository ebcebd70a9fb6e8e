#include "frontends/onnx/ops/attention.hpp"

#include "compiler/ops/linear_recurrence.hpp"
#include "compiler/ops/rope.hpp"
#include "frontends/onnx/body.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ir::Sizes;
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
    Sizes after(mask.rank());
    after.back() = scores.back() - mask.extent(-1);
    const ir::Scalar hidden = {.real = is_float(mask.dtype()) ? -HUGE_VAL : 0};
    mask = ops::pad(mask, Sizes(mask.rank()), after, hidden);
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

// A graph that changes the scores or the weights, which it takes whole.
Value through_modifier(OnnxCall& c, OnnxCall::Name name, Value x) {
  if (!c.has(name)) return x;
  const std::vector<Entry> results = GraphAttribute(c, name).import(c.importer(), {Tensor(x)});
  const Tensor* result = results.size() == 1 ? std::get_if<Tensor>(results.data()) : nullptr;
  if (result == nullptr) fail("{} must give one tensor", name);
  return c.broadcaster().stretch(ops::convert(result->value, x.dtype()), x.shape());
}

Results lower_flex_attention(OnnxCall& c) {
  for (const int input : {0, 1, 2})
    require(c.value(input).rank() == 4, "its input {} must have 4 axes", input);
  ops::WindowedAttention attention{c.value(0), c.value(1), c.value(2)};
  if (c.has("scale")) attention.scale = c.real("scale");
  const ElementType usual = element_type(ops::wide_dtype(attention.q.dtype()));
  const DType dtype = storage_dtype(c.element_type("softmax_precision", usual));
  if (!c.has("score_mod") && !c.has("prob_mod")) return attention.output();
  const Value scores = through_modifier(c, "score_mod", ops::convert(attention.scores(), dtype));
  return attention.weighted_values(through_modifier(c, "prob_mod", ops::softmax(scores, 3)));
}

Results lower_linear_attention(OnnxCall& c) {
  enum Input : uint8_t { past_state = 3, decay, strength };
  const auto [is_gated, is_delta] =
      c.named<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                     {"linear", {false, false}},
                                                     {"gated", {true, false}},
                                                     {"delta", {false, true}}});
  c.ignore({"chunk_size"});
  const int64_t key_heads = head_count(c, "kv_num_heads");
  const int64_t heads = c.integer("v_num_heads", 0) == 0 ? key_heads : head_count(c, "v_num_heads");
  const auto by_time = [&](int input, const Size& count) {
    return ops::move_axis(ops::split_heads(ops::convert(c.value(input), DType::f32), count), 2, 0);
  };
  const auto shared_out = [&](Value x) { return ops::repeat_each(x, 2, heads / key_heads); };
  ops::LinearRecurrence tokens{shared_out(by_time(0, head_count(c, "q_num_heads"))),
                               shared_out(by_time(1, key_heads)), by_time(2, heads)};
  if (is_gated) tokens.decay = ops::exp(by_time(decay, heads));
  if (is_delta) tokens.strength = by_time(strength, c.value(strength).extent(-1) == 1 ? 1 : heads);

  const ir::Shape shape = {tokens.q.extent(1), heads, tokens.k.extent(3), tokens.v.extent(3)};
  const Value past = c.has(past_state) ? ops::assume_shape(c.value(past_state), shape,
                                                           "the sizes that past_state has and needs")
                                       : c.builder().fill({c.value(0).dtype(), shape}, 0);
  const ops::Values results =
      ops::linear_attention_by_steps(tokens, ops::convert(past, DType::f32), c.wants(2));
  const double scale = c.real("scale", 0);
  const Value output = scale != 0 ? results[1] * scale
                                  : results[1] / ops::sqrt(ops::size_as(c.builder(), shape[2], DType::f32));
  std::vector outputs = {ops::convert(ops::merge_heads(ops::move_axis(output, 0, 2)), c.value(0).dtype()),
                         ops::convert(results[0], past.dtype())};
  if (c.wants(2)) outputs.push_back(ops::convert(ops::transpose(results[2], 0, 1), past.dtype()));
  return outputs;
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
    {"ai.onnx.preview.FlexAttention", lower_flex_attention},
    {"LinearAttention", lower_linear_attention},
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
