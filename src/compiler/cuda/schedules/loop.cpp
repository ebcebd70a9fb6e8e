// A kernel without a contraction. Without rows, each thread takes one vector of up to 16 bytes. With rows, a
// team of threads takes each, and sweeps along it once for each round of reductions.

#include <algorithm>

#include "compiler/codegen/elementwise.hpp"
#include "compiler/codegen/sweeps.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"
#include "compiler/cuda/schedules/schedules.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/builder.hpp"

namespace wootz::codegen::cuda {

using namespace ops;

namespace {

constexpr int block_threads = 256;
constexpr int largest_team = 512;  // Each of its threads may still have 128 registers.
constexpr int64_t access_bytes = 16;
constexpr int most_lanes = 8;
// About as many as a large GPU runs at once. Fewer should each have as little to do as can be.
constexpr int64_t enough_threads = 1 << 17;
// In one thread they would take longer than a copy to the CPU and back.
constexpr int64_t most_ordered_writes = 4096;

// How the kernel moves through some memory.
struct Stream {
  DType dtype;
  std::vector<Size> strides;  // Along each axis of the loop nest.
  Size offset;
  bool is_written;
};

class LoopSchedule {
 public:
  LoopSchedule(StepWriter& step, const Graph& graph, const Kernel& kernel)
      : step_(step),
        writer_(step.new_kernel()),
        graph_(graph),
        kernel_(kernel),
        extents_(kernel.shape.nest().extents()),
        coordinates_(extents_.size()) {
    find_streams();
  }

  void write() && {
    const Grid grid = kernel_.shape.rows()        ? write_rows()
                      : kernel_.shape.is_serial() ? write_scatter()
                                                  : write_map();
    step_.launch(std::move(writer_), "loops.hpp", grid);
  }

 private:
  using Axes = std::vector<size_t>;

  void find_streams() {
    const auto add = [&](DType dtype, const Shape& shape, const Access& access, bool is_written) {
      streams_.push_back(
          {dtype, kernel_.shape.nest().strides_of(shape, access.strides), access.offset, is_written});
    };
    for (const NodeId member : kernel_.members) {
      const Node& node = graph_[member];
      if (node.is<Reinterpret>()) add(node.type.dtype, node.type.shape, access_of(node), false);
      if (const auto* gather = node.as<Gather>())
        add(node.type.dtype, node.type.shape, gather->access, false);
      if (std::ranges::count(kernel_.results, member) > 0) {
        const auto* update = node.as<Update>();
        add(node.type.dtype, update ? iteration_shape(graph_, node) : node.type.shape,
            update ? update->access : access_of(node), true);
      }
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Node& operand = graph_[node.operands[i]];
        const Node& source = graph_[source_of(graph_, node.operands[i])];
        if (takes_elementwise(node, i) && !is_literal(source) && source.kernel != node.kernel)
          add(operand.type.dtype, operand.type.shape, access_of(operand), false);
      }
    }
  }

  Axes axes_between(size_t first, size_t end) const {
    Axes axes;
    for (size_t axis = first; axis < end; ++axis) axes.push_back(axis);
    return axes;
  }

  Size elements_of(const Axes& axes) const {
    Size elements = 1;
    for (const size_t axis : axes) elements = elements * extents_[axis];
    return elements;
  }

  // How much of the kernel's memory neighbours along an axis find side by side. A scattered write costs most.
  int density_along(size_t axis) const {
    int density = 0;
    for (const Stream& stream : streams_)
      density += stream.strides[axis] != 1 ? 0 : stream.is_written ? 3 : 2;
    return density;
  }

  Axes with_densest_last(Axes axes) const {
    if (axes.empty()) return axes;
    const auto densest = std::ranges::max_element(axes.rbegin(), axes.rend(), {},
                                                  [&](size_t axis) { return density_along(axis); });
    std::rotate(std::prev(densest.base()), densest.base(), axes.end());
    return axes;
  }

  // Several lanes pay only if some access takes them in one instruction.
  int lanes_along(const Axes& axes) const {
    int64_t lanes = 1;
    for (const Stream& stream : streams_) {
      if (axes.empty() || stream.strides[axes.back()] != 1) continue;
      int64_t wide = std::min<int64_t>(access_bytes / byte_size(stream.dtype), most_lanes);
      while (wide > 1 && (wide > extents_[axes.back()].range().max ||
                          !is_aligned(stream.offset, stream.strides, axes.back(), wide)))
        wide /= 2;
      lanes = std::max(lanes, wide);
    }
    return static_cast<int>(lanes);
  }

