#include "compiler/cpu/schedules/loop.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/codegen/idioms.hpp"
#include "compiler/cpu/kernels/tiling.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// A task is a few microseconds of work: far more than handing it out costs, and small enough to balance.
// A kernel with many such tasks has fewer and longer ones, since claiming one drains the core's stores.
constexpr int64_t elements_per_task = 6144;
constexpr int64_t elements_per_long_task = 65536;
constexpr int64_t enough_tasks = 256;
// A result of this size would push its own beginning out of the cache before anything could read it.
constexpr int64_t streamed_bytes = 16 << 20;
constexpr int64_t prefetched_elements = 512;
// Filling a table costs as much as computing 65,536 elements.
constexpr int64_t elements_worth_a_table = 1 << 18;
// From this length a line is many cache lines, and summing a row takes longer than combining the lanes after
// it.
constexpr int64_t long_line = 256;
// Tiles repay their code from so many elements, and their copy from so many along each side.
constexpr int64_t elements_worth_tiles = 2048;
constexpr int64_t shortest_tile = 8;
constexpr size_t most_transposed = 4;
// A strip repeats the code of its kernel for each vector.
constexpr int64_t widest_strip = 4;
constexpr size_t most_members_in_strips = 12;

struct Tiling {
  size_t lane_axis;
  size_t cross_axis;
  std::vector<NodeId> transposed;
};

// Whether a float64 scan stands between two conversions, as a cumsum of float32 does.
bool is_only_widened(const Graph& graph, const fusion::Kernel& kernel, NodeId scan) {
  const auto reads_all_bits = [&](NodeId id) {
    const auto is_scan = [&](NodeId operand) { return source_of(graph, operand) == scan; };
    return !graph[id].is(ScalarOp::convert) && std::ranges::any_of(graph[id].operands, is_scan);
  };
  return graph[source_of(graph, graph[scan].operands[0])].is(ScalarOp::convert) &&
         std::ranges::count(kernel.results, scan) == 0 &&
         std::ranges::none_of(kernel.members, reads_all_bits);
}

// Out of order, a product could overflow after a factor of 0, and a running sum of positive terms could fall
// by its last bit.
bool must_scan_in_order(const Graph& graph, const fusion::Kernel& kernel, NodeId scan) {
  const ScalarOp op = combiner_of(graph[scan]);
  const DType dtype = graph[scan].type.dtype;
  if (op == ScalarOp::mul) return is_float(dtype);
  return op == ScalarOp::add && dtype == DType::f64 && !is_only_widened(graph, kernel, scan);
}

// The lanes' axis is chosen first, and each other part of the schedule follows from it.
class LoopScheduler {
 public:
  LoopScheduler(const Graph& graph, const fusion::Kernel& kernel)
      : graph_(graph),
        kernel_(kernel),
        idioms_(graph, kernel),
        loops_(analyze_loops(graph, kernel)),
        row_length_(loops_.iterations(loops_.inner)),
        tiling_(choose_tiling()),
        lane_axis_(tiling_ ? tiling_->lane_axis : choose_lane_axis()) {}

  LoopSchedule schedule() const {
    LoopSchedule schedule = {.extents = loops_.extents, .lane_axis = lane_axis_};
    schedule.has_only_whole_vectors =
        lane_axis_ && exact_quotient(loops_.extents[*lane_axis_], kernels::granule);
    if (tiling_) {
      schedule.transposed = tiling_->transposed;
      schedule.tasks = split_into_tiles();
    } else {
      schedule.indexed_per_line = choose_indexed_per_line();
      schedule.tasks = split_into_tasks(!schedule.indexed_per_line.empty());
      if (schedule.tasks.strip > 1) schedule.indexed_per_strip = indexed_alike_in_every_lane();
      schedule.streaming = choose_streaming();
    }
    if (kernel_.shape.rows()) schedule.rows = schedule_rows();
    schedule.hoisted = idioms_.uniform_values();
    schedule.tabulated = choose_tabulated(schedule.hoisted);
    return schedule;
  }

 private:
  bool lanes_within_rows() const { return lane_axis_ && *lane_axis_ >= loops_.outer.size(); }
  bool may_have_long_lines() const {
    return lane_axis_ && loops_.extents[*lane_axis_].range().max >= long_line;
  }

