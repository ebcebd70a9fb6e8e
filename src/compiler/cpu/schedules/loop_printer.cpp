// Prints a LoopSchedule as C++, in the terms of cpu/kernels/loops.hpp.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "compiler/codegen/elementwise.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/loop.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

class LoopPrinter {
 public:
  LoopPrinter(Writer& writer, const Graph& graph, const fusion::Kernel& kernel, const LoopSchedule& schedule)
      : writer_(writer), graph_(graph), kernel_(kernel), schedule_(schedule) {}

  void write() {
    writer_.kernel().header = "checks.hpp";
    writer_.kernel().tasks = schedule_.tasks.count;
    Elementwise body = elementwise_at(coordinates());
    for (const NodeId id : schedule_.hoisted) body.value(id);
    for (const NodeId id : schedule_.tabulated) body.tabulate(id);
    if (const std::optional<Streaming>& streaming = schedule_.streaming) {
      writer_.line("const bool streams = {} >= {};", writer_.size(streaming->result_bytes),
                   streaming->min_bytes);
    }
    if (schedule_.rows) declare_kept_rows(body);

    open_outer_loops();
    if (schedule_.rows) {
      write_row(body);
    } else if (schedule_.tasks.body == TaskSplit::Body::line) {
      write_line(body);
    } else if (schedule_.tasks.body == TaskSplit::Body::tile) {
      write_tile(body);
    } else {
      write_vector(body);
    }
    close_outer_loops();
    if (schedule_.streaming) writer_.line("if (streams) isa::fence_streams();");
  }

 private:
  using Accumulators = std::unordered_map<NodeId, std::string>;

  bool lanes_within_rows() const { return schedule_.tasks.body == TaskSplit::Body::row; }
  // Whether the only outer loop is along the lanes, as for dense pointwise operations.
  bool is_flat() const {
    const TaskSplit& tasks = schedule_.tasks;
    return tasks.body == TaskSplit::Body::vector && tasks.strip == 1 && tasks.axes.size() == 1 &&
           schedule_.lane_axis;
  }
  std::string extent(size_t axis) { return writer_.size(schedule_.extents[axis]); }
  // The axis that steps from each row to the next, where the lanes are within rows.
  size_t next_row_axis() const { return schedule_.tasks.axes.size() - 1; }

  Elementwise elementwise_at(std::vector<std::string> coordinates) {
    return {writer_, graph_, kernel_, std::move(coordinates), schedule_.lane_axis};
  }

  // Those of the outer loops are in the array `i`. Each other axis has a variable.
  std::vector<std::string> coordinates() const {
    std::vector<std::string> names;
    for (size_t axis = 0; axis < schedule_.extents.size(); ++axis) names.push_back(fmt::format("j{}", axis));
    const TaskSplit& tasks = schedule_.tasks;
    const size_t in_body = tasks.body == TaskSplit::Body::tile                ? 2
                           : tasks.body == TaskSplit::Body::line || is_flat() ? 1
                                                                              : 0;
    const size_t in_array = tasks.axes.size() - in_body;
    for (size_t depth = 0; depth < in_array; ++depth) names[tasks.axes[depth]] = fmt::format("i[{}]", depth);
    return names;
  }

  // A loop over the vectors of a range of the lanes' axis. Its body has their count as `n`.
  void open_lanes(std::string_view begin, std::string_view end) {
    const size_t axis = *schedule_.lane_axis;
    if (!schedule_.has_only_whole_vectors)
      return writer_.line("along({}, {}, [&](Index j{}, auto n) WOOTZ_INLINE_LAMBDA {{", begin, end, axis);
    writer_.line("for (Index j{0} = {1}; j{0} < {2}; j{0} += lanes) {{", axis, begin, end);
    writer_.line("const All n;");
  }
  void close_lanes() { writer_.line("}}{}", schedule_.has_only_whole_vectors ? "" : ");"); }

  void open_outer_loops() {
    const TaskSplit& tasks = schedule_.tasks;
    if (is_flat()) {
      writer_.line("const Index per_task = {} * granule;", writer_.size(tasks.units_per_task));
      writer_.line("const Index task_end = least((task + 1) * per_task, {});", extent(tasks.axes[0]));
      return open_lanes("task * per_task", "task_end");
    }
    std::vector<std::string> extents;
    for (const size_t axis : tasks.axes) extents.push_back(extent(axis));
    if (extents.empty()) extents.emplace_back("1");
    const auto open = [&](std::string_view loop, std::string_view parameters) {
      writer_.line("{}({{{}}}, {}, task, [&](const auto& i{}) WOOTZ_INLINE_LAMBDA {{", loop, joined(extents),
                   writer_.size(tasks.units_per_task), parameters);
    };
    switch (tasks.body) {
      case TaskSplit::Body::vector:
        return open(schedule_.has_only_whole_vectors ? fmt::format("for_each_strip<{}>", tasks.strip)
                                                     : "for_each_vector",
                    ", auto n");
      case TaskSplit::Body::line: return open("for_each_line", ", Index begin, Index end");
      case TaskSplit::Body::row: return open("for_each_row", "");
      case TaskSplit::Body::tile: return open("for_each_tile", ", Index height, Index width");
    }
  }

