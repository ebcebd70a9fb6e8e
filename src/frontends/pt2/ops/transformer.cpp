#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// The whole layers that nn.MultiheadAttention and nn.TransformerEncoderLayer call in inference. An export has
// their parts instead, but torch.compile keeps them.

namespace wootz::pt2 {
namespace {

using ops::Value;

Value linear(AtenCall& c, Value x, AtenCall::Name weight, AtenCall::Name bias) {
  return ops::linear(x, c.value(weight), c.value(bias));
}

// Which keys each query sees. These operators hide a key wherever the mask is not zero, even a mask of
// floats.
ops::OptionalValue visible_keys(AtenCall& c) {
  constexpr int64_t mask_of_keys = 1;  // [batch, keys]. The others broadcast as they are.
  const bool is_of_keys = c.integer("mask_type", 0) == mask_of_keys;
  if (!c.has("mask")) return std::nullopt;
  const Value mask = is_of_keys ? ops::unsqueeze(ops::unsqueeze(c.value("mask"), 1), 1) : c.value("mask");
  return ops::pointwise(ir::ScalarOp::eq, {ops::widen(mask), ops::like(ops::widen(mask), 0)});
}

struct Attended {
  Value output;
  Value weights;  // [batch, heads, queries, keys]. It is dead code unless the model uses it.
};

// The operands are [batch, length, width].
Attended attend(AtenCall& c, const std::vector<Value>& query_key_value, int64_t heads) {
  const int64_t width = c.integer("embed_dim");
  require(heads > 0 && width % heads == 0, "{} heads do not divide a width of {}", heads, width);
  const int64_t depth = width / heads;
  std::vector<Value> split;
  for (const Value x : query_key_value) {
    require(x.rank() == 3, "it is supported only with a batch of sequences");
    const auto third = [&](AtenCall::Name name) {
      require(c.tensor(name).rank() > 0 && c.tensor(name).shape()[0] == 3 * width, "`{}` has the wrong shape",
              name);
      return ops::slice(c.value(name), 0, std::ssize(split) * width, width);
    };
    const Value projected = ops::linear(x, third("qkv_weight"), third("qkv_bias"));
    split.push_back(ops::transpose(ops::reshape(projected, {x.extent(0), x.extent(1), heads, depth}), 1, 2));
  }

  const double scale = 1 / std::sqrt(static_cast<double>(depth));
  const ops::OptionalValue visible = visible_keys(c);
  Value mixed = ops::attention(split[0], split[1], split[2], visible, scale, false);
  Value scores = ops::matmul(ops::widen(split[0]), ops::transpose(ops::widen(split[1]), 2, 3)) * scale;
  if (visible) {
    scores = ops::select(*visible, scores, ops::like(scores, -HUGE_VAL));
    // A query that sees no key gives NaN here, where scaled_dot_product_attention gives zeros.
    const Value sees_any = ops::reduce(ir::ScalarOp::max, *visible, {visible->rank() - 1}, true);
    mixed = ops::select(sees_any, mixed, ops::like(mixed, NAN));
  }
  const Value merged = ops::reshape(ops::transpose(mixed, 1, 2), query_key_value[0].shape());
  return {linear(c, merged, "proj_weight", "proj_bias"), ops::softmax(scores, 3)};
}

Results multi_head_attention(AtenCall& c) {
  const auto [output, weights] =
      attend(c, {c.value("query"), c.value("key"), c.value("value")}, c.integer("num_head"));
  const bool averages = c.flag("average_attn_weights", true);
  if (!c.flag("need_weights", true)) return output;
  return std::vector{output,
                     ops::convert(averages ? ops::mean(weights, {1}, false) : weights, output.dtype())};
}

Results encoder_layer(AtenCall& c) {
  const auto attention = [&](Value x) { return attend(c, {x, x, x}, c.integer("num_heads")).output; };
  const auto feed_forward = [&](Value x) {
    const Value hidden = linear(c, x, "ffn_weight_1", "ffn_bias_1");
    return linear(c, c.flag("use_gelu") ? ops::gelu(hidden) : ops::relu(hidden), "ffn_weight_2",
                  "ffn_bias_2");
  };
  const auto residual = [&](Value x, const auto& block, AtenCall::Name weight, AtenCall::Name bias) {
    const auto norm = [&](Value y) {
      return ops::layer_norm(y, 1, c.value(weight), c.value(bias), c.real("eps"));
    };
    const auto add = [&](Value y) { return ops::convert(ops::widen(x) + ops::widen(y), x.dtype()); };
    return c.flag("norm_first") ? add(block(norm(x))) : norm(add(block(x)));
  };
  const Value attended = residual(c.value("src"), attention, "norm_weight_1", "norm_bias_1");
  return residual(attended, feed_forward, "norm_weight_2", "norm_bias_2");
}

constexpr Lowering transformer_table[] = {
    {"_native_multi_head_attention", multi_head_attention},
    {"_transformer_encoder_layer_fwd", encoder_layer},
};

}  // namespace

std::span<const Lowering> transformer_lowerings() { return transformer_table; }

}  // namespace wootz::pt2
