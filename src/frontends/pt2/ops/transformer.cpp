#include "compiler/ops/transformer.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// The whole layers that nn.MultiheadAttention and nn.TransformerEncoderLayer call in inference. An export has
// their parts instead, but torch.compile keeps them.

namespace wootz::pt2 {
namespace {

using ops::Value;

// Which keys each query sees. These operators hide a key wherever the mask is not zero, even a mask of
// floats.
ops::OptionalValue visible_keys(AtenCall& c) {
  constexpr int64_t mask_of_keys = 1;  // [batch, keys]. The others broadcast as they are.
  const bool is_of_keys = c.integer("mask_type", 0) == mask_of_keys;
  if (!c.has("mask")) return std::nullopt;
  const Value mask = is_of_keys ? ops::unsqueeze(ops::unsqueeze(c.value("mask"), 1), 1) : c.value("mask");
  return ops::pointwise(ir::ScalarOp::eq, {ops::widen(mask), ops::like(ops::widen(mask), 0)});
}

ops::MultiHeadAttention attention_layer(AtenCall& c, AtenCall::Name heads) {
  return {.width = c.integer("embed_dim"),
          .heads = c.integer(heads),
          .inputs = {c.value("qkv_weight"), c.value("qkv_bias")},
          .output = {c.value("proj_weight"), c.value("proj_bias")},
          .visible = visible_keys(c)};
}

Results multi_head_attention(AtenCall& c) {
  const auto [output, weights] = ops::multi_head_attention(c.value("query"), c.value("key"), c.value("value"),
                                                           attention_layer(c, "num_head"));
  const bool averages = c.flag("average_attn_weights", true);
  if (!c.flag("need_weights", true)) return output;
  return std::vector{output,
                     ops::convert(averages ? ops::mean(weights, {1}, false) : weights, output.dtype())};
}

Results encoder_layer(AtenCall& c) {
  const ops::EncoderLayer layer{.attention = attention_layer(c, "num_heads"),
                                .attention_norm = {c.value("norm_weight_1"), c.value("norm_bias_1")},
                                .up = {c.value("ffn_weight_1"), c.value("ffn_bias_1")},
                                .activation = c.flag("use_gelu") ? ops::gelu : ops::relu,
                                .down = {c.value("ffn_weight_2"), c.value("ffn_bias_2")},
                                .feed_forward_norm = {c.value("norm_weight_2"), c.value("norm_bias_2")},
                                .epsilon = c.real("eps"),
                                .norms_first = c.flag("norm_first")};
  return ops::encoder_layer(c.value("src"), layer);
}

constexpr Lowering transformer_table[] = {
    {"_native_multi_head_attention", multi_head_attention},
    {"_transformer_encoder_layer_fwd", encoder_layer},
};

}  // namespace

std::span<const Lowering> transformer_lowerings() { return transformer_table; }

}  // namespace wootz::pt2