  void close_outer_loops() {
    if (is_flat()) return close_lanes();
    writer_.line("}});");
  }

  void write_vector(Elementwise& vector) {
    if (schedule_.streaming) {
      vector.set_streaming("streams");
      std::vector<std::string> ahead = coordinates();
      ahead.back() += fmt::format(" + {}", schedule_.streaming->prefetch_distance);
      elementwise_at(ahead).prefetch_inputs();
    }
    const LoopOrder& short_axes = schedule_.tasks.short_axes;
    for (const size_t axis : short_axes) writer_.open_loop(fmt::format("j{}", axis), schedule_.extents[axis]);
    vector.store_results();
    for (size_t i = 0; i < short_axes.size(); ++i) writer_.line("}}");
  }

  void write_line(Elementwise& line) {
    for (const NodeId id : schedule_.indexed_per_line) line.hoist_indices(id);
    open_lanes("begin", "end");
    write_vector(line);
    close_lanes();
  }

  void write_tile(Elementwise& vector) {
    const LoopOrder& axes = schedule_.tasks.axes;
    std::vector<std::string> corner = coordinates();
    const std::string row = std::exchange(corner[axes.end()[-2]], fmt::format("i[{}]", axes.size() - 2));
    const std::string column = std::exchange(corner[axes.back()], fmt::format("i[{}]", axes.size() - 1));
    const std::string& top = corner[axes.end()[-2]];
    const std::string& left = corner[axes.back()];

    int64_t bytes = 0;
    std::vector<std::string> tiles;
    for (const NodeId id : schedule_.transposed) {
      const std::string source = elementwise_at(corner).address(id);
      writer_.line("const auto* {} = transposed(call, {}, {}, {}, height, width);",
                   tiles.emplace_back(writer_.new_name("tile")), bytes, source,
                   writer_.size(stride_along(graph_, kernel_, id, axes.back())));
      bytes += kernels::tile_side * kernels::tile_side * byte_size(graph_[id].type.dtype);
    }
    writer_.kernel().scratch_bytes = bytes;

    writer_.line("for (Index {0} = {1}; {0} < {1} + height; ++{0}) {{", row, top);
    writer_.line("along({0}, {0} + width, [&](Index {1}, auto n) WOOTZ_INLINE_LAMBDA {{", left, column);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const std::string load =
          fmt::format("load({} + ({} - {}) * tile_side + ({} - {}), n)", tiles[i], row, top, column, left);
      vector.define(schedule_.transposed[i], writer_.constant(load));
    }
    vector.store_results();
    writer_.line("}});");
    writer_.line("}}");
  }

  bool keeps_across_rows() const { return std::ranges::any_of(schedule_.rows->kept, &KeptValue::spans_rows); }

  void declare_kept_rows(Elementwise& row) {
    const RowSchedule& rows = *schedule_.rows;
    writer_.kernel().scratch_bytes = rows.scratch_bytes;
    for (size_t i = 0; i < rows.kept.size(); ++i) {
      writer_.line("const RowMemory kept{0}(call, {0}, {1});", i, writer_.size(rows.length));
      row.keep(rows.kept[i].id, fmt::format("kept{}", i), rows.kept[i].spans_rows ? "like_last_row" : "");
    }
    if (keeps_across_rows()) writer_.line("bool like_last_row = false;");
  }

  void write_row(Elementwise& first) {
    if (lanes_within_rows()) first.set_count("one");
    std::vector<Elementwise> strip;
    for (int64_t i = 0; i < schedule_.tasks.strip; ++i) strip.push_back(first.neighbour(i));
    const std::vector<Sweep>& sweeps = schedule_.rows->sweeps;
    for (size_t number = 0; number < sweeps.size(); ++number) {
      for (Elementwise& row : strip) {
        for (const NodeId id : sweeps[number].row_values) row.value(id);
        for (const NodeId id : sweeps[number].row_results) row.store(id);
      }
      if (sweeps[number].has_loop()) write_sweep(strip, sweeps[number], number);
    }
    if (keeps_across_rows())
      writer_.line("like_last_row = i[{}] + 1 < {};", next_row_axis(), extent(next_row_axis()));
  }

  std::string accumulator_type(NodeId id) const {
    const std::string_view combine = info(combiner_of(graph_[id])).name;
    const std::string_view type = type_name(graph_[id].type.dtype);
    switch (schedule_.rows->accumulations.at(id)) {
      case Accumulation::sequential: return fmt::format("InOrder<{}, {}>", type, combine);
      case Accumulation::blocked: return fmt::format("Accumulator<{}, {}, false>", type, combine);
      case Accumulation::interleaved: return fmt::format("Accumulator<{}, {}, true>", type, combine);
      case Accumulation::sequential_scan: return fmt::format("SequentialScan<{}, {}>", type, combine);
      case Accumulation::parallel_scan: return fmt::format("ParallelScan<{}, {}>", type, combine);
    }
    unreachable();
  }

  std::string declare_accumulator(NodeId id) {
    std::string name = writer_.new_name("running");
    writer_.line("{} {}({});", accumulator_type(id), name, identity_literal(graph_[id]));
    return name;
  }

  void open_inner_loops(Elementwise& element) {
    for (const size_t axis : schedule_.rows->axes) {
      if (axis != schedule_.lane_axis) {
        writer_.open_loop(fmt::format("j{}", axis), schedule_.extents[axis]);
        continue;
      }
      for (const NodeId id : schedule_.indexed_per_line) element.hoist_indices(id);
      open_lanes("0", extent(axis));
    }
  }

  void close_inner_loops() {
    const LoopOrder& axes = schedule_.rows->axes;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      if (*axis == schedule_.lane_axis) {
        close_lanes();
      } else {
        writer_.line("}}");
      }
    }
  }

  void prefetch_next_row(size_t part, size_t parts) {
    std::vector<std::string> ahead = coordinates();
    ahead[next_row_axis()] = fmt::format("({} + 1)", ahead[next_row_axis()]);
    if (parts > 1) {
      ahead.back() =
          fmt::format("Index(u64({} + {} * {}) / {})", ahead.back(), part, extent(ahead.size() - 1), parts);
    }
    elementwise_at(ahead).prefetch_inputs();
  }

  void write_sweep(std::vector<Elementwise>& strip, const Sweep& sweep, size_t number) {
    std::vector<Accumulators> accumulators(strip.size());
    for (Accumulators& names : accumulators) {
      for (const NodeId id : sweep.accumulated) names[id] = declare_accumulator(id);
    }
    std::vector<Elementwise> elements = strip;
    open_inner_loops(elements.front());
    for (const NodeId id : schedule_.indexed_per_strip) elements.front().hoist_indices(id);
    for (size_t i = 0; i < strip.size(); ++i) {
      if (i > 0) elements[i].share_invariants_of(elements.front());
      write_element(elements[i], sweep, number, accumulators[i]);
    }
    close_inner_loops();
    for (size_t i = 0; i < strip.size(); ++i) finish_sweep(strip[i], elements[i], sweep, accumulators[i]);
  }

  void write_element(Elementwise& element, const Sweep& sweep, size_t number,
                     const Accumulators& accumulators) {
    element.set_count("n");
    if (const std::optional<Streaming>& streaming = schedule_.streaming) {
      element.set_streaming("streams");
      if (streaming->next_row_parts > 0) prefetch_next_row(number, streaming->next_row_parts);
    }
    for (const NodeId id : sweep.accumulated) {
      const std::string term = element.value(graph_[id].operands[0]);
      const std::string& running = accumulators.at(id);
      if (graph_[id].is<Scan>() && lanes_within_rows()) {
        element.define(id, writer_.constant(fmt::format("{}.take({}, n)", running, term)));
        continue;
      }
      writer_.line("{}.take({}, {});", running, term, lanes_within_rows() ? "n" : "All{}");
      if (graph_[id].is<Scan>()) element.define(id, running + ".each_lane()");
    }
    for (const NodeId id : sweep.stored) element.store(id);
  }

  void finish_sweep(Elementwise& row, const Elementwise& element, const Sweep& sweep,
                    const Accumulators& accumulators) {
    // Later sweeps read back what this one has put in scratch memory.
    const std::vector<KeptValue>& kept = schedule_.rows->kept;
    for (size_t i = 0; i < kept.size(); ++i) {
      if (!kept[i].spans_rows && element.has_value(kept[i].id))
        row.keep(kept[i].id, fmt::format("kept{}", i), "true");
    }
    const char* total = lanes_within_rows() ? ".all_lanes()" : ".each_lane()";
    for (const NodeId id : sweep.accumulated) {
      if (graph_[id].is<Reduce>()) row.define(id, writer_.constant(accumulators.at(id) + total));
    }
  }

  Writer& writer_;
  const Graph& graph_;
  const fusion::Kernel& kernel_;
  const LoopSchedule& schedule_;
};

}  // namespace

void write_loops(Writer& writer, const Graph& graph, const fusion::Kernel& kernel,
                 const LoopSchedule& schedule) {
  LoopPrinter(writer, graph, kernel, schedule).write();
}

}  // namespace wootz::codegen::cpu
