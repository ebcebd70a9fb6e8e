#pragma once

#include "compiler/ops/shape.hpp"
#include "frontends/onnx/lowering.hpp"

// What the operators that move elements share. They keep a tensor's element type, native or not.

namespace wootz::onnx {

inline ops::Value moved_input(OnnxCall& c) { return c.tensor(0).value; }
inline Tensor moved_result(OnnxCall& c, ops::Value x) { return {x, c.tensor(0).type}; }

// An input that must have the element type of another.
inline ops::Value input_typed_as(OnnxCall& c, int input, int other = 0) {
  require(c.tensor(input).type == c.tensor(other).type,
          "its inputs {} and {} must have one type, but have {} and {}", other, input, c.tensor(other).type,
          c.tensor(input).type);
  return is_native(c.tensor(input).type) ? c.value(input) : c.tensor(input).value;
}

// With rank 0. Exporters also write a scalar as a vector of one element.
inline ops::Value only_element_of(ops::Value x) {
  require(ir::equal(ir::product(x.shape()), 1) != 0, "it needs one element where it has {}", x.type());
  return ops::reshape(x, {});
}

// Later opsets made the attribute `axes` an input. Nothing if the node has neither.
inline std::optional<std::vector<int>> listed_axes(OnnxCall& c, int input, int rank) {
  if (c.has("axes")) return OnnxCall::to_axes(c.integers("axes"), rank);
  if (!c.has(input)) return std::nullopt;
  if (ir::product(c.value(input).shape()) == 0) return std::vector<int>();
  return OnnxCall::to_axes(c.integers(input), rank);
}

// The same for a list of sizes.
inline ir::Sizes listed_sizes(OnnxCall& c, OnnxCall::Name name, int input) {
  if (!c.has(name)) return c.sizes(input);
  const std::vector<int64_t> numbers = c.integers(name);
  return {numbers.begin(), numbers.end()};
}

// The axes before `axis` as rows, and the rest as columns.
inline ops::Value as_matrix_at(ops::Value x, int axis) {
  const auto middle = x.shape().begin() + axis;
  return ops::reshape(x, {ir::product({x.shape().begin(), middle}), ir::product({middle, x.shape().end()})});
}

}  // namespace wootz::onnx