  Size vectors_of(const Axes& axes, int lanes) const {
    if (axes.empty()) return 1;
    return elements_of({axes.begin(), axes.end() - 1}) * ceil_divide(extents_[axes.back()], lanes);
  }

  // Names the axes after the elements of `array`, and gives the list of their extents.
  std::string enumerate(const Axes& axes, std::string_view array, std::vector<std::string> extents = {}) {
    for (const size_t axis : axes) {
      coordinates_[axis] = fmt::format("{}[{}]", array, extents.size());
      extents.push_back(writer_.size(extents_[axis]));
    }
    return fmt::format("{{{}}}", extents.empty() ? "1" : joined(extents));
  }

  std::string count_along(const Axes& axes, int lanes) const {
    return count_type(axes.empty() ? 1 : extents_[axes.back()], lanes);
  }

  Elementwise elements(const Axes& axes, int lanes) {
    Elementwise elementwise(writer_, graph_, kernel_, coordinates_,
                            axes.empty() ? std::nullopt : std::optional(axes.back()));
    elementwise.set_aligned_lanes(lanes);
    return elementwise;
  }

  // Small blocks spread a small kernel over more multiprocessors.
  static Grid grid_of(const Size& threads) {
    const auto size =
        static_cast<int>(power_of_two_in(estimate(threads) / 128, 2 * warp_threads, block_threads));
    return {ceil_divide(threads, size), size};
  }

  Grid write_map() {
    const Axes axes = with_densest_last(axes_between(0, extents_.size()));
    const int lanes = lanes_along(axes);
    writer_.line("for_each_vector<{}>({}, [&](const auto& i, auto n) {{", count_along(axes, lanes),
                 enumerate(axes, "i"));
    elements(axes, lanes).store_results();
    writer_.line("}});");
    return grid_of(vectors_of(axes, lanes));
  }

  // Writes that can meet stay in one thread, in order. If no two indices share memory, threads take different
  // slices, and different shares of the indices.
  Grid write_scatter() {
    const Node& node = graph_[kernel_.members.back()];
    const Update& update = *node.as<Update>();
    const Shape& shape = iteration_shape(graph_, node);
    const std::vector<Size> strides = kernel_.shape.nest().strides_of(shape, update.access.strides);
    const bool is_separable = writes_apart(update, extents_, strides);
    Axes slices;
    Axes ordered;
    for (size_t axis = 0; axis < extents_.size(); ++axis)
      (is_separable && strides[axis] != 0 ? slices : ordered).push_back(axis);
    if (!is_separable && estimate(elements_of(ordered)) > most_ordered_writes)
      step_.refuse("its writes may overlap, so they must be made one by one");

    slices = with_densest_last(slices);
    const Node& index = graph_[node.operands.back()];
    const bool lanes_share_index =
        !slices.empty() &&
        kernel_.shape.nest().strides_of(shape, access_of(index).strides)[slices.back()] == 0;
    const int lanes = lanes_share_index ? lanes_along(slices) : 1;
    const Size vectors = vectors_of(slices, lanes);
    const int64_t wanted_shares =
        std::min(estimate(elements_of(ordered)), enough_threads / std::max<int64_t>(estimate(vectors), 1));
    const int64_t shares = is_separable ? power_of_two_in(wanted_shares, 1, 1024) : 1;

    writer_.line("for_each_vector<{}>({}, [&](const auto& i, auto n) {{", count_along(slices, lanes),
                 enumerate(slices, "i", {std::to_string(shares)}));
    for (const size_t axis : ordered) {
      coordinates_[axis] = fmt::format("j{}", axis);
      writer_.line("for (Index j{0} = 0; j{0} < {1}; ++j{0}) {{", axis, writer_.size(extents_[axis]));
    }
    Elementwise vector = elements(slices, lanes);
    if (shares > 1) {
      const std::string name = vector.value(node.operands.back());
      writer_.line("if (share_of({}[0], {}, {}) != i[0]) continue;", name,
                   writer_.size(update.indexed.back().extent), shares);
    }
    vector.store_results();
    for (size_t i = 0; i < ordered.size(); ++i) writer_.line("}}");
    writer_.line("}});");
    return grid_of(vectors * shares);
  }

