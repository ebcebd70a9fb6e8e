// Walks from the outputs back. A node joins the first kernel that reads it, which cannot make a cycle: its
// other readers run later, and its own operands are placed afterwards, in that kernel or an earlier one.

#include <algorithm>

#include "base/error.hpp"
#include "compiler/fusion/kernel_shape.hpp"
#include "compiler/ir/prefetch.hpp"
#include "compiler/passes/guarantees.hpp"
#include "compiler/passes/passes.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// How the first kernel that reads a value does so.
struct Reading {
  NodeId kernel = no_node;
  bool from_memory = false;
  std::optional<Size> broadcast_to;  // Each element is repeated along a row, to make this many.
};

bool repeats_along_rows(const Node& view, const Node& source) {
  const Access access = access_of(view);
  std::vector<StridedAxis> axes = coalesce(view.type.shape, access.strides);
  if (access.offset != 0 || axes.empty() || axes.back().stride != 0) return false;
  axes.pop_back();
  return axes == coalesce(source.type.shape, dense_strides(source.type.shape));
}

// The nodes that compute a reduction's terms, last first, if they do so from broadcasts alone, as for the
// distances between two sets of points. Such terms can far outnumber the operands and the result together.
std::vector<NodeId> outer_terms(const Graph& graph, const Node& reduction) {
  constexpr size_t most_nodes = 16;
  std::vector<NodeId> terms;
  for (OperandIds open = reduction.operands; !open.empty();) {
    const NodeId id = open.back();
    const Node& node = graph[id];
    open.pop_back();
    if (is_literal(node) || (node.is<View>() && std::ranges::count(access_of(node).strides, 0) > 0)) continue;
    if (!node.is<Pointwise>() || terms.size() == most_nodes) return {};
    if (std::ranges::count(terms, id) > 0) continue;
    terms.push_back(id);
    open.insert(open.end(), node.operands.begin(), node.operands.end());
  }
  std::ranges::sort(terms, std::greater());
  return terms;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph),
        readings_(graph_.size()),
        overwritten_by_(graph_.size(), no_node),
        reduced_from_(graph_.size()),
        shape_numbers_(graph_.size()) {
    for (const NodeId id : graph_.forwards()) {
      const Node& node = graph_[id];
      if (overwrites_base(node)) overwritten_by_[node.operands[0]] = id;
      if (node.is<Reduce>()) reduced_from_[id] = product(iteration_shape(graph_, node));
      for (const NodeId operand : node.operands) {
        const bool aligned = node.is<Pointwise>() || is_reshape(node, graph_[operand]);
        if (aligned && reduced_from_[operand]) reduced_from_[id] = reduced_from_[operand];
      }
    }
  }

  // `joins(id)` says whether a node goes into the kernel of its first reader, and puts it there if so.
  // Gives the kernel of each node.
  template <class Joins>
  std::vector<NodeId> run(const Joins& joins) {
    std::vector<NodeId> kernels(graph_.size(), no_node);
    for (const NodeId id : graph_.backwards()) {
      prefetch_ahead(graph_, id, -1);
      if (!needs_code(graph_[id])) continue;
      if (precedes_its_pool(id)) readings_[id] = {.kernel = id + 1};
      const bool joined = joins(id);
      if (!joined) start_kernel(id);
      kernels[id] = joined ? readings_[id].kernel : id;
      record_readings(graph_[id], kernels[id]);
    }
    return kernels;
  }

  NodeId first_reader(NodeId id) const { return readings_[id].kernel; }

  // Gives the reason if the node stays apart.
  std::optional<std::string_view> join_first_reader(NodeId id) {
    const Node& node = graph_[id];
    const Reading& reading = readings_[id];
    if (precedes_its_pool(id)) return shape_of(reading.kernel).add(graph_, id);
    if (reading.kernel == no_node || reading.from_memory)
      return "it is read from memory, and not element by element";
    if (node.is<Update>()) return "it writes in place";
    if (has_effect(node)) return "what follows it relies on its effect";
    if (reading.broadcast_to && reading.broadcast_to != reduced_from_[id])
      return "it would be computed repeatedly";
    if (!reads_in_time(node, reading.kernel)) return "an update overwrites its operand before then";

    fusion::KernelShape shape = shape_of(reading.kernel);
    if (const auto reason = shape.add(graph_, id)) return reason;
    shape_of(reading.kernel) = std::move(shape);
    return std::nullopt;
  }

  // Whether a reduction that joined its first reader would leave its outer terms to be stored.
  bool would_store_terms(NodeId id) {
    if (!graph_[id].is<Reduce>() || first_reader(id) == no_node) return false;
    const std::vector<NodeId> terms = outer_terms(graph_, graph_[id]);
    if (terms.empty()) return false;
    fusion::KernelShape shape = shape_of(first_reader(id));
    const auto misfits = [&](NodeId member) { return shape.add(graph_, member).has_value(); };
    return !misfits(id) && std::ranges::any_of(terms, misfits);
  }

 private:
  void start_kernel(NodeId id) {
    shape_numbers_[id] = shapes_.size();
    invariant(!shapes_.push_back({}).add(graph_, id), "a node fits a kernel of its own");
  }

  fusion::KernelShape& shape_of(NodeId kernel) { return shapes_[shape_numbers_[kernel]]; }

  // The outputs of such a recurrence count as read by that node, and come from the same pass over the state.
  bool precedes_its_pool(NodeId id) const {
    return id + 1 < graph_.size() && are_one_recurrence(graph_[id], graph_[id + 1]);
  }

  bool reads_in_time(const Node& node, NodeId kernel) const {
    for (const NodeId operand : node.operands) {
      const NodeId writer = overwritten_by_[source_of(graph_, operand)];
      if (writer < kernel) return false;
      if (writer == kernel &&
          !(node.is<Pointwise>() && reads_where_written(graph_[operand], graph_[writer]))) {
        return false;
      }
    }
    return true;
  }

  // As in x += 1, where each element is read just before it is replaced.
  bool reads_where_written(const Node& operand, const Node& writer) const {
    if (!writer.is<Update>()) return false;
    const Update& update = *writer.as<Update>();
    const Access read = access_of(operand);
    return update.indexed.empty() && read.offset == update.access.offset &&
           coalesce(operand.type.shape, read.strides) ==
               coalesce(iteration_shape(graph_, writer), update.access.strides);
  }

  void record_readings(const Node& node, NodeId kernel) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = graph_[node.operands[i]];
      const NodeId source = source_of(graph_, node.operands[i]);
      Reading& reading = readings_[source];
      if (kernel > reading.kernel) continue;
      if (kernel < reading.kernel) reading = {.kernel = kernel};

      const bool aligned = !operand.is<View>() || is_reshape(operand, graph_[source]);
      const Size elements = product(operand.type.shape);
      const bool broadcast = !aligned && repeats_along_rows(operand, graph_[source]) &&
                             reading.broadcast_to.value_or(elements) == elements;
      if (broadcast) reading.broadcast_to = elements;
      if (!takes_elementwise(node, i) || !(aligned || broadcast)) reading.from_memory = true;
    }
  }

  const Graph& graph_;
  std::vector<Reading> readings_;
  std::vector<NodeId> overwritten_by_;
  // For what is computed elementwise from a reduction, the number of elements that were reduced.
  std::vector<std::optional<Size>> reduced_from_;
  BlockVector<fusion::KernelShape> shapes_;
  std::vector<uint32_t> shape_numbers_;  // By the last node of a kernel.
};

}  // namespace

