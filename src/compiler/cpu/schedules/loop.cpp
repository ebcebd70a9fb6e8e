// Kernels that are plain loops. The outer axes are shared out among tasks; a kernel that reduces or scans
// then sweeps along each row, once for each round of reductions. The lanes lie along whichever axis is
// cheapest: within the rows for a layer norm, across them for pooling.

#include <algorithm>
#include <cmath>

#include "compiler/codegen/elementwise.hpp"
#include "compiler/codegen/sweeps.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/row_memory.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/builder.hpp"

namespace wootz::codegen::cpu {

using namespace ops;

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
// From this length a line is many cache lines, and a row's sum takes longer than finishing it.
constexpr int64_t long_line = 256;

class LoopSchedule {
 public:
  LoopSchedule(Writer& writer, const Graph& graph, const Kernel& kernel)
      : writer_(writer),
        graph_(graph),
        kernel_(kernel),
        nest_(kernel.shape.nest()),
        extents_(nest_.extents()),
        sweeps_(graph, kernel) {
    outer_axes_ = kernel.shape.rows() ? nest_.axes_outside(*kernel.shape.rows()) : extents_.size();
    row_length_ = product({extents_.begin() + static_cast<ptrdiff_t>(outer_axes_), extents_.end()});
    choose_lane_axis();
    if (kernel.shape.is_serial()) find_independent_axis();

    by_lines_ = !kernel.shape.rows() && Elementwise(writer, graph, kernel, {}, lane_axis_).has_line_indices();
  }

  void write() {
    writer_.kernel().header = "checks.hpp";
    Elementwise row(writer_, graph_, kernel_, coordinates(), lane_axis_);
    for (const NodeId id : Idioms(graph_, kernel_).uniform_values()) row.value(id);
    if (elements().range().max >= elements_worth_a_table) row.tabulate();
    if (may_stream())
      writer_.line("const bool streams = {} >= {};", writer_.size(largest_result_bytes()), streamed_bytes);
    if (lanes_within_rows() && outer_axes_ + 1 == extents_.size()) declare_row_memories(row);

    open_outer_loops();
    if (kernel_.shape.rows()) {
      write_row(row);
    } else if (by_lines_) {
      write_line(row);
    } else {
      write_vector(row);
    }
    writer_.line("}});");
    if (may_stream()) writer_.line("if (streams) isa::fence_streams();");
  }

 private:
  Size elements() const { return product(extents_); }
  bool may_have_long_lines() const { return lane_axis_ && extents_[*lane_axis_].range().max >= long_line; }

  // An Update does not count, since it writes in place.
  Size largest_result_bytes() const {
    Size bytes = 0;
    for (const NodeId id : kernel_.results) {
      const Node& node = graph_[id];
      if (!node.is<Update>()) bytes = max(bytes, product(node.type.shape) * byte_size(node.type.dtype));
    }
    return bytes;
  }

  // Lanes along any other axis than the last would write a piece of each cache line.
  bool may_stream() const {
    return may_have_long_lines() && *lane_axis_ + 1 == extents_.size() &&
           largest_result_bytes().range().max >= streamed_bytes;
  }

  bool lanes_within_rows() const { return lane_axis_ && *lane_axis_ >= outer_axes_; }

  // A dynamic axis outside many others is likely a batch, which is often of one.
  int64_t likely_extent(size_t axis) const {
    const bool is_batch =
        axis == 0 && outer_axes_ > 1 &&
        estimate(product({extents_.begin() + 1, extents_.begin() + static_cast<ptrdiff_t>(outer_axes_)})) >=
            kernels::granule;
    return std::max<int64_t>(is_batch ? estimate(extents_[axis], 1) : estimate(extents_[axis]), 1);
  }

