#include "base/error.hpp"
#include "ir/activation_ops.hpp"
#include "ir/formula.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"

namespace wootz::pt2 {
namespace {

using ir::Value;

template <Value (*function)(Value)>
Results unary(Call& c) {
  return function(c.value_as("self", c.dtype()));
}

template <Value (*function)(Value, int)>
Results along_axis(Call& c) {
  c.ignore({"half_to_float"});  // The recorded dtype says it.
  const Value x = c.value_as("self", c.dtype());
  const int axis = c.axis("dim", x.rank());
  return x.rank() > 0 ? function(x, axis) : ir::reshape(function(ir::unsqueeze(x, 0), 0), {});
}

Results gelu(Call& c) {
  const std::string approximate = c.text("approximate", "none");
  require(approximate == "none" || approximate == "tanh", "approximate='{}' is not supported",
          escaped(approximate));
  return approximate == "tanh" ? ir::gelu_tanh(c.value("self")) : ir::gelu(c.value("self"));
}

Results leaky_relu(Call& c) {
  const Value x = c.value("self");
  return ir::leaky_relu(x, ir::like(ir::widen(x), c.real("negative_slope", 0.01)));
}

Results prelu(Call& c) {
  const Value x = c.value("self");
  ir::Shape per_channel(x.rank(), 1);
  if (x.rank() > 1) per_channel[1] = ir::product(c.tensor("weight").shape());
  return ir::leaky_relu(x, ir::reshape(c.value("weight"), per_channel));
}

Results celu(Call& c) {
  const double alpha = c.real("alpha", 1);
  return ir::elu(c.value("self"), alpha, 1, 1 / alpha);
}

Results threshold(Call& c) {
  const Value x = c.value("self");
  const Value wide = ir::widen(x);
  const Value cut = wide <= c.value_as("threshold", wide.dtype());
  return ir::select(cut, c.value_as("value", x.dtype()), x);
}

// PyTorch rounds `lambd` to the dtype of `self`.
template <bool soft>
Results shrink(Call& c) {
  const Value x = c.value("self");
  const Value bound = like(x, c.real("lambd", 0.5));
  return select(abs(x) <= bound, 0, soft ? select(x < 0, x + bound, x - bound) : x);
}

Results rrelu(Call& c) {
  c.ignore({"noise"});
  require(!c.flag("training"), "training=True is not supported; call model.eval() before exporting");
  const Value x = c.value("self");
  return ir::leaky_relu(x, like(widen(x), (c.real("lower", 1.0 / 8) + c.real("upper", 1.0 / 3)) / 2));
}

// An integer bound stays an integer, which a double may not hold.
Results hardtanh(Call& c) {
  const Value x = c.value("self");
  const Value low = c.has("min_val") ? c.value_as("min_val", x.dtype()) : like(x, -1);
  return minimum(maximum(x, low), c.has("max_val") ? c.value_as("max_val", x.dtype()) : like(x, 1));
}

Results glu(Call& c) {
  const Value x = ir::widen(c.value("self"));
  const int axis = c.axis("dim", x.rank(), -1);
  const ir::Size half = ir::floor_divide(x.extent(axis), 2);
  c.builder().guard_equal(2 * half, x.extent(axis), "the two halves of a gate and their axis");
  return ir::convert(ir::slice(x, axis, 0, half) * ir::sigmoid(ir::slice(x, axis, half, half)), c.dtype());
}

Results dropout(Call& c) {
  const bool drops = c.real("p") != 0;
  require(!(c.flag("train", true) && drops),
          "train=True is not supported; call model.eval() before exporting");
  return c.tensor(c.has("self") ? "self" : "input");
}

// With the mask of what it kept.
Results native_dropout(Call& c) {
  dropout(c);
  const Value x = c.value("input");
  return std::vector{x, c.builder().fill_integer({DType::boolean, x.shape()}, 1)};
}

constexpr Lowering table[] = {
    {"relu", unary<ir::relu>},
    {"sigmoid special_expit", unary<ir::sigmoid>},
    {"silu", unary<ir::silu>},
    {"mish", unary<ir::mish>},
    {"log_sigmoid log_sigmoid_forward", unary<ir::log_sigmoid>},
    {"hardsigmoid", unary<ir::hard_sigmoid>},
    {"hardswish", unary<ir::hard_swish>},
    {"gelu", gelu},
    {"relu6", [](Call& c) { return ir::clamp(c.value("self"), 0, 6); }},
    {"hardtanh", hardtanh},
    {"hardshrink", shrink<false>},
    {"softshrink", shrink<true>},
    {"rrelu rrelu_with_noise", rrelu},
    {"leaky_relu", leaky_relu},
    {"prelu", prelu},
    {"_prelu_kernel", [](Call& c) { return ir::leaky_relu(c.value("self"), c.value("weight")); }},
    {"elu",
     [](Call& c) {
       return ir::elu(c.value("self"), c.real("alpha", 1), c.real("scale", 1), c.real("input_scale", 1));
     }},
    {"selu", [](Call& c) { return ir::elu(c.value("self"), 1.6732632423543772, 1.0507009873554805, 1); }},
    {"celu", celu},
    {"softplus",
     [](Call& c) { return ir::softplus(c.value("self"), c.real("beta", 1), c.real("threshold", 20)); }},
    {"threshold", threshold},
    {"glu", glu},
    {"softmax _softmax special_softmax", along_axis<ir::softmax>},
    {"_safe_softmax", along_axis<ir::safe_softmax>},
    {"log_softmax _log_softmax special_log_softmax", along_axis<ir::log_softmax>},
    {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout},
    {"native_dropout", native_dropout},
};

}  // namespace

std::span<const Lowering> activation_lowerings() { return table; }

}  // namespace wootz::pt2