std::optional<Graph> fuse(const Graph& graph) { return fuse_around(graph, std::vector<bool>(graph.size())); }

Graph fuse_around(const Graph& graph, const std::vector<bool>& ends_kernel) {
  Fuser fuser(graph);
  const std::vector<NodeId> kernels = fuser.run([&](NodeId id) {
    if (ends_kernel[id]) return false;
    const NodeId reader = fuser.first_reader(id);
    const std::optional<std::string_view> reason =
        fuser.would_store_terms(id) ? "its terms would have to be stored" : fuser.join_first_reader(id);
    if (reason && reader != no_node) {
      graph.provenance->remark(
          graph[id].origin,
          fmt::format("its {} is not fused with its first reader, since {}", name_of(graph[id].op), *reason));
    }
    return !reason;
  });
  Graph fused = graph;
  for (const NodeId id : graph.forwards()) fused.nodes[id].kernel = kernels[id];
  return fused;
}

void expect_fused(const Graph& graph) {
  Fuser fuser(graph);
  fuser.run([&](NodeId id) {
    const NodeId kernel = graph[id].kernel;
    if (kernel == id) return false;
    if (kernel == no_node) fail("{}: it is in no kernel", describe_node(graph, id));
    const std::optional<std::string_view> reason =
        kernel == fuser.first_reader(id) ? fuser.join_first_reader(id) : "that is not the first to read it";
    if (reason)
      fail("{}: it cannot be in the kernel %{}, since {}", describe_node(graph, id), kernel, *reason);
    return true;
  });
}

}  // namespace wootz::passes
