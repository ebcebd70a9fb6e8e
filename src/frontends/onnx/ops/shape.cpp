#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/patch.hpp"
#include "compiler/ops/slicing.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Reading shapes, and laying the same elements out in others.

namespace wootz::onnx {
namespace {

using ir::Size;
using ir::Sizes;
using ops::Value;

Results lower_shape(OnnxCall& c) {
  const Value x = moved_input(c);
  const auto bound = [&](OnnxCall::Name name, int fallback) {
    return ops::clamped_bound(c.integer(name, fallback), x.rank()).value();
  };
  const int64_t end = bound("end", x.rank());
  std::vector<Value> sizes = {c.builder().fill_size({0}, 0)};
  for (int64_t axis = bound("start", 0); axis < end; ++axis)
    sizes.push_back(c.builder().fill_size({1}, x.shape()[axis]));
  return ops::concat(sizes, 0);
}

// The entries of Reshape's shape that only the call knows may be 0 or -1 too. So what they stand for is
// worked out with tensors, and that is measured.
Sizes measured_reshape_entries(OnnxCall& c, bool zero_copies, bool may_infer) {
  const Value x = moved_input(c);
  ops::Builder& builder = c.builder();
  std::vector<Value> entries;
  Value rest = builder.fill_size({}, 1);
  for (int i = 0; c.value(1).extent(0) != i; ++i) {
    Value entry = pick(convert(c.value(1), DType::i64), 0, i);
    if (zero_copies && i < x.rank())
      entry = select(equals(entry, 0), builder.fill_size({}, x.extent(i)), entry);
    entries.push_back(entry);
    rest = rest * abs(entry);
  }
  const Value inferred = builder.fill_size({}, ir::product(x.shape())) / maximum(rest, like(rest, 1));
  const std::vector<std::optional<Size>> known = c.known().known_sizes(c.value(1));
  Sizes sizes;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Value entry = may_infer ? select(equals(entries[i], -1), inferred, entries[i]) : entries[i];
    sizes.push_back(known[i] ? *known[i] : ops::measure(entry, {0, INT32_MAX}));
  }
  return sizes;
}

Results lower_reshape(OnnxCall& c) {
  const Value x = moved_input(c);
  const bool zero_copies = !c.flag("allowzero");
  require(
      c.value(1).rank() == 1 && std::cmp_less_equal(c.fixed(c.value(1).extent(0), "its rank"), limits::rank),
      "its shape must be a vector of at most {} sizes, not {}", limits::rank, c.value(1).type());
  const std::vector<std::optional<Size>> known = c.known().known_sizes(c.value(1));
  const auto to_infer = std::ranges::count(known, Size(-1));
  require(to_infer <= 1, "its shape has -1 more than once");
  ir::Shape shape = std::ranges::all_of(known, &std::optional<Size>::has_value)
                        ? c.sizes(1)
                        : measured_reshape_entries(c, zero_copies, to_infer == 0);
  for (int i = 0; zero_copies && i < std::ssize(shape); ++i) {
    if (!known[i]) continue;
    if (shape[i] == 0 && i < x.rank()) shape[i] = x.extent(i);
    // A formula stays as it is, so where it gives 0, the input's size must be 0 too.
    const Size is_copy = i < x.rank() ? ir::equal(shape[i], x.extent(i)) : 0;
    c.builder().guard(ir::max(1 - ir::equal(shape[i], 0), is_copy),
                      fmt::format("{} != 0 (which Reshape reads as the input's size)", shape[i]));
  }
  return moved_result(c, reshape(x, ops::inferred_shape(shape, ir::product(x.shape()))));
}

Results lower_flatten(OnnxCall& c) {
  const Value x = moved_input(c);
  const int64_t axis = c.integer("axis", 1);
  return moved_result(c, as_matrix_at(x, axis == x.rank() ? x.rank() : OnnxCall::to_axis(axis, x.rank())));
}

Results lower_squeeze(OnnxCall& c) {
  const Value x = moved_input(c);
  // As in ONNX Runtime, an empty list is like none.
  const std::vector<int> axes = listed_axes(c, 1, x.rank()).value_or(std::vector<int>());
  ir::Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? c.decide(ir::equal(x.extent(axis), 1), "whether an axis is squeezed")
                     : std::ranges::count(axes, axis) > 0) {
      c.builder().guard_equal(x.extent(axis), 1, "the size of a squeezed axis and 1");
    } else {
      shape.push_back(x.extent(axis));
    }
  }
  return moved_result(c, view(x, shape, {ir::dense_strides(shape)}));
}

