#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

Value with_part(Value whole, Value part, Access access) {
  return product(part.shape()) == 0 ? whole : update(whole, part, std::move(access));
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

class ConcatLowerer {
 public:
  explicit ConcatLowerer(const Graph& graph) : graph_(graph), rewriter_(graph), readers_(graph.size()) {
    for (const NodeId id : graph.forwards()) {
      for (const NodeId operand : graph[id].operands) ++readers_[operand];
    }
    for (const Output& output : graph.outputs) ++readers_[output.value];
    for (const Write& write : graph.writes) ++readers_[write.value];
  }

  std::optional<Graph> run() && {
    rewriter_.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
      Builder& builder = rewriter_.builder();
      if (const auto* pad = node.as<Pad>())
        return lower(builder, *pad, node.type, rewriter_[node.operands[0]]);
      if (!node.is<Concat>()) return std::nullopt;
      return with_parts(builder.undefined(node.type), id, {dense_strides(node.type.shape), 0}, deepest);
    });
    return std::move(rewriter_).finish();
  }

 private:
  static constexpr int deepest = 3;

  // A part that is a concatenation for this one alone has its own parts put straight into place.
  Value with_parts(Value whole, NodeId concat, Access access, int depth) {
    const int axis = graph_[concat].as<Concat>()->axis;
    for (const NodeId part : graph_[concat].operands) {
      const bool is_nested = depth > 0 && graph_[part].is<Concat>() && readers_[part] == 1;
      whole =
          is_nested ? with_parts(whole, part, access, depth - 1) : with_part(whole, rewriter_[part], access);
      access.offset = access.offset + graph_[part].type.shape[axis] * access.strides[axis];
    }
    return whole;
  }

  const Graph& graph_;
  Rewriter rewriter_;
  std::vector<int> readers_;
};

}  // namespace

std::optional<Graph> lower_concat(const Graph& graph) { return ConcatLowerer(graph).run(); }

}  // namespace wootz::passes