  // Roughly, instructions for each element.
  double cost_of_lanes_along(size_t axis) const {
    const auto extent = static_cast<double>(likely_extent(axis));
    const double by_lane = std::min<double>(extent, kernels::granule);
    const auto stride = [&](const Shape& shape, const Access& access) {
      return nest_.strides_of(shape, access.strides)[axis];
    };
    const auto access_cost = [&](const Size& step) { return step == 0 || step == 1 ? 1 : by_lane; };
    double per_vector = 0;
    double per_row = 0;
    for (const NodeId member : kernel_.members) {
      const Node& node = graph_[member];
      per_vector += 1;
      per_row += node.is<Reduce>() ? kernels::granule : 1;
      if (const auto* gather = node.as<Gather>())
        per_vector += access_cost(stride(node.type.shape, gather->access));
      if (const auto* update = node.as<Update>()) {
        per_vector += access_cost(stride(iteration_shape(graph_, node), update->access));
      } else if (std::ranges::count(kernel_.results, member) > 0) {
        per_vector += access_cost(stride(node.type.shape, access_of(node)));
      }
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId source = source_of(graph_, node.operands[i]);
        if (!takes_elementwise(node, i) || is_literal(graph_[source])) continue;
        const Node& operand = graph_[node.operands[i]];
        const Size step = stride(operand.type.shape, access_of(operand));
        if (node.is<Gather>() && step != 0) per_vector += 2 * by_lane;
        if (graph_[source].kernel != node.kernel) per_vector += access_cost(step);
      }
    }
    const double cost = per_vector * std::ceil(extent / kernels::granule) / extent;
    return axis < outer_axes_
               ? cost
               : cost + per_row / static_cast<double>(std::max<int64_t>(estimate(row_length_), 1));
  }

  void choose_lane_axis() {
    double lowest = HUGE_VAL;
    for (size_t axis = sweeps_.has_scans() ? outer_axes_ : extents_.size(); axis-- > 0;) {
      if (const double cost = cost_of_lanes_along(axis); cost < lowest) {
        lowest = cost;
        lane_axis_ = axis;
      }
      if (kernel_.shape.is_serial()) break;  // Only the last axis keeps the writes in order.
    }
  }

  // A scatter's writes must stay in order only where they can meet. Slices that have the same indices and
  // memory of their own, such as the heads of a KV cache, can go to different tasks.
  void find_independent_axis() {
    const Node& node = graph_[kernel_.members.back()];
    const Update& update = *node.as<Update>();
    const Shape& shape = iteration_shape(graph_, node);
    const std::vector<Size> strides = nest_.strides_of(shape, update.access.strides);
    if (!writes_apart(update, extents_, strides)) return;
    for (size_t axis = 0; axis + 1 < extents_.size(); ++axis) {
      const bool same_indices = std::all_of(
          node.operands.begin() + 2, node.operands.end(),
          [&](NodeId index) { return nest_.strides_of(shape, access_of(graph_[index]).strides)[axis] == 0; });
      if (strides[axis] == 0 || !same_indices) continue;
      if (!independent_axis_ || estimate(extents_[axis]) > estimate(extents_[*independent_axis_]))
        independent_axis_ = axis;
    }
  }

  // The axes in [begin, end), with the independent one first and that of the lanes last.
  std::vector<size_t> loop_order(size_t begin, size_t end) const {
    std::vector<size_t> axes;
    for (size_t axis = begin; axis < end; ++axis) axes.push_back(axis);
    if (independent_axis_ && std::erase(axes, *independent_axis_) > 0)
      axes.insert(axes.begin(), *independent_axis_);
    if (lane_axis_ && std::erase(axes, *lane_axis_) > 0) axes.push_back(*lane_axis_);
    return axes;
  }

  std::vector<std::string> coordinates() const {
    std::vector<std::string> names;
    for (size_t axis = 0; axis < extents_.size(); ++axis) names.push_back(fmt::format("j{}", axis));
    int depth = 0;
    for (const size_t axis : loop_order(0, outer_axes_)) {
      if (!by_lines_ || axis != lane_axis_) names[axis] = fmt::format("i[{}]", depth++);
    }
    return names;
  }

