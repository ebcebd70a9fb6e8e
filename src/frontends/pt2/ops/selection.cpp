#include "compiler/ops/selection.hpp"
#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/detection.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"

// Operators that keep the elements that data chooses.

namespace wootz::pt2 {
namespace {

using ops::Value;

Results nonzero_static(AtenCall& c) {
  return ops::first_nonzero(c.value("self"), c.size("size"), c.size("fill_value", -1));
}

Results nonzero_by_axis(AtenCall& c) {
  const Value mask = c.value(c.has("self") ? "self" : "condition");
  return ops::true_coordinates(ops::with_an_axis(mask));
}

// Each piece is a Python slice from one index to the next.
Results split_at_indices(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const Value indices = c.value_as("tensor_indices_or_sections", DType::i64);
  require(x.rank() > 0 && indices.rank() == 1,
          "a tensor may give the indices, but not the number of sections");
  const int axis = c.axis("dim", x.rank(), 0);
  const ir::Size& extent = x.shape()[axis];
  const auto count = std::ssize(c.node().outputs) - 1;
  c.builder().guard_equal(indices.extent(0), count, "the numbers of indices here and in the export");
  const Value end = c.builder().fill_size({}, extent);
  const Value zero = ops::like(end, 0);
  const Value cuts = ops::select(indices < zero, maximum(indices + end, zero), minimum(indices, end));
  std::vector<Tensor> pieces;
  ir::Size start = 0;
  for (int64_t i = 0; i <= count; ++i) {
    const ir::Size stop = i == count ? extent : ops::measure(ops::pick(cuts, 0, i), {0, extent.range().max});
    learn_offset(c, i, axis, start);
    pieces.push_back(narrowed(x, axis, start, ir::max(stop - start, 0)));
    start = stop;
  }
  return pieces;
}

constexpr Lowering selection_table[] = {
    {"nonzero argwhere", [](AtenCall& c) { return ops::nonzero(c.value("self")); }},
    {"nonzero_numpy where.default", nonzero_by_axis},
    {"masked_select", [](AtenCall& c) { return ops::masked_select(c.value("self"), c.value("mask")); }},
    {"nonzero_static", nonzero_static},
    {"tensor_split.tensor_indices_or_sections", split_at_indices},
    {"torchvision.nms.default",
     [](AtenCall& c) { return ops::nms(c.value("dets"), c.value("scores"), c.real("iou_threshold")); }},
};

}  // namespace

std::span<const Lowering> selection_lowerings() { return selection_table; }

}  // namespace wootz::pt2
