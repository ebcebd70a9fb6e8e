#pragma once

#include "frontends/onnx/tensor.hpp"

// Sequences that are held in one tensor.

namespace wootz::onnx {

ir::Size length_of(const Stack& stack);
// With 0 for a ragged axis.
ir::Shape element_shape(const Stack& stack);

// The same elements, held in another way. Calls check that they differ in no other axis than `axis`.
Stack ragged_along(const Stack& stack, int axis);
Stack regular(const Stack& stack);
// Of elements that have `shape`, but for their ragged axis.
Stack stack_of(ops::Builder& builder, const Sequence& elements, ElementType type, ir::Shape shape,
               std::optional<int> ragged_axis);

// A negative position counts from the end. Calls check it.
Tensor element_at(const Stack& stack, ir::Size position);
Tensor element_at(const Stack& stack, ops::Value position);
Stack appended(const Stack& stack, const Tensor& element);

}  // namespace wootz::onnx
