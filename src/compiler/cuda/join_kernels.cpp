#include "compiler/cuda/join_kernels.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/codegen/memory_access.hpp"
#include "compiler/cuda/kernels/blocks/geometry.hpp"
#include "compiler/cuda/schedules/block_step.hpp"
#include "compiler/passes/step_layer.hpp"

namespace wootz::codegen::cuda {

using namespace ir;
using fusion::Kernel;

namespace {

using KernelRun = std::span<const Kernel>;

// Queries, keys and values.
constexpr size_t most_products = 3;
// Every block of a product of one row repeats its prologue. This is enough for two norms and a residual.
constexpr size_t most_prologue_loads = 6;
// One warp takes each row of loops that share a launch.
constexpr int64_t longest_shared_row = 1024;

// Whether `allows(member, operand's index)` holds wherever `reader` reads a result of `writer`.
template <class Allows>
bool reads_only_as(const Graph& graph, const Kernel& reader, const Kernel& writer, const Allows& allows) {
  for (const NodeId member : reader.members) {
    const OperandIds& operands = graph[member].operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (std::ranges::count(writer.results, source_of(graph, operands[i])) > 0 && !allows(member, i))
        return false;
    }
  }
  return true;
}

bool is_whole(const Graph& graph, NodeId operand) {
  return !graph[operand].is<View>() || is_reshape(graph[operand], graph[source_of(graph, operand)]);
}

bool writes_in_place(const Graph& graph, const Kernel& kernel) {
  return overwrites_base(graph[kernel.members.back()]);
}

bool is_joinable_product(const Graph& graph, const Kernel& kernel) {
  const Node& leader = graph[kernel.main_member()];
  return leader.is<BlockMatmul>() && refusal_of_product(graph, leader).empty() &&
         !writes_in_place(graph, kernel);
}

bool is_plain_loop(const Graph& graph, const Kernel& kernel) {
  return kernel.shape.leader() == no_node && std::ranges::none_of(kernel.members, [&](NodeId id) {
           return graph[id].is<Scan>() || has_effect(graph[id]);
         });
}

bool reads_only_activations_of(const Graph& graph, const Kernel& product, const Kernel& prologue) {
  return reads_only_as(graph, product, prologue, [&](NodeId member, size_t operand) {
    return member == product.shape.leader() && operand == 0;
  });
}

size_t count_loads(const Graph& graph, const Kernel& loops) {
  std::set<NodeId> operands;
  for (const MemoryAccess& access : memory_accesses(graph, loops)) {
    if (access.kind != MemoryAccess::Kind::store) operands.insert(access.node);
  }
  return operands.size();
}

// Whether a block can compute any one row of the product's activations with these loops.
bool is_prologue_of(const Graph& graph, const Kernel& loops, const Kernel& product) {
  const NodeId x = graph[product.shape.leader()].operands[0];
  const Shape& shape = graph[x].type.shape;
  const Shape extents = loops.shape.nest().extents();
  if (!is_plain_loop(graph, loops) || writes_in_place(graph, loops) ||
      source_of(graph, x) != loops.members.back() || !is_whole(graph, x) ||
      !reads_only_activations_of(graph, product, loops))
    return false;
  if (loops.shape.rows().value_or(shape[0]) != shape[0] || ir::product(extents) != ir::product(shape))
    return false;
  return exact_quotient(shape[1], kernels::blocks::vector_lanes) &&
         exact_quotient(extents.back(), kernels::blocks::vector_lanes) &&
         count_loads(graph, loops) <= most_prologue_loads;
}

// Whether a product can share a launch with these kernels, the last of which is one too. It may read the
// results of that one alone, and each only where it has its own.
bool is_sibling_of(const Graph& graph, const Kernel& product, KernelRun earlier) {
  const Node& own = graph[product.shape.leader()];
  const Node& last = graph[earlier.back().shape.leader()];
  if (own.operands[0] != last.operands[0] || own.operands.size() != last.operands.size() ||
      graph[own.operands[1]].type.shape[0] != graph[last.operands[1]].type.shape[0] ||
      (own.as<BlockMatmul>()->by_expert && own.operands[2] != last.operands[2]))
    return false;
  return std::ranges::all_of(earlier, [&](const Kernel& other) {
    if (other.shape.leader() == no_node) return reads_only_activations_of(graph, product, other);
    return reads_only_as(graph, product, other, [&](NodeId member, size_t operand) {
      return &other == &earlier.back() && own.type.shape == last.type.shape &&
             graph[member].is<Pointwise>() && is_whole(graph, graph[member].operands[operand]);
    });
  });
}

// Each of these two gives how many of the first kernels make such a step.
size_t count_products(const Graph& graph, KernelRun kernels) {
  const bool has_prologue = kernels.size() > 1 && is_joinable_product(graph, kernels[1]) &&
                            is_prologue_of(graph, kernels[0], kernels[1]);
  if (!has_prologue && !is_joinable_product(graph, kernels[0])) return 0;
  const size_t first = has_prologue ? 1 : 0;
  size_t end = first + 1;
  while (end < std::min(kernels.size(), first + most_products) && is_joinable_product(graph, kernels[end]) &&
         is_sibling_of(graph, kernels[end], kernels.first(end)))
    ++end;
  return end;
}

bool writes_to_state(const Graph& graph, const Kernel& kernel) {
  const Node& last = graph[kernel.members.back()];
  return last.is<Update>() && graph[last.operands[0]].is<State>();
}

// Whether `kernel` reads what `other` writes, even as it was before.
bool depends_on(const Graph& graph, const Kernel& kernel, const Kernel& other) {
  Kernel written = {.results = other.results};
  if (writes_in_place(graph, other))
    written.results.push_back(source_of(graph, graph[other.members.back()].operands[0]));
  return reads_result_of(graph, kernel, written);
}

bool has_short_rows(const Kernel& kernel) {
  const std::optional<Size>& rows = kernel.shape.rows();
  if (!rows) return true;
  const Shape extents = kernel.shape.nest().extents();
  const auto outer = static_cast<ptrdiff_t>(kernel.shape.nest().axes_outside(*rows));
  return product({extents.begin() + outer, extents.end()}).range().max <= longest_shared_row;
}

size_t count_cache_writes(const Graph& graph, KernelRun kernels) {
  constexpr size_t most_loops = 6;
  size_t count = 0;
  for (size_t i = 0; i < std::min(kernels.size(), most_loops); ++i) {
    const Kernel& kernel = kernels[i];
    if (!is_plain_loop(graph, kernel) || !has_short_rows(kernel)) break;
    const std::optional<LayerMark> layer = passes::layer_of(graph, kernel);
    const auto excludes = [&](const Kernel& other) {
      return passes::layer_of(graph, other) != layer || depends_on(graph, kernel, other) ||
             depends_on(graph, other, kernel);
    };
    if (!layer || std::ranges::any_of(kernels.first(i), excludes)) break;
    if (writes_to_state(graph, kernel)) count = i + 1;
  }
  return count;
}

// For each node, the last kernel that reads it from memory. That is no_node if the caller does, or nothing.
std::vector<NodeId> find_last_readers(const Graph& graph) {
  std::vector<NodeId> readers(graph.size(), no_node);
  for (const NodeId id : graph.forwards()) {
    if (!needs_code(graph[id])) continue;
    for (const NodeId operand : graph[id].operands) {
      NodeId& reader = readers[source_of(graph, operand)];
      reader = reader == no_node ? graph[id].kernel : std::max(reader, graph[id].kernel);
    }
  }
  for (const Output& output : graph.outputs) readers[source_of(graph, output.value)] = no_node;
  return readers;
}

Kernel as_one_step(KernelRun parts, const std::vector<NodeId>& last_readers) {
  const bool has_prologue = parts[0].shape.leader() == no_node && parts[1].shape.leader() != no_node;
  Kernel whole = {.shape = parts[has_prologue ? 1 : 0].shape, .parts = {parts.begin(), parts.end()}};
  for (const Kernel& part : parts) {
    whole.members.insert(whole.members.end(), part.members.begin(), part.members.end());
    std::ranges::copy_if(part.results, std::back_inserter(whole.results),
                         [&](NodeId id) { return last_readers[id] > parts.back().members.back(); });
  }
  std::ranges::sort(whole.members);
  return whole;
}

}  // namespace

bool reads_result_of(const Graph& graph, const Kernel& reader, const Kernel& writer) {
  return !reads_only_as(graph, reader, writer, [](NodeId, size_t) { return false; });
}

std::vector<Kernel> join_kernels(const Graph& graph) {
  const std::vector<Kernel> kernels = fusion::kernels_of(graph);
  const std::vector<NodeId> last_readers = find_last_readers(graph);
  std::vector<Kernel> steps;
  for (KernelRun rest = kernels; !rest.empty();) {
    const size_t count = std::max({count_products(graph, rest), count_cache_writes(graph, rest), size_t{1}});
    steps.push_back(count == 1 ? rest[0] : as_one_step(rest.first(count), last_readers));
    rest = rest.subspan(count);
  }
  return steps;
}

}  // namespace wootz::codegen::cuda