Results lower_unsqueeze(OnnxCall& c) {
  ir::Shape shape = moved_input(c).shape();
  const std::vector<int64_t> given = c.has("axes") ? c.integers("axes") : c.integers(1);
  require(given.size() <= limits::rank, "it adds more than {} axes", limits::rank);
  std::vector<int> axes = OnnxCall::to_axes(given, static_cast<int>(shape.size() + given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return moved_result(c, reshape(moved_input(c), shape));
}

Results lower_transpose(OnnxCall& c) {
  const Value x = moved_input(c);
  std::vector<int> order = ops::all_axes(x.rank());
  std::ranges::reverse(order);
  return moved_result(c, permute(x, c.has("perm") ? OnnxCall::to_axes(c.integers("perm"), x.rank()) : order));
}

Results lower_concat(OnnxCall& c) {
  const int axis = c.axis("axis", moved_input(c).rank());
  std::vector<Value> parts;
  for (int input = 0; input < c.input_count(); ++input) parts.push_back(input_typed_as(c, input));
  return moved_result(c, ops::concat(parts, axis));
}

Results lower_expand(OnnxCall& c) {
  const Value x = moved_input(c);
  return moved_result(c, c.broadcaster().stretch(x, c.broadcaster().common_shape(x.shape(), c.extents(1))));
}

Results lower_tile(OnnxCall& c) {
  const Value x = moved_input(c);
  const Sizes repeats = c.extents(1);
  require(std::ssize(repeats) == x.rank(), "it has {} repeats for {} axes", repeats.size(), x.rank());
  return moved_result(c, ops::tile(x, repeats));
}

// In the order DCR, a pixel's place in its block is the slower part of the channel's number.
template <bool to_space>
Results lower_block_shuffle(OnnxCall& c) {
  const Value x = moved_input(c);
  require(x.rank() == 4, "it needs images of rank 4, not {}", x.type());
  const Size side = c.integer("blocksize");
  const bool place_first = c.named<bool>("mode", {{"DCR", true}, {"CRD", false}});
  if (to_space)
    return moved_result(c, pixel_shuffle(place_first ? channel_shuffle(x, side * side) : x, side));
  const Value deep = pixel_unshuffle(x, side);
  return moved_result(c, place_first ? channel_shuffle(deep, x.extent(1)) : deep);
}

Results lower_trilu(OnnxCall& c) {
  const Value offset = c.has(1) ? only_element_of(c.value(1)) : c.builder().fill_size({}, 0);
  const ops::Triangle side = c.flag("upper", true) ? ops::Triangle::upper : ops::Triangle::lower;
  return moved_result(c, triangle(moved_input(c), side, offset));
}

constexpr Lowering shape_table[] = {
    {"Identity",
     [](OnnxCall& c) { return std::vector{c.input_count() == 1 && !c.has(0) ? Entry() : c.entry(0)}; }},
    {"Shape", lower_shape},
    {"Size", [](OnnxCall& c) { return c.builder().fill_size({}, ir::product(moved_input(c).shape())); }},
    {"Reshape", lower_reshape},
    {"Flatten", lower_flatten},
    {"Squeeze", lower_squeeze},
    {"Unsqueeze", lower_unsqueeze},
    {"Transpose", lower_transpose},
    {"Concat", lower_concat},
    {"Expand", lower_expand},
    {"Tile", lower_tile},
    {"DepthToSpace", lower_block_shuffle<true>},
    {"SpaceToDepth", lower_block_shuffle<false>},
    {"Trilu", lower_trilu},
};

}  // namespace

std::span<const Lowering> shape_lowerings() { return shape_table; }

}  // namespace wootz::onnx
