#include "compiler/ops/activation.hpp"
#include "compiler/ops/log_of_sum.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

namespace wootz::onnx {
namespace {

using ops::Value;

Value activate_gelu(OnnxCall& c) {
  const auto gelu = c.named<Value (*)(Value)>("approximate", {{"none", ops::gelu}, {"tanh", ops::gelu_tanh}});
  return gelu(float_input(c));
}

Value times_sigmoid(Value x, double alpha) { return alpha == 1 ? ops::silu(x) : x * ops::sigmoid(x * alpha); }

Value activate_swish(OnnxCall& c) { return times_sigmoid(float_input(c), c.real("alpha", 1)); }

Value activate_quick_gelu(OnnxCall& c) { return times_sigmoid(float_input(c), c.real("alpha", 1.702F)); }

Value activate_hard_sigmoid(OnnxCall& c) {
  const Value x = float_input(c);
  const double alpha = c.real("alpha", 0.2F);
  const double beta = c.real("beta", 0.5);
  return alpha == 1.0F / 6 && beta == 0.5 ? ops::hard_sigmoid(x) : ops::clamp(x * alpha + beta, 0, 1);
}

Value activate_leaky_relu(OnnxCall& c) {
  const Value x = float_input(c);
  return ops::leaky_relu(x, like(x, c.real("alpha", 0.01F)));
}

Value activate_prelu(OnnxCall& c) {
  const Value x = c.value(0);
  return ops::leaky_relu(x, c.broadcaster().stretch(input_typed_as(c, 1), x.shape()));
}

Value activate_elu(OnnxCall& c) { return ops::elu(float_input(c), c.real("alpha", 1), 1, 1); }

Value activate_selu(OnnxCall& c) {
  return ops::elu(float_input(c), c.real("alpha", 1.6732632F), c.real("gamma", 1.050701F), 1);
}

Value activate_celu(OnnxCall& c) { return ops::celu(float_input(c), c.real("alpha", 1)); }

// Past the threshold, the result rounds to `x`.
Value activate_softplus(OnnxCall& c) {
  const Value x = float_input(c);
  return ops::softplus(x, 1, x.dtype() == DType::f64 ? 40 : 20);
}

Value activate_softsign(OnnxCall& c) {
  const Value x = float_input(c);
  return x / (abs(x) + 1);
}

Value activate_thresholded_relu(OnnxCall& c) {
  const Value x = float_input(c);
  return select(x > c.real("alpha", 1), x, 0);
}

Value activate_shrink(OnnxCall& c) {
  const Value x = is_float(c.value(0).dtype()) ? float_input(c) : convert(c.value(0), DType::f64);
  const double limit = c.real("lambd", 0.5);
  const double bias = c.real("bias", 0);
  return select(x < -limit, x + bias, select(x > limit, x - bias, 0));
}

template <Value (*activate)(OnnxCall&)>
Results lower_activation(OnnxCall& c) {
  return in_input_type(c, activate(c));
}

template <Value (*activate)(OnnxCall&)>
Results lower_gated(OnnxCall& c) {
  const Value gate = activate(c);
  return in_input_type(
      c, gate * assume_shape(widen(input_typed_as(c, 1)), gate.shape(), "the shapes of its inputs"));
}

Value first_maximum_as_one(Value x, int axis) {
  if (ir::product(x.shape()) == 0) return x;
  const Value positions = iota_along(x.builder(), x.extent(axis), axis, x.rank());
  return convert(equals(positions, arg_reduce(ir::ScalarOp::max, x, axis, true)), x.dtype());
}

// Before opset 13, all the axes from `axis` on count as one.
template <Value (*function)(Value, int)>
Results lower_along_axis(OnnxCall& c) {
  const Value x = float_input(c);
  const int axis = c.axis("axis", x.rank(), c.opset() < 13 ? 1 : -1);
  if (c.opset() >= 13 || axis == x.rank() - 1) return in_input_type(c, function(x, axis));
  return in_input_type(c, reshape(function(as_matrix_at(x, axis), 1), x.shape()));
}

constexpr Lowering activation_table[] = {
    {"Relu", [](OnnxCall& c) { return ops::relu(c.value(0)); }},
    {"Sigmoid", map_floats<ops::sigmoid>},
    {"Mish", map_floats<ops::mish>},
    {"HardSwish", map_floats<ops::hard_swish>},
    {"HardSigmoid", lower_activation<activate_hard_sigmoid>},
    {"Gelu", lower_activation<activate_gelu>},
    {"Swish", lower_activation<activate_swish>},
    {"com.microsoft.QuickGelu", lower_activation<activate_quick_gelu>},
    {"LeakyRelu", lower_activation<activate_leaky_relu>},
    {"PRelu", lower_activation<activate_prelu>},
    {"Elu", lower_activation<activate_elu>},
    {"Selu", lower_activation<activate_selu>},
    {"Celu", lower_activation<activate_celu>},
    {"Softplus", lower_activation<activate_softplus>},
    {"Softsign", lower_activation<activate_softsign>},
    {"ThresholdedRelu", lower_activation<activate_thresholded_relu>},
    {"Shrink", lower_activation<activate_shrink>},
    {"GeGLU", lower_gated<activate_gelu>},
    {"SwiGLU", lower_gated<activate_swish>},
    {"Softmax", lower_along_axis<ops::softmax>},
    {"LogSoftmax", lower_along_axis<ops::precise_log_softmax>},
    {"Hardmax", lower_along_axis<first_maximum_as_one>},
};

}  // namespace

std::span<const Lowering> activation_lowerings() { return activation_table; }

}  // namespace wootz::onnx
