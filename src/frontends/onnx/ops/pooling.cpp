#include "compiler/ops/pooling.hpp"
#include "compiler/ops/distance.hpp"
#include "compiler/ops/selection.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/ops/window.hpp"

namespace wootz::onnx {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

ops::Slides pool_slides(OnnxCall& c) { return slides_over(c, c.value(0), kernel_shape(c, c.value(0))); }

// auto_pad fixes the number of windows by itself.
bool pool_ceil_mode(OnnxCall& c) { return c.flag("ceil_mode") && auto_pad(c) == AutoPad::none; }

Value pooled_floats(OnnxCall& c) {
  require(is_float(c.value(0).dtype()), "it is not supported for {}", c.value(0).dtype());
  return c.value(0);
}

// From positions in each plane of `x` to those in the whole of it.
Value whole_tensor_indices(Value indices, Value x, bool is_column_major) {
  const Shape lengths = ops::spatial(x.shape(), x.rank() - 2);
  const auto number = [&](const Size& size) { return x.builder().fill_size({}, size); };
  if (is_column_major) {
    const ops::Values coordinates = ops::detail::coordinates_of(indices, lengths);
    indices = coordinates.back();
    for (auto axis = std::ssize(lengths) - 2; axis >= 0; --axis)
      indices = indices * number(lengths[axis]) + coordinates[axis];
  }
  const Value planes = x.builder().iota(joined({x.extent(0), x.extent(1)}, Shape(lengths.size(), 1)));
  return planes * number(ir::product(lengths)) + indices;
}

Results lower_max_pool(OnnxCall& c) {
  const auto [values, indices] = ops::max_pool(c.value(0), pool_slides(c), pool_ceil_mode(c));
  return std::vector{values, whole_tensor_indices(indices, c.value(0), c.flag("storage_order"))};
}

// What hangs over the padding is never counted, as in PyTorch and ONNX Runtime. For a dilated window, ONNX's
// own tests count it.
Results lower_average_pool(OnnxCall& c) {
  const ops::Slides slides = pool_slides(c);
  const ops::AverageOptions options{pool_ceil_mode(c), c.flag("count_include_pad")};
  const auto is_dilated = [](const ops::Slide& slide) { return slide.span() != slide.extent; };
  require(
      !options.ceil_mode || !options.counts_padding || std::ranges::none_of(slides, is_dilated),
      "dilations are not supported with both ceil_mode and count_include_pad, since ONNX and ONNX Runtime "
      "disagree on the divisor");
  return ops::average_pool(pooled_floats(c), slides, options);
}

int global_pool_axes(OnnxCall& c) {
  require(c.value(0).rank() >= 2, "it needs a batch and channels, not {}", c.value(0).type());
  return c.value(0).rank() - 2;
}

Value pooled_norm(OnnxCall& c, Value windows, bool keep_axes) {
  const int64_t p = c.integer("p", 2);
  require(p > 0, "p must be positive, not {}", p);
  const std::vector<int> axes = ops::last_axes(global_pool_axes(c));
  return ops::convert(ops::vector_norm(windows, static_cast<double>(p), axes, keep_axes), windows.dtype());
}

Results lower_lp_pool(OnnxCall& c) {
  return pooled_norm(c, ops::sliding_windows(pooled_floats(c), pool_slides(c), pool_ceil_mode(c)), false);
}

Results lower_max_unpool(OnnxCall& c) {
  const Value x = c.value(0);
  const ops::Slides slides = explicit_slides(c, kernel_shape(c, x));
  Shape shape = x.shape();
  for (int axis = 2; const ops::Slide& slide : slides) {
    shape[axis] = (shape[axis] - 1) * slide.stride + slide.span() - slide.padding.total();
    c.builder().guard(less_equal(0, shape[axis++]), "the pads remove no more than there is");
  }
  if (c.has(2)) shape = c.extents(2);
  require(std::ssize(shape) == x.rank(), "output_shape must have {} sizes, not {}", x.rank(), shape.size());
  // The indices count through the whole tensor, so that is one plane.
  const auto as_plane = [&](Value v) { return ops::unsqueeze(ops::flattened(v), 0); };
  const Value indices =
      ops::assume_shape(c.value(1), x.shape(), "the shapes of the maxima and their indices");
  return ops::reshape(ops::max_unpool(as_plane(x), as_plane(indices), {ir::product(shape)}), shape);
}

constexpr Lowering pooling_table[] = {
    {"MaxPool", lower_max_pool},
    {"AveragePool", lower_average_pool},
    {"LpPool", lower_lp_pool},
    {"GlobalMaxPool",
     [](OnnxCall& c) {
       return ops::reduce(ir::ScalarOp::max, c.value(0), ops::last_axes(global_pool_axes(c)), true);
     }},
    {"GlobalAveragePool",
     [](OnnxCall& c) { return ops::adaptive_average_pool(c.value(0), Shape(global_pool_axes(c), 1)); }},
    {"GlobalLpPool", [](OnnxCall& c) { return pooled_norm(c, pooled_floats(c), true); }},
    {"MaxUnpool", lower_max_unpool},
};

}  // namespace

std::span<const Lowering> pooling_lowerings() { return pooling_table; }

}  // namespace wootz::onnx
