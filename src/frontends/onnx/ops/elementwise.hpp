#pragma once

#include "compiler/ops/math.hpp"
#include "frontends/onnx/lowering.hpp"

// How elementwise operators read their inputs. 16-bit floats are widened, and rounded once for each node.

namespace wootz::onnx {

// All the inputs, which must have one type.
inline std::vector<ops::Value> widened_inputs(OnnxCall& c) {
  std::vector<ops::Value> values = c.values();
  for (ops::Value& value : values) {
    require(value.dtype() == c.value(0).dtype(), "its inputs must have one type, but have {} and {}",
            c.value(0).dtype(), value.dtype());
    value = ops::widen(value);
  }
  return values;
}

// The same for exactly two, in one shape.
inline std::pair<ops::Value, ops::Value> widened_pair(OnnxCall& c) {
  require(c.input_count() == 2, "it takes 2 inputs, not {}", c.input_count());
  const std::vector<ops::Value> both = c.broadcaster().together(widened_inputs(c));
  return {both[0], both[1]};
}

inline ops::Value float_input(OnnxCall& c, int input = 0) {
  const ops::Value x = c.value(input);
  require(is_float(x.dtype()), "it needs floats, not {}", x.dtype());
  return ops::widen(x);
}

inline ops::Value in_input_type(OnnxCall& c, ops::Value x) { return ops::convert(x, c.value(0).dtype()); }

// What every element is, if that is written out. The importer does so for all constants of one element.
inline std::optional<double> fill_value(ops::Value x) {
  const auto* fill = x.node().as<ir::Fill>();
  if (fill == nullptr) return std::nullopt;
  return is_float(x.dtype()) ? fill->value.real : static_cast<double>(fill->value.integer);
}

template <ops::Value (*function)(ops::Value)>
Results map_floats(OnnxCall& c) {
  return in_input_type(c, function(float_input(c)));
}

template <ir::ScalarOp op>
Results unary_primitive(OnnxCall& c) {
  return ops::pointwise(op, {c.value(0)});
}

template <ir::ScalarOp op>
Results binary_primitive(OnnxCall& c) {
  const auto [a, b] = widened_pair(c);
  return in_input_type(c, ops::pointwise(op, {a, b}));
}

}  // namespace wootz::onnx