  // A dynamic axis outside many others is probably a batch, and a batch often has one element.
  int64_t likely_extent(size_t axis) const {
    const LoopOrder& outer = loops_.outer;
    const bool is_batch = axis == 0 && outer.size() > 1 &&
                          estimate(loops_.iterations({outer.begin() + 1, outer.end()})) >= kernels::granule;
    const Size& extent = loops_.extents[axis];
    return std::max<int64_t>(is_batch ? estimate(extent, 1) : estimate(extent), 1);
  }

  // Roughly, instructions for each element.
  double cost_of_lanes_along(size_t axis) const {
    const auto extent = static_cast<double>(likely_extent(axis));
    const double by_lane = std::min<double>(extent, kernels::granule);
    double per_vector = 0;
    double per_row = 0;
    for (const MemoryAccess& access : loops_.accesses) {
      const Size& stride = access.loop_strides[axis];
      if (access.kind == MemoryAccess::Kind::reinterpret) continue;
      if (stride == 0 || stride == 1) {
        per_vector += 1;
      } else if (access.kind == MemoryAccess::Kind::store) {
        // Lanes that each write a piece of another cache line are the slowest of all.
        per_vector += std::abs(estimate(stride)) >= kernels::granule ? 2 * by_lane : by_lane;
      } else {
        per_vector += is_short_stride(stride) && extent >= kernels::granule ? 4 : by_lane;
      }
    }
    for (const NodeId member : kernel_.members) {
      const Node& node = graph_[member];
      per_vector += 1;
      per_row += node.is<Reduce>() ? kernels::granule : 1;
      if (node.is<Scan>() && axis >= loops_.outer.size())
        per_vector += must_scan_in_order(graph_, kernel_, member) ? by_lane : 8;
      if (!node.is<Gather>()) continue;
      for (const NodeId index : std::span(node.operands).subspan(1)) {
        // Each lane then checks an index of its own, and loads from an address of its own.
        if (!is_literal(graph_[source_of(graph_, index)]) && stride_along(graph_, kernel_, index, axis) != 0)
          per_vector += by_lane;
      }
    }
    const double cost = per_vector * std::ceil(extent / kernels::granule) / extent;
    if (axis < loops_.outer.size()) return cost;
    return cost + per_row / static_cast<double>(std::max<int64_t>(estimate(row_length_), 1));
  }

  // The cheapest axis: within the rows for a layer norm, and across them for pooling.
  std::optional<size_t> choose_lane_axis() const {
    std::optional<size_t> cheapest;
    double lowest = HUGE_VAL;
    for (size_t axis = loops_.extents.size(); axis-- > 0;) {
      // Of the axes of a row, only the last keeps a scan in order.
      if (loops_.has_scans && axis >= loops_.outer.size() && axis + 1 < loops_.extents.size()) continue;
      if (const double cost = cost_of_lanes_along(axis); cost < lowest) {
        lowest = cost;
        cheapest = axis;
      }
      if (kernel_.shape.is_serial()) break;  // Only the last axis keeps a scatter's writes in order.
    }
    return cheapest;
  }

  std::optional<size_t> dense_axis_of(const MemoryAccess& access) const {
    for (size_t axis = 0; axis < loops_.extents.size(); ++axis) {
      if (access.loop_strides[axis] == 1 && likely_extent(axis) >= shortest_tile) return axis;
    }
    return std::nullopt;
  }

  // For a kernel that only maps elements, and whose last result is dense along another axis than an operand.
  std::optional<Tiling> choose_tiling() const {
    const auto is_indexed = [&](NodeId id) { return !indexed_axes_of(graph_[id]).empty(); };
    if (kernel_.shape.rows() || std::ranges::any_of(kernel_.members, is_indexed)) return std::nullopt;
    if (product(loops_.extents).range().max < elements_worth_tiles) return std::nullopt;
    const std::optional<size_t> lane_axis = dense_axis_of(loops_.accesses.back());
    std::optional<Tiling> tiling;
    for (const MemoryAccess& access : loops_.accesses) {
      const std::optional<size_t> axis = dense_axis_of(access);
      if (access.kind != MemoryAccess::Kind::load || !lane_axis || !axis) continue;
      const Size& stride = access.loop_strides[*lane_axis];
      if (stride == 0 || stride == 1 || is_short_stride(stride)) continue;
      if (!tiling) tiling = {*lane_axis, *axis};
      if (axis == tiling->cross_axis && tiling->transposed.size() < most_transposed &&
          std::ranges::count(tiling->transposed, access.node) == 0)
        tiling->transposed.push_back(access.node);
    }
    return tiling;
  }

