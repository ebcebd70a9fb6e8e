#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

Value with_part(Value whole, Value part, Access access) {
  return product(part.shape()) == 0 ? whole : update(whole, part, std::move(access));
}

Value lower(Builder& builder, const Concat& concat, const Type& type, const std::vector<Value>& parts) {
  Value whole = builder.undefined(type);
  Access access{dense_strides(type.shape), 0};
  for (const Value part : parts) {
    whole = with_part(whole, part, access);
    access.offset = access.offset + part.extent(concat.axis) * access.strides[concat.axis];
  }
  return whole;
}

Value lower(Builder& builder, const Pad& pad, const Type& type, Value source) {
  Value whole = builder.undefined(type);
  const auto fill = [&](Shape shape, Access access) {
    whole =
        with_part(whole, builder.add(Fill{pad.value}, {}, {type.dtype, std::move(shape)}), std::move(access));
  };
  // Each axis in turn fills its borders, and narrows what is left to the inside.
  Shape inside = type.shape;
  Access access{dense_strides(type.shape), 0};
  for (int axis = 0; axis < source.rank(); ++axis) {
    const Size stride = access.strides[axis];
    const Size to_far_border = (pad.before[axis] + source.extent(axis)) * stride;
    Shape border = inside;
    border[axis] = pad.before[axis];
    if (pad.before[axis] == pad.after[axis]) {  // One kernel does both.
      Access both = access;
      border.insert(border.begin() + axis, 2);
      both.strides.insert(both.strides.begin() + axis, to_far_border);
      fill(border, both);
    } else {
      fill(border, access);
      border[axis] = pad.after[axis];
      fill(border, {access.strides, access.offset + to_far_border});
    }
    inside[axis] = source.extent(axis);
    access.offset = access.offset + pad.before[axis] * stride;
  }
  return with_part(whole, source, access);
}

std::optional<Value> lower_node(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (const auto* concat = node.as<Concat>()) return lower(builder, *concat, node.type, operands);
  if (const auto* pad = node.as<Pad>()) return lower(builder, *pad, node.type, operands[0]);
  return std::nullopt;
}

}  // namespace

std::optional<Graph> lower_concat(const Graph& graph) { return rewrite(graph, lower_node); }

}  // namespace wootz::passes
