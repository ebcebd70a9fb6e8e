#include "compiler/cuda/schedules/loop.hpp"

#include <algorithm>

#include "compiler/cuda/schedules/launch_sizes.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

constexpr int block_threads = 256;
constexpr int largest_team = 512;  // Each of its threads may still have 128 registers.
constexpr int64_t access_bytes = 16;
constexpr int most_lanes = 8;
// About as many as a large GPU runs at once. Until there are so many, each should have as little to do as it
// can.
constexpr int64_t enough_threads = 1 << 17;
// In one thread, more would take longer than a copy to the CPU and back.
constexpr int64_t most_ordered_writes = 4096;
// What coalescing an access is worth. An uncoalesced store costs more than an uncoalesced load.
constexpr int coalesced_load = 2;
constexpr int coalesced_store = 3;

class LoopScheduler {
 public:
  LoopScheduler(const Graph& graph, const fusion::Kernel& kernel)
      : graph_(graph), kernel_(kernel), loops_(analyze_loops(graph, kernel)) {}

  LoopSchedule schedule() const {
    if (kernel_.shape.rows()) return schedule_rows();
    return kernel_.shape.is_serial() ? schedule_scatter() : schedule_map();
  }

 private:
  // How much is gained if neighbouring threads are neighbours along this axis.
  int coalescing_along(size_t axis) const {
    int gain = 0;
    for (const MemoryAccess& access : loops_.accesses) {
      if (access.loop_strides[axis] == 1)
        gain += access.kind == MemoryAccess::Kind::store ? coalesced_store : coalesced_load;
    }
    return gain;
  }

  // Moves the axis that coalesces most to the end.
  LoopOrder coalesced(LoopOrder axes) const {
    if (axes.empty()) return axes;
    const auto best = std::ranges::max_element(axes.rbegin(), axes.rend(), {},
                                               [&](size_t axis) { return coalescing_along(axis); });
    std::rotate(std::prev(best.base()), best.base(), axes.end());
    return axes;
  }

  // Several lanes pay only if some access takes them in one instruction.
  VectorLoops vectorized(const LoopOrder& axes) const {
    int64_t lanes = 1;
    for (const MemoryAccess& access : loops_.accesses) {
      if (axes.empty() || access.loop_strides[axes.back()] != 1) continue;
      int64_t wide = std::min<int64_t>(access_bytes / byte_size(access.dtype), most_lanes);
      while (wide > 1 && (wide > loops_.extents[axes.back()].range().max ||
                          !is_aligned(access.access.offset, access.loop_strides, axes.back(), wide)))
        wide /= 2;
      lanes = std::max(lanes, wide);
    }
    return {axes, static_cast<int>(lanes)};
  }

  Size vectors_of(const VectorLoops& loops) const {
    const LoopOrder& axes = loops.axes;
    if (axes.empty()) return 1;
    return loops_.iterations({axes.begin(), axes.end() - 1}) *
           ceil_divide(loops_.extents[axes.back()], loops.lanes);
  }

  // Small blocks spread a small kernel over more multiprocessors.
  static Grid grid_of(const Size& threads) {
    const auto size =
        static_cast<int>(power_of_two_in(estimate(threads) / 128, 2 * warp_threads, block_threads));
    return {ceil_divide(threads, size), size};
  }

  LoopSchedule schedule_map() const {
    const MapSchedule map = {vectorized(coalesced(loops_.outer))};
    return {loops_.extents, map, grid_of(vectors_of(map.elements))};
  }

  // Writes that can meet stay in one thread, in order. If no two indices share memory, threads take different
  // slices, and different ranges of the indices.
  LoopSchedule schedule_scatter() const {
    const bool is_unordered = graph_[kernel_.members.back()].as<Update>()->is_unordered;
    const LoopOrder slices = coalesced(is_unordered ? loops_.outer : loops_.slice_axes.value_or(LoopOrder{}));
    ScatterSchedule scatter = {{slices}, loops_.outer};
    for (const size_t axis : slices) std::erase(scatter.ordered, axis);
    const int64_t ordered_writes = estimate(loops_.iterations(scatter.ordered));
    if (!loops_.slice_axes && ordered_writes > most_ordered_writes)
      return {loops_.extents, Declined{"its writes may overlap, so they must be made one by one"}};

    const OperandIds& operands = graph_[kernel_.members.back()].operands;
    const bool lanes_share_index =
        !slices.empty() && std::all_of(operands.begin() + 2, operands.end(), [&](NodeId index) {
          return stride_along(graph_, kernel_, index, slices.back()) == 0;
        });
    if (lanes_share_index) scatter.slices = vectorized(slices);
    const Size vectors = vectors_of(scatter.slices);
    if (loops_.slice_axes) {
      const int64_t wanted =
          std::min(ordered_writes, enough_threads / std::max<int64_t>(estimate(vectors), 1));
      scatter.index_partitions = power_of_two_in(wanted, 1, 1024);
    }
    return {loops_.extents, scatter, grid_of(vectors * scatter.index_partitions)};
  }

  int choose_team(const LoopOrder& outer, const VectorLoops& inner) const {
    const int64_t rows = estimate(loops_.iterations(outer));
    const int64_t vectors = estimate(vectors_of(inner));
    // Neighbouring threads should read neighbouring elements, also where those are in different rows.
    const bool coalesces_across_rows =
        !outer.empty() && !inner.axes.empty() &&
        coalescing_along(outer.back()) > coalescing_along(inner.axes.back()) + coalesced_store;
    if (coalesces_across_rows && (vectors <= 256 || rows >= enough_threads / 16)) return 1;
    const int64_t wanted =
        std::clamp<int64_t>(enough_threads / std::max<int64_t>(rows, 1), vectors / 8, vectors);
    return static_cast<int>(power_of_two_in(wanted, 1, loops_.has_scans ? warp_threads : largest_team));
  }

  // A scan takes a row's elements in their own order, one for each thread of a warp.
  LoopSchedule schedule_rows() const {
    RowSchedule rows = {
        .outer = coalesced(loops_.outer),
        .inner = loops_.has_scans ? VectorLoops{loops_.inner} : vectorized(coalesced(loops_.inner)),
        .in_lockstep = loops_.has_scans,
        .sweeps = loops_.sweeps};
    rows.team = choose_team(rows.outer, rows.inner);
    const Size count = loops_.iterations(rows.outer);
    return {loops_.extents, rows,
            rows.team > warp_threads ? Grid{count, rows.team} : grid_of(count * rows.team)};
  }

  const Graph& graph_;
  const fusion::Kernel& kernel_;
  LoopAnalysis loops_;
};

}  // namespace

LoopSchedule schedule_loops(const Graph& graph, const fusion::Kernel& fused) {
  return LoopScheduler(graph, fused).schedule();
}

}  // namespace wootz::codegen::cuda