  Size elements_in_a_task() const {
    return min(max(floor_divide(product(loops_.extents), enough_tasks), elements_per_task),
               elements_per_long_task);
  }

  TaskSplit split_into_tiles() const {
    TaskSplit split = {.body = TaskSplit::Body::tile, .axes = loops_.outer};
    Size tile_elements = 1;
    Size tiles = 1;
    for (const size_t axis : {tiling_->cross_axis, tiling_->lane_axis}) {
      std::erase(split.axes, axis);
      tile_elements = tile_elements * min(loops_.extents[axis], kernels::tile_side);
      tiles = tiles * ceil_divide(loops_.extents[axis], kernels::tile_side);
    }
    split.units_per_task = max(ceil_divide(elements_in_a_task(), max(tile_elements, 1)), 1);
    split.count = ceil_divide(tiles * loops_.iterations(split.axes), split.units_per_task);
    split.axes.insert(split.axes.end(), {tiling_->cross_axis, tiling_->lane_axis});
    return split;
  }

  LoopOrder with_lanes_innermost(LoopOrder axes) const {
    if (lane_axis_ && std::erase(axes, *lane_axis_) > 0) axes.push_back(*lane_axis_);
    return axes;
  }

  // A scatter's writes must stay in order only where they can meet. Slices that have memory of their own,
  // such as the heads of a KV cache, can go to different tasks.
  std::optional<size_t> choose_parallel_scatter_axis() const {
    std::optional<size_t> longest;
    for (const size_t axis : loops_.slice_axes.value_or(LoopOrder{})) {
      if (axis == lane_axis_) continue;
      if (!longest || estimate(loops_.extents[axis]) > estimate(loops_.extents[*longest])) longest = axis;
    }
    return longest;
  }

  LoopOrder choose_short_axes() const {
    if (!lane_axis_ || kernel_.shape.is_serial()) return {};
    const LoopOrder axes(loops_.outer.begin() + *lane_axis_ + 1, loops_.outer.end());
    const Range iterations = loops_.iterations(axes).range();
    return iterations.min > 0 && iterations.max <= kernels::granule ? axes : LoopOrder{};
  }

  // A strip checks each index once, and has several cache lines of the gathered slice on their way at a time.
  int64_t choose_strip() const {
    if (!lane_axis_ || kernel_.members.size() > most_members_in_strips) return 1;
    if (indexed_alike_in_every_lane().empty()) return 1;
    int64_t strip = widest_strip;
    while (strip > 1 && !exact_quotient(loops_.extents[*lane_axis_], strip * kernels::granule)) strip /= 2;
    return strip;
  }

  TaskSplit split_into_tasks(bool has_work_per_line) const {
    TaskSplit split = {.axes = with_lanes_innermost(loops_.outer)};
    if (lanes_within_rows()) {
      split.body = TaskSplit::Body::row;
    } else if (has_work_per_line) {
      split.body = TaskSplit::Body::line;
    } else if (kernel_.shape.rows()) {
      split.strip = choose_strip();
    } else {
      split.short_axes = choose_short_axes();
      split.axes =
          with_lanes_innermost({loops_.outer.begin(), loops_.outer.end() - std::ssize(split.short_axes)});
    }
    const std::optional<size_t> parallel_axis = choose_parallel_scatter_axis();
    if (parallel_axis) {
      std::erase(split.axes, *parallel_axis);
      split.axes.insert(split.axes.begin(), *parallel_axis);
    }

    Size units = 1;
    Size ordered_units = 1;  // So many of a scatter's must be written one after another, and so in one task.
    for (const size_t axis : split.axes) {
      const Size& extent = loops_.extents[axis];
      const Size steps = axis == lane_axis_ ? ceil_divide(extent, kernels::granule) : extent;
      units = units * steps;
      if (kernel_.shape.is_serial() && axis != parallel_axis) ordered_units = ordered_units * steps;
    }
    ordered_units = max(ordered_units, split.strip);

    const Size unit_elements = max(row_length_, 1) * loops_.iterations(split.short_axes) *
                               (lanes_within_rows() ? 1 : kernels::granule);
    split.units_per_task = ceil_divide(elements_in_a_task(), unit_elements * ordered_units) * ordered_units;
    split.count = ceil_divide(units, split.units_per_task);
    return split;
  }

