#include "compiler/ir/kernel_shape.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz::ir {
namespace {

// Keeps generated functions from growing with the model.
constexpr size_t most_members = 96;

bool admit_accesses(LoopNest& nest, const Graph& graph, const Node& node) {
  const Shape& shape = iteration_shape(graph, node);
  bool fits = nest.cut(product(shape));
  if (const auto* gather = node.as<Gather>()) fits = fits && nest.admit(shape, gather->access.strides);
  if (const auto* update = node.as<Update>()) fits = fits && nest.admit(shape, update->access.strides);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Node& operand = graph[node.operands[i]];
    if (takes_elementwise(node, i)) fits = fits && nest.admit(operand.type.shape, access_of(operand).strides);
  }
  return fits;
}

Size all_but_last_axis(const Shape& shape) { return product({shape.begin(), shape.end() - 1}); }

// As when one token's row goes into a cache.
bool replaces_one_slice(const Graph& graph, const Node& node) {
  const Update& update = *node.as<Update>();
  const Shape& shape = iteration_shape(graph, node);
  const auto is_uniform = [&](NodeId index) {
    return std::ranges::all_of(coalesce(shape, access_of(graph[index]).strides),
                               [](const StridedAxis& axis) { return axis.stride == 0; });
  };
  return !update.accumulates && std::all_of(node.operands.begin() + 2, node.operands.end(), is_uniform) &&
         is_one_to_one(coalesce(shape, update.access.strides));
}

}  // namespace

bool is_literal(const Node& node) { return node.is<Fill>() || node.is<FillSize>() || node.is<Iota>(); }

bool checks_divisor(const Node& node) {
  return (node.is(ScalarOp::div) || node.is(ScalarOp::fmod)) && !is_float(node.type.dtype);
}

bool needs_code(const Node& node) { return !node.operands.empty() && !node.is<View>(); }

bool takes_elementwise(const Node& node, size_t operand) {
  if (node.is<Gather>() || node.is<Update>()) return operand > 0;
  return node.is<Pointwise>() || node.is<Reduce>() || node.is<Scan>() || node.is<Measure>();
}

const Shape& iteration_shape(const Graph& graph, const Node& node) {
  if (node.is<Update>()) return graph[node.operands[1]].type.shape;
  return node.is<Reduce>() ? graph[node.operands[0]].type.shape : node.type.shape;
}

std::optional<std::string_view> KernelShape::add(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (++members_ > most_members) return "the kernel is large enough";
  if ((node.is<Attention>() || node.is<CachedAttention>()) && members_ > 1)
    return "attention takes no epilogue";
  if ((node.is<Sort>() || node.is<Loop>()) && members_ > 1) return "it takes no epilogue";
  const Size elements_before = product(nest_.extents());
  if (!admit_accesses(nest_, graph, node)) return "its strides do not line up with the kernel's loops";

  if (const auto* update = node.as<Update>()) {
    serial_ = !update->indexed.empty();
    if (serial_ && replaces_one_slice(graph, node)) slice_ = product(iteration_shape(graph, node));
  }
  Size rows = product(node.is<Update>() ? iteration_shape(graph, node) : node.type.shape);
  Size elements = product(iteration_shape(graph, node));
  if (node.is<Scan>()) rows = all_but_last_axis(node.type.shape);
  if (rows == elements && members_ > 1)
    elements = elements_before;  // Fewer than the kernel's are one for each row.
  if (rows != elements) {
    // Until a kernel has rows, what it holds can turn out to be either their elements or their results.
    const bool fits = rows_ ? rows == *rows_ && elements == elements_before
                            : members_ == 1 || elements == elements_before || rows == elements_before;
    if (!fits) return "the kernel reduces other rows";
    if (!nest_.cut(rows)) return "its rows do not line up with the kernel's loops";
    rows_ = rows;
  }
  if (is_contraction(node.op)) {
    if (contraction_ != no_node) return "the kernel already has a contraction";
    contraction_ = id;
  }

  const bool rows_may_scatter = slice_ && slice_ != rows_;
  if (serial_ && ((rows_ && !rows_may_scatter) || contraction_ != no_node))
    return "a scatter writes in order";
  if (contraction_ != no_node) {
    if (rows_) return "a contraction's tiles do not hold whole rows";
    const Size matrix_rows = all_but_last_axis(graph[contraction_].type.shape);
    if (!nest_.cut(matrix_rows) || nest_.axes_outside(matrix_rows) + 1 < nest_.extents().size()) {
      return "it splits the contraction's columns";
    }
  }
  return std::nullopt;
}

std::vector<Kernel> kernels_of(const Graph& graph) {
  std::vector<bool> read_from_memory(graph.size());
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    if (!needs_code(node)) continue;
    for (const NodeId operand : node.operands) {
      const NodeId source = source_of(graph, operand);
      if (graph[source].kernel != node.kernel) read_from_memory[source] = true;
    }
  }
  for (const Output& output : graph.outputs) read_from_memory[source_of(graph, output.value)] = true;

  std::vector<Kernel> by_last_node(graph.size());
  std::vector<Kernel> kernels;
  for (const NodeId id : graph.forwards()) {
    if (!needs_code(graph[id])) continue;
    invariant(graph[id].kernel != no_node && graph[id].kernel >= id, "fusion has given every node a kernel");
    Kernel& kernel = by_last_node[graph[id].kernel];
    kernel.members.push_back(id);
    if (read_from_memory[id] || graph[id].kernel == id) kernel.results.push_back(id);
    if (graph[id].kernel != id) continue;
    // Users first, as fusion added them.
    for (auto member = kernel.members.rbegin(); member != kernel.members.rend(); ++member) {
      invariant(!kernel.shape.add(graph, *member), "a kernel's nodes fit its loops");
    }
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace wootz::ir
