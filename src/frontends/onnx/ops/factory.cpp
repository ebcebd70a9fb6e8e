#include <algorithm>

#include "compiler/ir/interpreter.hpp"
#include "compiler/ops/arithmetic.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"
#include "frontends/onnx/source.hpp"

// Tensors made from attributes and sizes.

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

template <class Element, class Number>
Array array_of_numbers(DType dtype, const std::vector<Number>& numbers) {
  Array array = Array::allocate(dtype, {std::ssize(numbers)});
  std::ranges::copy(numbers, array.mutable_elements<Element>().begin());
  return array;
}

Results lower_constant(OnnxCall& c) {
  const auto named = [&](Array array) {
    return literal(c.builder(), std::string(node_name(c.node())), std::move(array));
  };
  if (c.has("value_int")) return c.builder().fill_integer({DType::i64}, c.integer("value_int"));
  if (c.has("value_float")) return c.builder().fill({DType::f32}, c.real("value_float"));
  if (c.has("value_ints")) return named(array_of_numbers<int64_t>(DType::i64, c.integers("value_ints")));
  if (c.has("value_floats")) return named(array_of_numbers<float>(DType::f32, c.reals("value_floats")));
  require(!c.has("value_string") && !c.has("value_strings"), "tensors of string are not supported");
  const TensorProto& tensor = c.tensor(c.has("sparse_value") ? "sparse_value" : "value");
  return Tensor(named(to_array(tensor)), tensor.type);
}

Results lower_constant_of_shape(OnnxCall& c) {
  const ir::Shape shape = c.extents(0);
  if (!c.has("value")) return c.builder().fill({DType::f32, shape}, 0);
  const Array value = to_array(c.tensor("value"));
  require(value.element_count() == 1, "its value must have one element, not {}", value.element_count());
  return Tensor(c.builder().add(ir::Fill{ir::first_element(value)}, {}, {value.dtype, shape}),
                c.tensor("value").type);
}

// The count is tensor arithmetic, so it becomes a formula where it can, and is measured where not.
Results lower_range(OnnxCall& c) {
  c.ignore({"stash_type"});  // Floats are computed in float64, which is at least what it asks for.
  const DType dtype = is_float(c.value(0).dtype()) ? DType::f64 : DType::i64;
  const auto number = [&](int input) { return convert(only_element_of(input_typed_as(c, input)), dtype); };
  require(fill_value(c.value(2)) != 0, "it needs a step that is not 0");
  const Value start = number(0);
  const Value step = number(2);
  const Value span = relu((number(1) - start) * ops::sign(step));
  const Value stride = abs(step);
  const Value steps =
      is_float(dtype) ? ops::rounded<ir::ScalarOp::ceil>(span / stride) : (span + stride - 1) / stride;
  const Size count = c.known().sizes(convert(steps, DType::i64), {0, INT32_MAX})[0];
  require(count.range().max >= 0, "its numbers must be finite");

  Value x = convert(c.builder().iota({count}), dtype);
  if (fill_value(c.value(2)) != 1) x = x * step;
  if (fill_value(c.value(0)) != 0) x = x + start;
  return in_input_type(c, x);
}

Results lower_eye_like(OnnxCall& c) {
  const Value x = c.tensor(0).value;
  require(x.rank() == 2, "it needs a matrix, not {}", x.type());
  const ElementType type = c.element_type("dtype", c.tensor(0).type);
  ops::Builder& builder = c.builder();
  const Value offsets = iota_along(builder, x.extent(1), 1, 2) - iota_along(builder, x.extent(0), 0, 2);
  const Value on_diagonal = equals(offsets, builder.fill_integer({DType::i64}, c.integer("k", 0)));
  return Tensor(convert(on_diagonal, storage_dtype(type)), type);
}

// An index out of range is no error: nothing is on for it.
Results lower_one_hot(OnnxCall& c) {
  Value indices = convert(c.value(0), DType::i64);
  const int axis = c.axis("axis", indices.rank() + 1, -1);
  const Size depth = c.known().sizes(convert(only_element_of(c.value(1)), DType::i64), {0, INT32_MAX})[0];
  c.builder().guard(ir::less_equal(0, depth), "a depth that is not negative");
  if (c.opset() >= 11) indices = select(indices < 0, indices + c.builder().fill_size({}, depth), indices);
  const Value is_on =
      equals(unsqueeze(indices, axis), iota_along(c.builder(), depth, axis, indices.rank() + 1));
  const Value values = assume_shape(c.tensor(2).value, {2}, "the shape of its values and [2]");
  return Tensor(select(is_on, pick(values, 0, 1), pick(values, 0, 0)), c.tensor(2).type);
}

constexpr Lowering factory_table[] = {
    {"Constant", lower_constant}, {"ConstantOfShape", lower_constant_of_shape},
    {"Range", lower_range},       {"EyeLike", lower_eye_like},
    {"OneHot", lower_one_hot},
};

}  // namespace

std::span<const Lowering> factory_lowerings() { return factory_table; }

}  // namespace wootz::onnx