  Accumulation choose_accumulation(NodeId id) const {
    const Node& node = graph_[id];
    if (node.is<Scan>() && lanes_within_rows())
      return must_scan_in_order(graph_, kernel_, id) ? Accumulation::sequential_scan
                                                     : Accumulation::parallel_scan;
    // Of scans across rows, only a float32 sum needs blocks.
    if (node.is<Scan>() && (node.type.dtype != DType::f32 || combiner_of(node) != ScalarOp::add))
      return Accumulation::sequential;
    return lanes_within_rows() && may_have_long_lines() ? Accumulation::interleaved : Accumulation::blocked;
  }

  RowSchedule schedule_rows() const {
    RowSchedule rows = {with_lanes_innermost(loops_.inner), row_length_, loops_.sweeps};
    for (const Sweep& sweep : rows.sweeps) {
      for (const NodeId id : sweep.accumulated) rows.accumulations[id] = choose_accumulation(id);
    }
    if (lanes_within_rows() && loops_.inner.size() == 1) {
      rows.kept = choose_kept_values(graph_, kernel_, loops_);
      const Size granules = ceil_divide(min(row_length_, kernels::longest_kept_row), kernels::granule);
      rows.scratch_bytes = granules * kernels::granule * sizeof(float) * rows.kept.size();
    }
    return rows;
  }

  std::vector<NodeId> choose_indexed_per_line() const {
    if (!lane_axis_) return {};
    // A row that may be empty may use no index, and then none must be checked.
    if (kernel_.shape.rows() && (!lanes_within_rows() || loops_.extents[*lane_axis_].range().min <= 0))
      return {};
    return indexed_alike_in_every_lane();
  }

  std::vector<NodeId> indexed_alike_in_every_lane() const {
    std::vector<NodeId> indexed = kernel_.members;
    std::erase_if(indexed, [&](NodeId id) { return !idioms_.has_invariant_indices(id, *lane_axis_); });
    return indexed;
  }

  std::vector<NodeId> choose_tabulated(const std::vector<NodeId>& hoisted) const {
    if (product(loops_.extents).range().max < elements_worth_a_table) return {};
    std::vector<NodeId> tabulated = kernel_.members;
    std::erase_if(tabulated, [&](NodeId id) {
      return !idioms_.table_argument(id) || std::ranges::count(hoisted, id) > 0;
    });
    return tabulated;
  }

  std::optional<Streaming> choose_streaming() const {
    // Lanes along any other axis than the last would write only a piece of each cache line.
    if (!may_have_long_lines() || *lane_axis_ + 1 != loops_.extents.size()) return std::nullopt;
    Streaming streaming = {.min_bytes = streamed_bytes};
    for (const NodeId id : kernel_.results) {
      const Node& node = graph_[id];
      if (node.is<Update>()) continue;  // It writes in place, to memory that may be in the cache already.
      streaming.result_bytes =
          max(streaming.result_bytes, product(node.type.shape) * byte_size(node.type.dtype));
    }
    if (streaming.result_bytes.range().max < streamed_bytes) return std::nullopt;

    if (!kernel_.shape.rows()) {
      streaming.prefetch_distance = prefetched_elements;
    } else if (!loops_.outer.empty()) {
      const bool ends_per_row = is_per_row(graph_, kernel_, kernel_.members.back());
      streaming.next_row_parts = std::max<size_t>(loops_.sweeps.size() - (ends_per_row ? 1 : 0), 1);
    }
    return streaming;
  }

  const Graph& graph_;
  const fusion::Kernel& kernel_;
  Idioms idioms_;
  LoopAnalysis loops_;
  Size row_length_;
  std::optional<Tiling> tiling_;
  std::optional<size_t> lane_axis_;
};

}  // namespace

LoopSchedule schedule_loops(const Graph& graph, const fusion::Kernel& kernel) {
  return LoopScheduler(graph, kernel).schedule();
}

}  // namespace wootz::codegen::cpu
