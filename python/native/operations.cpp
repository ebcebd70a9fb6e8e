// The functions of ops.hpp. They share a few shapes of lambda, since each one costs compile time.

#include "bindings.hpp"
#include "traced_call.hpp"

namespace wootz::python {
namespace {

using namespace nb::literals;
using Object = nb::handle;

void define_elementwise(nb::module_& module) {
  constexpr std::pair<const char*, Tensor (*)(const Tensor&, SourceLine)> unary[] = {
      {"abs", abs},
      {"sqrt", sqrt},
      {"rsqrt", rsqrt},
      {"exp", exp},
      {"expm1", expm1},
      {"log", log},
      {"log1p", log1p},
      {"erf", erf},
      {"tanh", tanh},
      {"sin", sin},
      {"cos", cos},
      {"floor", floor},
      {"ceil", ceil},
      {"round", round},
      {"trunc", trunc},
      {"relu", relu},
      {"sigmoid", sigmoid},
      {"silu", silu},
      {"gelu", gelu},
      {"gelu_tanh", gelu_tanh},
      {"elu", elu},
      {"softplus", softplus},
      {"mish", mish},
      {"log_sigmoid", log_sigmoid},
      {"hard_sigmoid", hard_sigmoid},
      {"hard_swish", hard_swish}};
  for (const auto& [name, function] : unary) {
    module.def(name, [function = function](Object x) {
      Operation op;
      return op.result(function(op.tensor(x), op.line));
    });
  }

  constexpr std::pair<const char*, Tensor (*)(const Operand&, const Operand&)> binary[] = {
      {"floor_divide", floor_divide},
      {"fmod", fmod},
      {"pow", pow},
      {"minimum", minimum},
      {"maximum", maximum}};
  for (const auto& [name, function] : binary) {
    module.def(name, [function = function](Object a, Object b) {
      Operation op;
      return op.result(function(op.operand(a), op.operand(b)));
    });
  }

  const auto ternary = [](Tensor (*function)(const Tensor&, const Operand&, const Operand&)) {
    return [function](Object x, Object a, Object b) {
      Operation op;
      return op.result(function(op.tensor(x), op.operand(a), op.operand(b)));
    };
  };
  module.def("clamp", ternary(clamp), "x"_a, "low"_a, "high"_a);
  module.def("where", ternary(where), "condition"_a, "a"_a, "b"_a);

  const auto leaky = [](Object x, double slope) {
    Operation op;
    return op.result(leaky_relu(op.tensor(x), slope, op.line));
  };
  module.def("leaky_relu", leaky, "x"_a, "slope"_a = 0.01);
}

std::vector<int64_t> axes_from(const Operation& op, Object axis) {
  return axis.is_none() ? std::vector<int64_t>() : op.integers(axis);
}

void define_reductions(nb::module_& module, nb::class_<Tensor>& tensor) {
  const auto function_and_method = [&](const char* name, const auto& function, const auto&... arguments) {
    module.def(name, function, "x"_a, arguments...);
    tensor.def(name, function, arguments...);
  };

  constexpr std::pair<const char*, Tensor (*)(const Tensor&, Dims, bool, SourceLine)> over_axes[] = {
      {"sum", sum},   {"prod", prod}, {"mean", mean}, {"amax", amax},
      {"amin", amin}, {"any", any},   {"all", all}};
  for (const auto& [name, function] : over_axes) {
    const auto reduce = [function = function](Object x, Object axis, bool keeps) {
      Operation op;
      return op.result(function(op.tensor(x), axes_from(op, axis), keeps, op.line));
    };
    function_and_method(name, reduce, "axis"_a = nb::none(), "keepdims"_a = false);
  }

  const auto spread = [](Object x, Object axis, bool keeps, int64_t correction) {
    Operation op;
    return op.result(variance(op.tensor(x), axes_from(op, axis), keeps, correction, op.line));
  };
  function_and_method("variance", spread, "axis"_a = nb::none(), "keepdims"_a = false, "correction"_a = 1);

  // These have no default axis, since that of C++ is not what NumPy's users would expect.
  for (const auto& [name, function] : {std::pair{"argmax", &argmax}, {"argmin", &argmin}}) {
    const auto position = [function = function](Object x, Object axis, bool keeps) {
      Operation op;
      return op.result(function(op.tensor(x), op.integer(axis), keeps, op.line));
    };
    function_and_method(name, position, "axis"_a, "keepdims"_a = false);
  }
  const auto along = [](Tensor (*function)(const Tensor&, int64_t, SourceLine)) {
    return [function](Object x, Object axis) {
      Operation op;
      return op.result(function(op.tensor(x), op.integer(axis), op.line));
    };
  };
  function_and_method("cumsum", along(cumsum), "axis"_a);
  function_and_method("cumprod", along(cumprod), "axis"_a);
  module.def("softmax", along(softmax), "x"_a, "axis"_a = -1);
  module.def("log_softmax", along(log_softmax), "x"_a, "axis"_a = -1);
}

std::array<int64_t, 2> pair_from(const Operation& op, Object object) {
  const std::vector<int64_t> values = op.integers(object);
  if (values.empty() || values.size() > 2)
    trace::fail_at(op.line, "an int or a pair of them is needed, not {}", trace::dims_text(values));
  return {values.front(), values.back()};
}

void define_layers(nb::module_& module) {
  const auto weight = "weight"_a = nb::none();
  const auto bias = "bias"_a = nb::none();
  module.def(
      "layer_norm",
      [](Object x, Object weight, Object bias, double epsilon) {
        Operation op;
        return op.result(layer_norm(op.tensor(x), op.optional(weight), op.optional(bias), epsilon, op.line));
      },
      "x"_a, weight, bias, "epsilon"_a = 1e-5);
  module.def(
      "rms_norm",
      [](Object x, Object weight, double epsilon) {
        Operation op;
        return op.result(rms_norm(op.tensor(x), op.optional(weight), epsilon, op.line));
      },
      "x"_a, weight, "epsilon"_a = 1e-6);
  module.def(
      "batch_norm",
      [](Object x, Object mean, Object variance, Object weight, Object bias, double epsilon) {
        Operation op;
        return op.result(batch_norm(op.tensor(x), op.tensor(mean), op.tensor(variance), op.optional(weight),
                                    op.optional(bias), epsilon, op.line));
      },
      "x"_a, "mean"_a, "variance"_a, weight, bias, "epsilon"_a = 1e-5);

  module.def("matmul", [](Object a, Object b) {
    Operation op;
    return op.result(matmul(op.tensor(a), op.tensor(b), op.line));
  });
  module.def(
      "linear",
      [](Object x, Object weight, Object bias) {
        Operation op;
        return op.result(linear(op.tensor(x), op.tensor(weight), op.optional(bias), op.line));
      },
      "x"_a, "weight"_a, bias);
  module.def(
      "conv2d",
      [](Object x, Object weight, Object bias, Object stride, Object padding, Object dilation,
         int64_t groups) {
        Operation op;
        const ConvOptions options = {pair_from(op, stride), pair_from(op, padding), pair_from(op, dilation),
                                     groups};
        return op.result(conv2d(op.tensor(x), op.tensor(weight), op.optional(bias), options, op.line));
      },
      "x"_a, "weight"_a, bias, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1);
  for (const auto& [name, function] : {std::pair{"max_pool2d", &max_pool2d}, {"avg_pool2d", &avg_pool2d}}) {
    module.def(
        name,
        [function = function](Object x, Object window, Object stride, Object padding) {
          Operation op;
          PoolOptions options = {.window = pair_from(op, window), .padding = pair_from(op, padding)};
          if (!stride.is_none()) options.stride = pair_from(op, stride);
          return op.result(function(op.tensor(x), options, op.line));
        },
        "x"_a, "window"_a = 2, "stride"_a = nb::none(), "padding"_a = 0);
  }
  module.def(
      "attention",
      [](Object q, Object k, Object v, Object mask, bool causal, Object scale) {
        Operation op;
        AttentionOptions options = {op.optional(mask), causal};
        if (!scale.is_none()) options.scale = static_cast<double>(nb::float_(scale));
        return op.result(attention(op.tensor(q), op.tensor(k), op.tensor(v), options, op.line));
      },
      "q"_a, "k"_a, "v"_a, "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none());
}

void define_making(nb::module_& module) {
  module.def(
      "full",
      [](Object shape, Object value, Object dtype) {
        Operation op;
        return op.result(Tensor::full(op.integers(shape), op.operand(value), op.dtype(dtype)));
      },
      "shape"_a, "value"_a, "dtype"_a = "float32");
  module.def(
      "zeros",
      [](Object shape, Object dtype) {
        Operation op;
        return op.result(Tensor::zeros(op.integers(shape), op.dtype(dtype), op.line));
      },
      "shape"_a, "dtype"_a = "float32");
  module.def("arange", [](Object count) {
    Operation op;
    return op.result(Tensor::arange(op.integer(count), op.line));
  });
  for (const auto& [name, function] : {std::pair{"concat", &concat}, {"stack", &stack}}) {
    module.def(
        name,
        [function = function](Object parts, Object axis) {
          Operation op;
          return op.result(function(op.tensors(parts), op.integer(axis), op.line));
        },
        "parts"_a, "axis"_a = 0);
  }
  module.def(
      "pad",
      [](Object x, Object before, Object after, double value) {
        Operation op;
        return op.result(pad(op.tensor(x), op.integers(before), op.integers(after), value, op.line));
      },
      "x"_a, "before"_a, "after"_a, "value"_a = 0.0);
}

// One tensor, or a tuple or list of them.
std::vector<Tensor> indices_from(Operation& op, Object indices) {
  if (PyTuple_Check(indices.ptr()) || PyList_Check(indices.ptr())) return op.tensors(indices);
  return {op.tensor(indices)};
}

void define_lookups(nb::module_& module) {
  module.def(
      "take",
      [](Object x, Object indices, Object axis) {
        Operation op;
        return op.result(take(op.tensor(x), indices_from(op, indices), op.integer(axis), op.line));
      },
      "x"_a, "indices"_a, "axis"_a = 0);
  module.def(
      "gather",
      [](Object x, Object axis, Object indices) {
        Operation op;
        return op.result(gather(op.tensor(x), op.integer(axis), op.tensor(indices), op.line));
      },
      "x"_a, "axis"_a, "indices"_a);
  for (const auto& [name, function] : {std::pair{"put", &put}, {"put_add", &put_add}}) {
    module.def(
        name,
        [function = function](Object x, Object indices, Object values, Object axis) {
          Operation op;
          function(op.tensor(x), indices_from(op, indices), op.operand(values), op.integer(axis));
          op.finish();
        },
        "x"_a, "indices"_a, "values"_a, "axis"_a = 0);
  }
  for (const auto& [name, function] : {std::pair{"scatter", &scatter}, {"scatter_add", &scatter_add}}) {
    module.def(
        name,
        [function = function](Object x, Object axis, Object indices, Object values) {
          Operation op;
          function(op.tensor(x), op.integer(axis), op.tensor(indices), op.operand(values));
          op.finish();
        },
        "x"_a, "axis"_a, "indices"_a, "values"_a);
  }
}

}  // namespace

void define_operations(nb::module_& module, nb::class_<Tensor>& tensor) {
  define_elementwise(module);
  define_reductions(module, tensor);
  define_layers(module);
  define_making(module);
  define_lookups(module);
}

}  // namespace wootz::python
