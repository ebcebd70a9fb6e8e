#include "compiler/codegen/loop_analysis.hpp"

#include <algorithm>

namespace wootz::codegen {

using namespace ir;

namespace {

std::optional<LoopOrder> slice_axes_of(const Update& scatter, const Shape& extents, const Sizes& strides) {
  std::vector<StridedAxis> written;
  for (const IndexedAxis& axis : scatter.indexed) written.push_back({axis.extent, axis.stride});
  LoopOrder axes;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] == 0) continue;
    written.push_back({extents[axis], strides[axis]});
    axes.push_back(axis);
  }
  return is_one_to_one(written) ? std::optional(axes) : std::nullopt;
}

}  // namespace

Size LoopAnalysis::iterations(const LoopOrder& axes) const {
  Size count = 1;
  for (const size_t axis : axes) count = count * extents[axis];
  return count;
}

LoopAnalysis analyze_loops(const Graph& graph, const fusion::Kernel& kernel) {
  const fusion::KernelShape& shape = kernel.shape;
  LoopAnalysis loops = {.extents = shape.nest().extents(), .accesses = memory_accesses(graph, kernel)};
  const size_t outer_axes = shape.rows() ? shape.nest().axes_outside(*shape.rows()) : loops.extents.size();
  for (size_t axis = 0; axis < loops.extents.size(); ++axis)
    (axis < outer_axes ? loops.outer : loops.inner).push_back(axis);

  if (shape.rows()) loops.sweeps = plan_sweeps(graph, kernel);
  loops.has_scans = std::ranges::any_of(kernel.members, [&](NodeId id) { return graph[id].is<Scan>(); });
  // An Update is always a kernel's last member, so its store is the last access.
  if (shape.is_serial()) {
    loops.slice_axes = slice_axes_of(*graph[kernel.members.back()].as<Update>(), loops.extents,
                                     loops.accesses.back().loop_strides);
  }
  return loops;
}

}  // namespace wootz::codegen
