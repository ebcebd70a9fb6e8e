#include "compiler/ops/slicing.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/padding.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Cutting axes shorter, and padding them.

namespace wootz::onnx {
namespace {

using ir::Size;
using ir::Sizes;
using ops::Value;

// Exporters write "as far as it goes" as an extreme of int32 or of int64. Such a number stays out of
// formulas, which it would only clutter or overflow.
bool reaches_past(OnnxCall& c, const Size& number, const Size& extent) {
  if (!number.is_static() || (number.value() < INT32_MAX && number.value() > -INT32_MAX)) return false;
  const int64_t reach = number.value() > 0 ? number.value() : -(number.value() + 1);
  const Size reaches = ir::less_equal(extent, reach);
  if (reaches == 0) return false;
  c.builder().guard(reaches, fmt::format("{} <= {}", extent, reach));
  return true;
}

Size slice_bound(OnnxCall& c, const Size& bound, const Size& extent) {
  if (!reaches_past(c, bound, extent)) return ops::wrapped_position(bound, extent);
  return bound.value() > 0 ? extent : -1;
}

// All steps that leave the axis at once are alike, and a short one cannot overflow a stride.
Size slice_step(OnnxCall& c, const Size& step, const Size& extent) {
  c.builder().guard(1 - ir::equal(step, 0), "a step that is not 0");
  if (step.is_static() && !reaches_past(c, step, extent)) return step;
  const Size longest = ir::max(extent, 1);
  return ir::max(ir::min(step, longest), -longest);
}

Results lower_slice(OnnxCall& c) {
  const Value x = moved_input(c);
  const Sizes starts = listed_sizes(c, "starts", 1);
  const Sizes ends = listed_sizes(c, "ends", 2);
  require(std::ssize(starts) <= x.rank(), "it has {} starts for {} axes", starts.size(), x.rank());
  const std::vector<int> axes =
      listed_axes(c, 3, x.rank()).value_or(ops::all_axes(static_cast<int>(starts.size())));
  const Sizes steps = c.has(4) ? c.sizes(4) : Sizes(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
          "its starts, ends, axes and steps differ in length");
  ops::Layout layout = ops::Layout::dense(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& extent = x.extent(axes[i]);
    layout = sliced(layout, axes[i], slice_bound(c, starts[i], extent), slice_bound(c, ends[i], extent),
                    slice_step(c, steps[i], extent));
  }
  return moved_result(c, read_view(x, layout));
}

Sizes split_lengths(OnnxCall& c, const Size& extent) {
  if (c.has("split")) return listed_sizes(c, "split", 1);
  if (c.has(1) && ir::product(c.value(1).shape()) != 0) return c.extents(1);
  const int count = c.output_count();
  require(count > 0 && c.integer("num_outputs", count) == count, "num_outputs is not its number of outputs");
  Sizes lengths(count, ir::ceil_divide(extent, count));
  if (c.opset() >= 18) lengths.back() = extent - lengths[0] * (count - 1);
  return lengths;
}

Results lower_split(OnnxCall& c) {
  const Value x = moved_input(c);
  const int axis = c.axis("axis", x.rank(), 0);
  const Sizes lengths = split_lengths(c, x.extent(axis));
  require(std::ssize(lengths) == c.output_count(), "it has {} lengths for {} outputs", lengths.size(),
          c.output_count());
  std::vector<Entry> parts;
  Size start = 0;
  for (const Size& length : lengths) {
    parts.emplace_back(moved_result(c, slice(x, axis, start, length)));
    start = start + length;
  }
  c.builder().guard_equal(start, x.extent(axis), "the sum of the parts and the size of the axis");
  return parts;
}

ops::Margins pad_margins(OnnxCall& c, int rank) {
  const Sizes pads = listed_sizes(c, "pads", 1);
  const std::vector<int> axes = listed_axes(c, 3, rank).value_or(ops::all_axes(rank));
  require(pads.size() == 2 * axes.size(), "it has {} pads for {} axes", pads.size(), axes.size());
  ops::Margins margins{Sizes(rank), Sizes(rank)};
  for (size_t i = 0; i < axes.size(); ++i) {
    margins.before[axes[i]] = pads[i];
    margins.after[axes[i]] = pads[axes.size() + i];
  }
  return margins;
}

Results lower_pad(OnnxCall& c) {
  const Value x = moved_input(c);
  const ops::Margins margins = pad_margins(c, x.rank());
  const auto border = c.named<std::optional<ops::Border>>("mode", {{"constant", std::nullopt},
                                                                   {"reflect", ops::Border::reflect},
                                                                   {"edge", ops::Border::replicate},
                                                                   {"wrap", ops::Border::circular}});
  if (border) {
    c.ignore(2);
    c.ignore({"value"});
    return moved_result(c, crop_and_continue(x, margins, *border));
  }
  const bool has_value = c.has(2) && ir::product(c.tensor(2).value.shape()) != 0;
  const Value value =
      has_value ? only_element_of(input_typed_as(c, 2)) : c.builder().fill({x.dtype()}, c.real("value", 0));
  return moved_result(c, pad_with_value(x, margins, c.known().simplest(value, "value")));
}

// An odd element is added or removed at the end.
Results lower_center_crop_pad(OnnxCall& c) {
  const Value x = moved_input(c);
  const Sizes wanted = c.extents(1);
  const std::vector<int> axes =
      c.has("axes") ? OnnxCall::to_axes(c.integers("axes"), x.rank()) : ops::all_axes(x.rank());
  require(wanted.size() == axes.size(), "it has {} sizes for {} axes", wanted.size(), axes.size());
  ops::Margins margins{Sizes(x.rank()), Sizes(x.rank())};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = wanted[i] - x.extent(axes[i]);
    margins.before[axes[i]] = floor_divide(max(growth, 0), 2) - floor_divide(max(-growth, 0), 2);
    margins.after[axes[i]] = growth - margins.before[axes[i]];
  }
  return moved_result(c, pad_with_value(x, margins, c.builder().fill({x.dtype()}, 0)));
}

constexpr Lowering slicing_table[] = {
    {"Slice", lower_slice},
    {"Split", lower_split},
    {"Pad", lower_pad},
    {"CenterCropPad", lower_center_crop_pad},
};

}  // namespace

std::span<const Lowering> slicing_lowerings() { return slicing_table; }

}  // namespace wootz::onnx
