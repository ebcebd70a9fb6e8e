#include "compiler/ops/activation.hpp"
#include "compiler/ops/normalization.hpp"
#include "frontends/onnx/ops/convolution.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/matmul.hpp"
#include "frontends/onnx/ops/named_activation.hpp"

// What ONNX Runtime's optimiser fuses. Each is taken apart again, and left to Wootz's own fusion.

namespace wootz::onnx {
namespace {

using ops::Value;

// `x` is widened.
Value plus_input(OnnxCall& c, Value x, int input) {
  if (!c.has(input)) return x;
  return x + c.broadcaster().fit(ops::convert(c.value(input), x.dtype()), x.shape());
}

template <Value (*activation)(Value)>
Results lower_biased(OnnxCall& c) {
  return in_input_type(c, activation(plus_input(c, float_input(c), 1)));
}

Value times_gelu_of_second_half(Value x) {
  const ir::Size half = floor_divide(x.extent(-1), 2);
  x.builder().guard_equal(2 * half, x.extent(-1), "the two halves of a gate and their axis");
  return ops::slice(x, -1, 0, half) * ops::gelu(ops::slice(x, -1, half, half));
}

Results lower_fused_matmul(OnnxCall& c) {
  const auto operand = [&](int input, OnnxCall::Name moves_batch, OnnxCall::Name transposes) {
    Value x = float_input(c, input);
    if (c.flag(moves_batch)) x = ops::move_axis(x, 0, -2);
    return c.flag(transposes) && x.rank() > 1 ? ops::transpose(x, -2, -1) : x;
  };
  const Value a = operand(0, "transBatchA", "transA");
  const Value product = broadcast_matmul(c, a, operand(1, "transBatchB", "transB"));
  return in_input_type(c, ops::scaled(product, c.real("alpha", 1)));
}

Value fused_activation(OnnxCall& c, Value x, const ActivationParameters& parameters) {
  const std::string name = c.text("activation", "");
  return in_input_type(c, name.empty() ? x : named_activation(name, parameters)(x));
}

Results lower_fused_gemm(OnnxCall& c) {
  const auto attribute = [&](OnnxCall::Name name) {
    return [&c, name](double fallback) { return c.has(name) ? c.real(name) : fallback; };
  };
  const OnnxCall::Name second = c.has("activation_gamma") ? "activation_gamma" : "activation_beta";
  return fused_activation(c, general_matmul(c), {attribute("activation_alpha"), attribute(second)});
}

Results lower_fused_conv(OnnxCall& c) {
  const Value sums =
      ops::convolve(read_convolution(c, float_input(c), float_input(c, 1), c.optional_value(2)));
  auto next = in_turn(c.reals("activation_params"));
  return fused_activation(c, plus_input(c, sums, 3), {std::ref(next), std::ref(next)});
}

Results lower_channels_last_conv(OnnxCall& c) {
  const auto channels_first = [&](int input) { return ops::move_axis(c.value(input), -1, 1); };
  return ops::move_axis(
      ops::convolve(read_convolution(c, channels_first(0), channels_first(1), c.optional_value(2))), 1, -1);
}

// Its second and third outputs are for training.
Results with_residual_sum(OnnxCall& c, Value normal, Value sum) {
  require(!c.wants(1) && !c.wants(2), "its outputs mean and inv_std_var are not supported");
  return std::vector<Entry>{Tensor(in_input_type(c, normal)), Absent(), Absent(),
                            Tensor(in_input_type(c, sum))};
}

double fused_norm_epsilon(OnnxCall& c) { return c.real("epsilon", 1e-12F); }

// The bias comes first, where it joins the matmul before it.
Results lower_skip_layer_norm(OnnxCall& c) {
  const Value sum = plus_input(c, plus_input(c, float_input(c), 4), 1);
  return with_residual_sum(c, ops::layer_norm(sum, 1, c.value(2), c.optional_value(3), fused_norm_epsilon(c)),
                           sum);
}

Results lower_skip_rms_norm(OnnxCall& c) {
  const Value sum = plus_input(c, plus_input(c, float_input(c), 3), 1);
  return with_residual_sum(c, ops::rms_norm(sum, 1, c.value(2), fused_norm_epsilon(c)), sum);
}

Results lower_embed_layer_norm(OnnxCall& c) {
  enum Input : uint8_t { ids, segment_ids, words, positions, segments, weight, bias, mask, position_ids };
  const ir::Shape tokens = c.value(ids).shape();
  require(tokens.size() == 2, "its input_ids must have 2 axes, not {}", tokens.size());
  const auto looked_up = [&](Input table, Input indices) {
    return ops::widen(ops::slices_at(c.value(table), 0, c.broadcaster().fit(c.value(indices), tokens)));
  };
  Value sum = looked_up(words, ids) + (c.has(position_ids)
                                           ? looked_up(positions, position_ids)
                                           : ops::widen(ops::slice(c.value(positions), 0, 0, tokens[1])));
  if (c.has(segment_ids)) sum = sum + looked_up(segments, segment_ids);
  const Value normal = ops::layer_norm(sum, 1, c.value(weight), c.value(bias), fused_norm_epsilon(c));

  c.ignore({"mask_index_type"});
  const Value lengths = c.has(mask)
                            ? ops::reduce(ir::ScalarOp::add,
                                          ops::convert(ops::equals(c.value(mask), 1), DType::i32), {1}, false)
                            : c.builder().fill({DType::i32, {tokens[0]}}, 0);
  const DType dtype = c.value(words).dtype();
  return std::vector{ops::convert(normal, dtype), lengths, ops::convert(sum, dtype)};
}

// GroupNorm, and SkipGroupNorm with two more inputs and the sum as an output.
Results lower_fused_group_norm(OnnxCall& c) {
  Value sum = float_input(c);
  require(sum.rank() == 4, "its input must have 4 axes, not {}", sum.rank());
  const bool is_channels_last = c.flag("channels_last", true);
  if (c.has(3)) {
    require(is_channels_last, "it is supported only with channels_last");
    const Value skip = float_input(c, 3);
    sum = plus_input(c, sum, 4) +
          c.broadcaster().fit(skip.rank() == 2 ? ops::unsqueeze(ops::unsqueeze(skip, 1), 1) : skip,
                              sum.shape());
  }
  const int64_t groups = c.integer("groups");
  require(groups > 0, "groups must be positive, not {}", groups);
  const int channels = is_channels_last ? 3 : 1;
  const Value normal = ops::group_norm(ops::move_axis(sum, channels, 1), groups, c.value(1), c.value(2),
                                       c.real("epsilon", 1e-5F))
                           .result;
  const int64_t activation = c.integer("activation");
  require(activation == 0 || activation == 1, "activation must be 0 or 1, not {}", activation);
  const Value y = ops::move_axis(activation == 1 ? ops::silu(normal) : normal, 1, channels);
  return std::vector{in_input_type(c, y), in_input_type(c, sum)};
}

constexpr Lowering microsoft_table[] = {
    {"com.microsoft.Gelu com.microsoft.BiasGelu", lower_biased<ops::gelu>},
    {"com.microsoft.FastGelu", lower_biased<ops::gelu_tanh>},
    {"com.microsoft.BiasSplitGelu", lower_biased<times_gelu_of_second_half>},
    {"com.microsoft.BiasAdd",
     [](OnnxCall& c) { return in_input_type(c, plus_input(c, plus_input(c, float_input(c), 1), 2)); }},
    {"com.microsoft.GemmFastGelu",
     [](OnnxCall& c) {
       return in_input_type(
           c, ops::gelu_tanh(plus_input(c, broadcast_matmul(c, float_input(c), float_input(c, 1)), 2)));
     }},
    {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", lower_fused_matmul},
    {"com.microsoft.FusedGemm", lower_fused_gemm},
    {"com.microsoft.FusedConv", lower_fused_conv},
    {"com.microsoft.NhwcConv", lower_channels_last_conv},
    {"com.microsoft.SkipLayerNormalization", lower_skip_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_rms_norm},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_norm},
    {"com.microsoft.GroupNorm com.microsoft.SkipGroupNorm", lower_fused_group_norm},
};

}  // namespace

std::span<const Lowering> microsoft_lowerings() { return microsoft_table; }

}  // namespace wootz::onnx
