#include "compiler/ops/activation.hpp"
#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/scalar.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;

template <Value (*function)(Value)>
Results unary(AtenCall& c) {
  return function(c.value_as("self", c.dtype()));
}

template <Value (*function)(Value, int)>
Results along_axis(AtenCall& c) {
  c.ignore({"half_to_float"});  // The recorded dtype says it.
  const Value x = c.value_as("self", c.dtype());
  const int axis = c.axis("dim", x.rank());
  return x.rank() > 0 ? function(x, axis) : ops::reshape(function(ops::unsqueeze(x, 0), 0), {});
}

Results gelu(AtenCall& c) {
  const std::string approximate = c.text("approximate", "none");
  require(approximate == "none" || approximate == "tanh", "approximate='{}' is not supported",
          escaped(approximate));
  return approximate == "tanh" ? ops::gelu_tanh(c.value("self")) : ops::gelu(c.value("self"));
}

// In the range of the dtype that the activation computes in.
double parameter(AtenCall& c, AtenCall::Name name, double fallback) {
  return real_within(c, name, ops::wide_dtype(c.dtype()), fallback);
}

Results leaky_relu(AtenCall& c) {
  const Value x = c.value("self");
  return ops::leaky_relu(x, ops::like(ops::widen(x), parameter(c, "negative_slope", 0.01)));
}

Results threshold(AtenCall& c) {
  const Value x = c.value("self");
  return ops::threshold(x, scalar(c, "threshold", ops::wide_dtype(x.dtype())), scalar(c, "value", x.dtype()));
}

// PyTorch rounds `lambd` to the dtype of `self`.
template <bool soft>
Results shrink(AtenCall& c) {
  const Value x = c.value("self");
  const double limit = real_within(c, "lambd", x.dtype(), 0.5);
  require(!soft || limit >= 0, "`lambd` must not be negative");
  return soft ? ops::soft_shrink(x, limit) : ops::hard_shrink(x, limit);
}

Results rrelu(AtenCall& c) {
  c.ignore({"noise"});
  require(!c.flag("training"), "training=True is not supported; call model.eval() before exporting");
  const Value x = c.value("self");
  return ops::leaky_relu(x, like(widen(x), (c.real("lower", 1.0 / 8) + c.real("upper", 1.0 / 3)) / 2));
}

Results hardtanh(AtenCall& c) {
  const Value x = c.value("self");
  const Value low = c.has("min_val") ? bound(c, "min_val", x.dtype(), Bound::lower)
                                     : like(x, x.dtype() == DType::u8 ? 0 : -1);
  return minimum(maximum(x, low),
                 c.has("max_val") ? bound(c, "max_val", x.dtype(), Bound::upper) : like(x, 1));
}

Results glu(AtenCall& c) {
  const Value x = c.value("self");
  return ops::glu(x, c.axis("dim", x.rank(), -1));
}

constexpr Lowering activation_table[] = {
    {"relu", unary<ops::relu>},
    {"sigmoid special_expit", unary<ops::sigmoid>},
    {"silu", unary<ops::silu>},
    {"mish", unary<ops::mish>},
    {"log_sigmoid log_sigmoid_forward", unary<ops::log_sigmoid>},
    {"hardsigmoid", unary<ops::hard_sigmoid>},
    {"hardswish", unary<ops::hard_swish>},
    {"gelu", gelu},
    {"relu6", [](AtenCall& c) { return ops::clamp(c.value("self"), 0, 6); }},
    {"hardtanh", hardtanh},
    {"hardshrink", shrink<false>},
    {"softshrink", shrink<true>},
    {"rrelu rrelu_with_noise", rrelu},
    {"leaky_relu", leaky_relu},
    {"prelu", [](AtenCall& c) { return ops::prelu(c.value("self"), c.value("weight")); }},
    {"_prelu_kernel", [](AtenCall& c) { return ops::leaky_relu(c.value("self"), c.value("weight")); }},
    {"elu",
     [](AtenCall& c) {
       return ops::elu(c.value("self"), parameter(c, "alpha", 1), parameter(c, "scale", 1),
                       parameter(c, "input_scale", 1));
     }},
    {"selu", unary<ops::selu>},
    {"celu", [](AtenCall& c) { return ops::celu(c.value("self"), parameter(c, "alpha", 1)); }},
    {"softplus",
     [](AtenCall& c) {
       return ops::softplus(c.value("self"), parameter(c, "beta", 1), parameter(c, "threshold", 20));
     }},
    {"threshold", threshold},
    {"glu", glu},
    {"softmax _softmax special_softmax", along_axis<ops::softmax>},
    {"_safe_softmax", along_axis<ops::safe_softmax>},
    {"log_softmax _log_softmax special_log_softmax", along_axis<ops::log_softmax>},
};

}  // namespace

std::span<const Lowering> activation_lowerings() { return activation_table; }

}  // namespace wootz::pt2
