#include "compiler/fusion/kernel_shape.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"

namespace wootz::fusion {

using namespace ir;

namespace {

// Keeps generated functions from growing with the model.
constexpr size_t most_members = 160;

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

Size all_but_last_axis(const Shape& shape) { return product(without_last(shape)); }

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

std::optional<std::string_view> KernelShape::add(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Traits& traits = traits_of(node.op);
  if (leader_ != no_node && are_one_recurrence(node, graph[leader_])) return std::nullopt;
  if (++members_ > most_members) return "the kernel is large enough";
  if (traits.category == Category::step && members_ > 1) return "it takes no epilogue";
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
  if (traits.leads_step()) {
    if (leader_ != no_node) return "the kernel already has a contraction";
    leader_ = id;
  }

  const bool rows_may_scatter = slice_ && slice_ != rows_;
  if (serial_ && ((rows_ && !rows_may_scatter) || leader_ != no_node)) return "a scatter writes in order";
  if (leader_ != no_node) {
    if (rows_) return "a contraction's tiles do not hold whole rows";
    const Size matrix_rows = all_but_last_axis(graph[leader_].type.shape);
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

  std::unordered_map<NodeId, Kernel> unfinished;  // By last node.
  std::vector<Kernel> kernels;
  for (const NodeId id : graph.forwards()) {
    if (!needs_code(graph[id])) continue;
    invariant(graph[id].kernel != no_node && graph[id].kernel >= id, "fusion has given every node a kernel");
    Kernel& kernel = unfinished[graph[id].kernel];
    kernel.members.push_back(id);
    if (read_from_memory[id] || graph[id].kernel == id) kernel.results.push_back(id);
    if (graph[id].kernel != id) continue;
    // Users first, as fusion added them.
    for (auto member = kernel.members.rbegin(); member != kernel.members.rend(); ++member) {
      invariant(!kernel.shape.add(graph, *member), "a kernel's nodes fit its loops");
    }
    kernels.push_back(std::move(kernel));
    unfinished.erase(id);
  }
  return kernels;
}

}  // namespace wootz::fusion