  int choose_team(const Axes& outer, const Axes& inner, int lanes) const {
    const int64_t rows = estimate(elements_of(outer));
    const int64_t vectors = estimate(vectors_of(inner, lanes));
    // Neighbouring threads should read neighbouring elements, also where those are in different rows.
    const bool dense_across =
        !outer.empty() && !inner.empty() && density_along(outer.back()) > density_along(inner.back()) + 3;
    if (dense_across && (vectors <= 256 || rows >= enough_threads / 16)) return 1;
    const int64_t wanted =
        std::clamp<int64_t>(enough_threads / std::max<int64_t>(rows, 1), vectors / 8, vectors);
    return static_cast<int>(power_of_two_in(wanted, 1, sweeps_->has_scans() ? warp_threads : largest_team));
  }

  Grid write_rows() {
    sweeps_.emplace(graph_, kernel_);
    const size_t outer_axes = kernel_.shape.nest().axes_outside(*kernel_.shape.rows());
    const Axes outer = with_densest_last(axes_between(0, outer_axes));
    Axes inner = axes_between(outer_axes, extents_.size());
    if (!sweeps_->has_scans()) inner = with_densest_last(inner);
    const int lanes = sweeps_->has_scans() ? 1 : lanes_along(inner);
    const int team = choose_team(outer, inner, lanes);

    writer_.line("constexpr Team<{}> team{{}};", team);
    writer_.line("for_each_row<{}>({}, [&](const auto& i) {{", team, enumerate(outer, "i"));
    const std::string row_extents = enumerate(inner, "j");
    const std::string loop = sweeps_->has_scans()
                                 ? fmt::format("team.along_together({}", row_extents)
                                 : fmt::format("team.along<{}>({}", count_along(inner, lanes), row_extents);
    Elementwise row = elements(inner, lanes);
    row.set_count("All<1>{}");
    for (int sweep = 0; sweep < sweeps_->count(); ++sweep) {
      for (const NodeId id : sweeps_->row_values(sweep)) row.value(id);
      for (const NodeId id : sweeps_->row_results(sweep)) store_once(row, id);
      write_sweep(row, sweep, loop);
    }
    writer_.line("}});");
    return team > warp_threads ? Grid{elements_of(outer), team} : grid_of(elements_of(outer) * team);
  }

  void store_once(Elementwise& row, NodeId id) {
    if (graph_[id].is<Update>()) {
      row.value(graph_[id].operands[1]);
      writer_.line("team.barrier();  // All have read what this overwrites.");
    }
    writer_.line("if (team.rank() == 0) {{");
    Elementwise(row).store(id);
    writer_.line("}}");
  }

  void write_sweep(Elementwise& row, int sweep, const std::string& loop) {
    const Sweep work = sweeps_->sweep(sweep);
    if (work.is_empty()) return;
    std::vector<std::string> accumulators;
    for (const NodeId id : work.accumulated) {
      const ScalarOp op = combiner_of(graph_[id]);
      const DType dtype = graph_[id].type.dtype;
      writer_.line("Accumulator {}(team, {}, [](auto a, auto b) {{ return {}(a, b); }});",
                   accumulators.emplace_back(writer_.new_name("running")),
                   literal(dtype, identity_of(op, dtype)), info(op).name);
    }
    writer_.line("{}, [&](const auto& j, auto n) {{", loop);
    Elementwise element = row;
    element.set_count("n");
    for (size_t i = 0; i < accumulators.size(); ++i) {
      const NodeId id = work.accumulated[i];
      const std::string taken = element.value(graph_[id].operands[0]);
      if (graph_[id].is<Scan>()) {
        element.define(id, writer_.constant(fmt::format("{}.scan({}, n)", accumulators[i], taken)));
      } else {
        writer_.line("{}.take({}, n);", accumulators[i], taken);
      }
    }
    for (const NodeId id : work.stored) element.store(id);
    writer_.line("}});");
    for (size_t i = 0; i < accumulators.size(); ++i) {
      const NodeId id = work.accumulated[i];
      if (graph_[id].is<Reduce>()) row.define(id, writer_.constant(accumulators[i] + ".of_team()"));
    }
  }

  StepWriter& step_;
  Writer writer_;
  const Graph& graph_;
  const Kernel& kernel_;
  Shape extents_;
  std::vector<std::string> coordinates_;  // For each axis.
  std::vector<Stream> streams_;
  std::optional<Sweeps> sweeps_;  // If it has rows.
};

}  // namespace

void write_loops(StepWriter& step, const Graph& graph, const Kernel& fused) {
  LoopSchedule(step, graph, fused).write();
}

}  // namespace wootz::codegen::cuda
