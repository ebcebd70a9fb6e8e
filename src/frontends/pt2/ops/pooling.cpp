#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/window.hpp"

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

Value size_value(Value x, const Size& size) { return x.builder().fill_size({}, size); }

Value pooled_input(AtenCall& c, int axes) {
  const Value x = ops::widen(c.value("self"));
  require(x.rank() > axes, "it cannot pool {} axes of {}", axes, x.type());
  return x;
}

ops::Slides pool_slides(AtenCall& c, int axes) {
  const std::vector<int64_t> extents = per_axis(c, "kernel_size", std::vector<int64_t>(axes, 1), 1);
  return slides_of(c, extents, extents);
}

struct Maxima {
  Value values;
  Value indices;  // Dead code unless the model uses them.
};

// As in PyTorch, the first of equal elements wins, but the last NaN.
Maxima maxima_of(Value windows, Value indices, const std::vector<int>& axes) {
  const Value largest = ops::reduce(Op::max, windows, axes, false);
  Shape with_ones = windows.shape();
  for (const int axis : axes) with_ones[windows.axis(axis)] = 1;
  const Value wins = equals(windows, ops::reshape(largest, with_ones));
  const Value ranks =
      ops::select(is_nan(windows), -indices,
                  ops::select(wins, indices, windows.builder().fill_integer({DType::i64}, INT64_MAX)));
  return {largest, abs(ops::reduce(Op::min, ranks, axes, false))};
}

template <int axes>
Results max_pool(AtenCall& c) {
  const Value x = pooled_input(c, axes);
  const ops::Slides slides = pool_slides(c, axes);
  const auto windows = [&](Value v, Op neutral_to) {
    return ops::sliding_windows(v, slides, c.flag("ceil_mode"), ir::identity_of(neutral_to, v.dtype()));
  };
  const Maxima maxima =
      maxima_of(windows(x, Op::max), windows(c.builder().iota(spatial(x.shape(), axes)), Op::min),
                ops::last_axes(axes));
  return std::vector{ops::convert(maxima.values, c.dtype()), maxima.indices};
}

// How many elements each window of `sums` covers.
Value window_sizes(Value x, Value sums, const ops::Slides& slides, bool counts_padding) {
  const auto axes = static_cast<int>(slides.size());
  Value sizes = size_value(x, 1);
  for (int i = 0; i < axes; ++i) {
    const ops::Slide& slide = slides[i];
    const int64_t margin = counts_padding ? slide.padding : 0;
    const Value start = positions(x.builder(), sums.extent(i - axes), i, axes) * size_value(x, slide.stride) -
                        size_value(x, slide.padding);
    const Value end = start + size_value(x, slide.extent);
    sizes = sizes * (minimum(end, size_value(x, x.extent(i - axes) + margin)) -
                     maximum(start, size_value(x, -margin)));
  }
  return ops::convert(sizes, x.dtype());
}

template <int axes>
Results average_pool(AtenCall& c) {
  const Value x = pooled_input(c, axes);
  const ops::Slides slides = pool_slides(c, axes);
  const bool ceil_mode = c.flag("ceil_mode");
  const bool counts_padding = c.flag("count_include_pad", true);
  const Value windows = ops::sliding_windows(x, slides, ceil_mode);
  const Value sums = ops::reduce(Op::add, windows, ops::last_axes(axes), false);

  const int64_t whole = ir::product(spatial(windows.shape(), axes)).value();
  const bool is_padded = std::ranges::any_of(slides, &ops::Slide::padding);
  const bool sizes_vary = (ceil_mode || (is_padded && !counts_padding)) && !c.has("divisor_override");
  const Value divisor = sizes_vary
                            ? window_sizes(x, sums, slides, counts_padding)
                            : ops::like(sums, static_cast<double>(c.integer("divisor_override", whole)));
  return ops::convert(sums / divisor, c.dtype());
}

// An axis split into `count` windows, which overlap if it does not divide.
struct AdaptiveWindows {
  Value elements;  // With [count, longest] for the axis. A short window repeats its last element.
  std::optional<Value> is_fresh;  // False for those repeats, if there may be any.
};

