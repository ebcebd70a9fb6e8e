#pragma once

#include "compiler/ops/builder.hpp"
#include "formats/onnx/model.hpp"

// The values of an ONNX graph, and their element types.

namespace wootz::onnx {

// Whether Wootz has a dtype that is this type.
bool is_native(ElementType type);
// The dtype in which the importer holds a type: its own, or one that has all its values, as int8 has those of
// int4. Throws Error if there is none.
DType storage_dtype(ElementType type);
ElementType element_type(DType dtype);
// In the storage dtype.
Array to_array(const TensorProto& tensor);
// A constant, or a fill if it has only one element, so that passes can see what it is.
ops::Value literal(ops::Builder& builder, std::string name, Array data);

struct Tensor {
  explicit Tensor(ops::Value value) : Tensor(value, element_type(value.dtype())) {}
  Tensor(ops::Value value, ElementType type) : value(value), type(type) {}

  ops::Value value;  // In the storage dtype.
  ElementType type;
};

// Its length is known at compile time.
using Sequence = std::vector<Tensor>;
// A sequence of any length, in one tensor. Its elements are the slices along the first axis, unless it is
// ragged.
struct Stack {
  // The elements differ in one axis. They are joined along it, and it is moved to the front.
  struct Ragged {
    int axis;
    ops::Value starts;                             // Of each element, and then the end.
    std::optional<ir::Size> chunk = std::nullopt;  // The extent of all but the last, if they have one.
  };

  Tensor rows;
  std::optional<Ragged> ragged = std::nullopt;
};
// An optional without an element. One with an element is that element.
struct Absent {};

using Entry = std::variant<Absent, Tensor, Sequence, Stack>;

}  // namespace wootz::onnx