  void open_outer_loops() {
    std::vector<std::string> extents;
    Size units = 1;
    Size ordered_units = 1;  // That a scatter must write one after another.
    for (const size_t axis : loop_order(0, outer_axes_)) {
      extents.push_back(writer_.size(extents_[axis]));
      const Size steps = axis == lane_axis_ ? ceil_divide(extents_[axis], kernels::granule) : extents_[axis];
      units = units * steps;
      if (kernel_.shape.is_serial() && axis != independent_axis_) ordered_units = ordered_units * steps;
    }
    if (extents.empty()) extents.emplace_back("1");

    const Size unit_elements = max(row_length_, 1) * (lanes_within_rows() ? 1 : kernels::granule);
    const Size task_elements =
        min(max(floor_divide(elements(), enough_tasks), elements_per_task), elements_per_long_task);
    ordered_units = max(ordered_units, 1);
    const Size per_task = ceil_divide(task_elements, unit_elements * ordered_units) * ordered_units;
    writer_.kernel().tasks = ceil_divide(units, per_task);
    const auto open = [&](std::string_view loop, std::string_view parameters) {
      writer_.line("{}({{{}}}, {}, task, [&](const auto& i{}) WOOTZ_INLINE_LAMBDA {{", loop, joined(extents),
                   writer_.size(per_task), parameters);
    };
    if (lanes_within_rows()) return open("for_each_row", "");
    if (by_lines_) return open("for_each_line", ", Index begin, Index end");
    open("for_each_vector", ", auto n");
  }

  // The hardware's own prefetching stops at the end of each page.
  void prefetch_along_lanes() {
    std::vector<std::string> ahead = coordinates();
    ahead.back() += fmt::format(" + {}", prefetched_elements);
    Elementwise(writer_, graph_, kernel_, ahead, lane_axis_).prefetch_inputs();
  }

  // Each sweep asks for a share of the next row, so that memory is never idle.
  void prefetch_next_row(int sweep) {
    const int shares = sweeps_.count() - (sweeps_.is_per_row(kernel_.members.back()) ? 1 : 0);
    std::vector<std::string> ahead = coordinates();
    ahead[outer_axes_ - 1] = fmt::format("({} + 1)", ahead[outer_axes_ - 1]);
    if (shares > 1) {
      ahead.back() = fmt::format("Index(u64({} + {} * {}) / {})", ahead.back(), sweep,
                                 writer_.size(extents_.back()), shares);
    }
    Elementwise(writer_, graph_, kernel_, ahead, lane_axis_).prefetch_inputs();
  }

  std::string declare_accumulator(const Node& node) {
    const ScalarOp op = combiner_of(node);
    const DType dtype = node.type.dtype;
    std::string name = writer_.new_name("running");
    const std::string identity = literal(dtype, identity_of(op, dtype));
    // Only a float32 sum needs blocks. A block of a product could overflow after a factor of 0.
    if (node.is<Scan>() && (dtype != DType::f32 || op != ScalarOp::add)) {
      writer_.line("InOrder<{}, {}> {}({});", type_name(dtype), info(op).name, name, identity);
    } else {
      const bool alternates = lanes_within_rows() && may_have_long_lines();
      writer_.line("Accumulator<{}, {}, {}> {}({});", type_name(dtype), info(op).name, alternates, name,
                   identity);
    }
    return name;
  }

  bool keeps_across_rows() const { return std::ranges::any_of(kept_, &KeptValue::spans_rows); }

  void declare_row_memories(Elementwise& row) {
    std::vector<std::vector<NodeId>> needed;
    for (int sweep = 0; sweep < sweeps_.count(); ++sweep) needed.push_back(sweeps_.needed_in(sweep));
    kept_ = choose_kept_values(graph_, kernel_, needed);
    const Size granules = ceil_divide(min(row_length_, kernels::longest_kept_row), kernels::granule);
    writer_.kernel().scratch_bytes = granules * kernels::granule * sizeof(float) * kept_.size();
    for (size_t i = 0; i < kept_.size(); ++i) {
      writer_.line("const RowMemory kept{0}(call, {0}, {1});", i, writer_.size(row_length_));
      row.keep(kept_[i].id, fmt::format("kept{}", i), kept_[i].spans_rows ? "like_last_row" : "");
    }
    if (keeps_across_rows()) writer_.line("bool like_last_row = false;");
  }

