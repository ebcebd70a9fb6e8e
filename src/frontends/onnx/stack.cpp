#include "frontends/onnx/stack.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/assertion.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

Value evenly_spaced_starts(ops::Builder& builder, const Size& count, const Size& extent) {
  return builder.iota({count + 1}) * builder.fill_size({}, extent);
}

}  // namespace

Size length_of(const Stack& stack) {
  return stack.ragged ? max(stack.ragged->starts.extent(0) - 1, 0) : stack.rows.value.extent(0);
}

ir::Shape element_shape(const Stack& stack) {
  ir::Shape shape(stack.rows.value.shape().begin() + 1, stack.rows.value.shape().end());
  if (stack.ragged) shape.insert(shape.begin() + stack.ragged->axis, 0);
  return shape;
}

Stack ragged_along(const Stack& stack, int axis) {
  if (stack.ragged && stack.ragged->axis == axis) return stack;
  const Value rows = ops::move_axis(regular(stack).rows.value, axis + 1, 1);
  ir::Shape merged(rows.shape().begin() + 1, rows.shape().end());
  merged[0] = rows.extent(0) * rows.extent(1);
  return {Tensor(ops::reshape(rows, merged), stack.rows.type),
          Stack::Ragged{axis, evenly_spaced_starts(rows.builder(), rows.extent(0), rows.extent(1))}};
}

Stack regular(const Stack& stack) {
  if (!stack.ragged) return stack;
  const Value rows = stack.rows.value;
  const Size count = length_of(stack);
  ir::Shape shape = joined({count}, rows.shape());
  shape[1] = floor_divide(rows.extent(0), max(count, 1));
  const Value is_even =
      ops::equals(stack.ragged->starts, evenly_spaced_starts(rows.builder(), count, shape[1]));
  ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, is_even), std::nullopt,
                     "the tensors of the sequence must have one shape");
  return {Tensor(ops::move_axis(ops::reshape(rows, shape), 1, stack.ragged->axis + 1), stack.rows.type)};
}

Stack stack_of(ops::Builder& builder, const Sequence& elements, ElementType type, ir::Shape shape,
               std::optional<int> ragged_axis) {
  if (ragged_axis) shape.erase(shape.begin() + *ragged_axis);
  ops::Values parts = {builder.fill({storage_dtype(type), joined({Size(0)}, shape)}, 0)};
  ops::Values starts = {builder.fill_size({1}, 0)};
  Size end = 0;
  for (const Tensor& element : elements) {
    parts.push_back(ragged_axis ? ops::move_axis(element.value, *ragged_axis, 0)
                                : ops::unsqueeze(element.value, 0));
    end = end + parts.back().extent(0);
    if (ragged_axis) starts.push_back(builder.fill_size({1}, end));
  }
  Stack stack = {Tensor(ops::concat(parts, 0), type)};
  if (ragged_axis) stack.ragged = {*ragged_axis, ops::concat(starts, 0)};
  return stack;
}

Tensor element_at(const Stack& stack, Size position) {
  const Value rows = stack.rows.value;
  if (stack.ragged && !stack.ragged->chunk) return element_at(stack, rows.builder().fill_size({}, position));
  const Size count = length_of(stack);
  ops::guard_within(rows.builder(), position, -count, count - 1, "the position");
  position = position + count * less(position, 0);
  if (!stack.ragged) return {ops::pick(rows, 0, position), stack.rows.type};
  const Size& chunk = *stack.ragged->chunk;
  const Value piece =
      ops::slice(rows, 0, position * chunk, min(chunk, max(rows.extent(0) - position * chunk, 0)));
  return {ops::move_axis(piece, 0, stack.ragged->axis), stack.rows.type};
}

Tensor element_at(const Stack& stack, Value position) {
  const auto at_position = [&](Value x) {
    return ops::gather(x, ops::select_by_index(x, 0, {position}, true));
  };
  if (!stack.ragged) return {at_position(stack.rows.value), stack.rows.type};
  const Value start = at_position(ops::slice(stack.ragged->starts, 0, 0, length_of(stack)));
  const Value end = at_position(ops::slice(stack.ragged->starts, 0, 1, length_of(stack)));
  const Value places = start + start.builder().iota({ops::measure(end - start, {0, INT32_MAX})});
  return {ops::move_axis(ops::slices_at(stack.rows.value, 0, places), 0, stack.ragged->axis),
          stack.rows.type};
}

Stack appended(const Stack& stack, const Tensor& element) {
  const ir::Shape shape = element_shape(stack);
  require(element.type == stack.rows.type && element.value.rank() == std::ssize(shape),
          "it cannot add {} to a sequence of {} with {} axes", element.value.type(), stack.rows.type,
          shape.size());
  if (!stack.ragged && shape == element.value.shape())
    return {Tensor(ops::concat({stack.rows.value, ops::unsqueeze(element.value, 0)}, 0), element.type)};

  const auto differing = std::ranges::mismatch(shape, element.value.shape()).in1 - shape.begin();
  const int axis = stack.ragged ? stack.ragged->axis : static_cast<int>(differing);
  const Stack before = ragged_along(stack, axis);
  const Value rows = ops::concat({before.rows.value, ops::move_axis(element.value, axis, 0)}, 0);
  const Value starts = ops::concat({before.ragged->starts, rows.builder().fill_size({1}, rows.extent(0))}, 0);
  return {Tensor(rows, element.type), Stack::Ragged{axis, starts}};
}

}  // namespace wootz::onnx