AdaptiveWindows adaptive_windows(Value x, int axis, const Size& count) {
  const Size& extent = x.extent(axis);
  x.builder().guard(ir::less(0, ir::min(count, extent)), "a pooled axis is not empty");
  if (const std::optional<Size> length = ir::exact_quotient(extent, count)) {
    Shape shape = x.shape();
    shape[axis] = *length;
    shape.insert(shape.begin() + axis, count);
    return {ops::reshape(x, shape)};
  }
  const Value scaled = positions(x.builder(), count, 0, 2) * size_value(x, extent);
  const Value start = scaled / size_value(x, count);
  const Value end = (scaled + size_value(x, extent + count - 1)) / size_value(x, count);
  const Value index = start + positions(x.builder(), ir::ceil_divide(extent, count) + 1, 1, 2);
  Value is_fresh = index < end;
  for (int later = axis + 1; later < x.rank(); ++later) is_fresh = ops::unsqueeze(is_fresh, -1);
  return {ops::slices_at(x, axis, minimum(index, end + -1)), is_fresh};
}

Shape output_size(AtenCall& c, int axes) {
  Shape counts = c.sizes("output_size");
  require(std::ssize(counts) == axes, "`output_size` does not have {} sizes", axes);
  return counts;
}

template <int axes>
Results adaptive_average_pool(AtenCall& c) {
  Value x = pooled_input(c, axes);
  const Shape counts = output_size(c, axes);
  if (ir::product(counts) == 0) return c.builder().fill(c.type(), 0);
  // The pool that ends most image classifiers is one reduction.
  if (counts == Shape(axes, 1)) {
    c.builder().guard(ir::less(0, ir::product(spatial(x.shape(), axes))), "a pooled axis is not empty");
    return ops::convert(ops::mean(x, ops::last_axes(axes), true), c.dtype());
  }
  for (int i = 0; i < axes; ++i) {
    const int axis = x.axis(i - axes);
    const auto [elements, is_fresh] = adaptive_windows(x, axis, counts[i]);
    if (!is_fresh) {
      x = ops::mean(elements, {axis + 1}, false);
      continue;
    }
    x = ops::reduce(Op::add, ops::select(*is_fresh, elements, ops::like(elements, 0)), {axis + 1}, false) /
        ops::reduce(Op::add, ops::convert(*is_fresh, x.dtype()), {1}, false);
  }
  return ops::convert(x, c.dtype());
}

template <int axes>
Results adaptive_max_pool(AtenCall& c) {
  const Value x = pooled_input(c, axes);
  const Shape counts = output_size(c, axes);
  if (ir::product(counts) == 0)
    return std::vector{c.builder().fill(c.type(), 0), c.builder().fill({DType::i64, c.type().shape}, 0)};
  Maxima maxima{x, ops::broadcast_to(c.builder().iota(spatial(x.shape(), axes)), x.shape())};
  for (int i = 0; i < axes; ++i) {
    const int axis = x.axis(i - axes);
    maxima = maxima_of(adaptive_windows(maxima.values, axis, counts[i]).elements,
                       adaptive_windows(maxima.indices, axis, counts[i]).elements, {axis + 1});
  }
  return std::vector{ops::convert(maxima.values, c.dtype()), maxima.indices};
}

template <int axes>
Results max_unpool(AtenCall& c) {
  c.ignore({"stride", "padding"});  // `output_size` says all.
  const Value x = c.value("self");
  require(x.rank() > axes, "it cannot unpool {} axes of {}", axes, x.type());
  const Size planes = ir::product({x.shape().begin(), x.shape().end() - axes});
  const Shape rows = {planes, ir::product(spatial(x.shape(), axes))};
  const Value zeros = c.builder().fill({x.dtype(), {planes, ir::product(output_size(c, axes))}}, 0);
  const ops::Selection places = ops::select_along_axis(zeros, 1, ops::reshape(c.value("indices"), rows));
  return ops::reshape(ops::scatter(zeros, places, ops::reshape(x, rows), false), c.type().shape);
}

constexpr Lowering pooling_table[] = {
    {"max_pool1d max_pool1d_with_indices", max_pool<1>},
    {"max_pool2d max_pool2d_with_indices", max_pool<2>},
    {"max_pool3d max_pool3d_with_indices", max_pool<3>},
    {"avg_pool1d", average_pool<1>},
    {"avg_pool2d", average_pool<2>},
    {"avg_pool3d", average_pool<3>},
    {"adaptive_avg_pool1d", adaptive_average_pool<1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_average_pool<2>},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_average_pool<3>},
    {"adaptive_max_pool1d", adaptive_max_pool<1>},
    {"adaptive_max_pool2d", adaptive_max_pool<2>},
    {"adaptive_max_pool3d", adaptive_max_pool<3>},
    {"max_unpool2d", max_unpool<2>},
    {"max_unpool3d", max_unpool<3>},
};

}  // namespace

std::span<const Lowering> pooling_lowerings() { return pooling_table; }

}  // namespace wootz::pt2