  void write_vector(Elementwise& vector) {
    if (may_stream()) {
      vector.set_streaming("streams");
      prefetch_along_lanes();
    }
    vector.store_results();
  }

  void write_line(Elementwise& line) {
    line.check_line_indices();
    writer_.line("along(begin, end, [&](Index j{}, auto n) WOOTZ_INLINE_LAMBDA {{", *lane_axis_);
    write_vector(line);
    writer_.line("}});");
  }

  void write_row(Elementwise& row) {
    if (lanes_within_rows()) row.set_count("one");
    for (int sweep = 0; sweep < sweeps_.count(); ++sweep) {
      for (const NodeId id : sweeps_.row_values(sweep)) row.value(id);
      for (const NodeId id : sweeps_.row_results(sweep)) row.store(id);
      write_sweep(row, sweep);
    }
    if (keeps_across_rows())
      writer_.line("like_last_row = i[{}] + 1 < {};", outer_axes_ - 1,
                   writer_.size(extents_[outer_axes_ - 1]));
  }

  void write_sweep(Elementwise& row, int sweep) {
    const Sweep work = sweeps_.sweep(sweep);
    if (work.is_empty()) return;
    std::unordered_map<NodeId, std::string> accumulators;
    for (const NodeId id : work.accumulated) accumulators[id] = declare_accumulator(graph_[id]);

    const std::vector<size_t> axes = loop_order(outer_axes_, extents_.size());
    Elementwise element = row;
    for (const size_t axis : axes) {
      if (axis == lane_axis_) {
        // An empty line uses no index.
        if (extents_[axis].range().min > 0) element.check_line_indices();
        writer_.line("along(0, {1}, [&](Index j{0}, auto n) WOOTZ_INLINE_LAMBDA {{", axis,
                     writer_.size(extents_[axis]));
      } else {
        writer_.line("for (Index j{0} = 0; j{0} < {1}; ++j{0}) {{", axis, writer_.size(extents_[axis]));
      }
    }
    element.set_count("n");
    if (may_stream()) {
      element.set_streaming("streams");
      if (outer_axes_ > 0) prefetch_next_row(sweep);
    }
    for (const NodeId id : work.accumulated) {
      const std::string taken = element.value(graph_[id].operands[0]);
      writer_.line("{}.take({}, {});", accumulators[id], taken, lanes_within_rows() ? "n" : "All{}");
      if (graph_[id].is<Scan>()) element.define(id, accumulators[id] + ".each_lane()");
    }
    for (const NodeId id : work.stored) element.store(id);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
      writer_.line("}}{}", *axis == lane_axis_ ? ");" : "");

    for (size_t i = 0; i < kept_.size(); ++i) {
      if (!kept_[i].spans_rows && element.has_value(kept_[i].id))
        row.keep(kept_[i].id, fmt::format("kept{}", i), "true");
    }
    for (const NodeId id : work.accumulated) {
      if (!graph_[id].is<Reduce>()) continue;
      row.define(
          id, writer_.constant(accumulators[id] + (lanes_within_rows() ? ".all_lanes()" : ".each_lane()")));
    }
  }

  Writer& writer_;
  const Graph& graph_;
  const Kernel& kernel_;
  const LoopNest& nest_;
  Shape extents_;
  Sweeps sweeps_;
  size_t outer_axes_ = 0;
  Size row_length_;
  std::optional<size_t> lane_axis_;         // None if there is no axis to use.
  bool by_lines_ = false;                   // A kernel without rows has something to do once for each line.
  std::optional<size_t> independent_axis_;  // Only of a scatter.

  std::vector<KeptValue> kept_;
};

}  // namespace

void write_loops(Writer& writer, const Graph& graph, const Kernel& kernel) {
  LoopSchedule(writer, graph, kernel).write();
}

}  // namespace wootz::codegen::cpu
