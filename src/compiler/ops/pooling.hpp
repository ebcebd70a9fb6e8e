#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

// Pooling over the last axes, as many as there are slides or counts. An index is a position in those axes,
// flattened, and is dead code unless it is used.
namespace wootz::ops {
namespace detail {

inline Value size_value(Value x, const Size& size) { return x.builder().fill_size({}, size); }

inline Value pooled_input(Value x, size_t axes) {
  require(x.shape().size() > axes, "it cannot pool {} axes of {}", axes, x.type());
  return widen(x);
}

// As in PyTorch, the first of equal elements wins, but the last NaN.
inline ValuesAndIndices maxima_of(Value windows, Value indices, const std::vector<int>& axes) {
  const Value largest = reduce(ScalarOp::max, windows, axes, false);
  Shape with_ones = windows.shape();
  for (const int axis : axes) with_ones[windows.axis(axis)] = 1;
  const Value wins = equals(windows, reshape(largest, with_ones));
  const Value ranks = select(is_nan(windows), -indices,
                             select(wins, indices, windows.builder().fill_integer({DType::i64}, INT64_MAX)));
  return {largest, abs(reduce(ScalarOp::min, ranks, axes, false))};
}

// How many elements each window of `sums` covers.
inline Value window_sizes(Value x, Value sums, const Slides& slides, bool counts_padding) {
  const auto axes = static_cast<int>(slides.size());
  Value sizes = size_value(x, 1);
  for (int i = 0; i < axes; ++i) {
    const Slide& slide = slides[i];
    const Padding margin = counts_padding ? slide.padding : 0;
    const Value start =
        iota_along(x.builder(), sums.extent(i - axes), i, axes) * size_value(x, slide.stride) -
        size_value(x, slide.padding.before);
    const auto taps_before = [&](const Size& edge) {
      Value taps = relu(size_value(x, edge + slide.dilation - 1) - start);
      if (slide.dilation > 1) taps = taps / size_value(x, slide.dilation);
      return minimum(taps, size_value(x, slide.extent));
    };
    sizes = sizes * (taps_before(x.extent(i - axes) + margin.after) - taps_before(-margin.before));
  }
  return convert(sizes, x.dtype());
}

// An axis split into `count` windows, which overlap if it does not divide.
struct AdaptiveWindows {
  Value elements;  // With [count, longest] for the axis. A short window repeats its last element.
  std::optional<Value> is_fresh;  // False for those repeats, if there may be any.
};

inline AdaptiveWindows adaptive_windows(Value x, int axis, const Size& count) {
  const Size& extent = x.extent(axis);
  x.builder().guard(less(0, min(count, extent)), "a pooled axis is not empty");
  if (const std::optional<Size> length = exact_quotient(extent, count)) {
    Shape shape = x.shape();
    shape[axis] = *length;
    shape.insert(shape.begin() + axis, count);
    return {reshape(x, shape)};
  }
  const Value scaled = iota_along(x.builder(), count, 0, 2) * size_value(x, extent);
  const Value start = scaled / size_value(x, count);
  const Value end = (scaled + size_value(x, extent + count - 1)) / size_value(x, count);
  const Value index = start + iota_along(x.builder(), ceil_divide(extent, count) + 1, 1, 2);
  Value is_fresh = index < end;
  for (int later = axis + 1; later < x.rank(); ++later) is_fresh = unsqueeze(is_fresh, -1);
  return {slices_at(x, axis, minimum(index, end + -1)), is_fresh};
}

// The result of an adaptive pool that has no windows.
inline Value no_windows(Value x, const Shape& counts, DType dtype) {
  return x.builder().fill(
      {dtype, joined(Shape(x.shape().begin(), x.shape().end() - std::ssize(counts)), counts)}, 0);
}

}  // namespace detail

// With `ceil_mode`, the last window may hang over the end.
inline ValuesAndIndices max_pool(Value input, const Slides& slides, bool ceil_mode) {
  const auto axes = static_cast<int>(slides.size());
  const Value x = detail::pooled_input(input, axes);
  const auto windows = [&](Value v, ScalarOp neutral_to) {
    return sliding_windows(v, slides, ceil_mode, identity_of(neutral_to, v.dtype()));
  };
  const auto [values, indices] =
      detail::maxima_of(windows(x, ScalarOp::max),
                        windows(x.builder().iota(spatial(x.shape(), axes)), ScalarOp::min), last_axes(axes));
  return {convert(values, input.dtype()), indices};
}

struct AverageOptions {
  bool ceil_mode = false;
  bool counts_padding = true;
  std::optional<int64_t> divisor;  // In place of the number of elements.
};

inline Value average_pool(Value input, const Slides& slides, const AverageOptions& options) {
  const auto axes = static_cast<int>(slides.size());
  const Value x = detail::pooled_input(input, axes);
  const Value windows = sliding_windows(x, slides, options.ceil_mode);
  const Value sums = reduce(ScalarOp::add, windows, last_axes(axes), false);
  const int64_t whole = product(spatial(windows.shape(), axes)).value();
  const bool is_padded =
      std::ranges::any_of(slides, [](const Slide& slide) { return slide.padding.total() != 0; });
  const bool sizes_vary = (options.ceil_mode || (is_padded && !options.counts_padding)) && !options.divisor;
  const Value divisor = sizes_vary ? detail::window_sizes(x, sums, slides, options.counts_padding)
                                   : like(sums, static_cast<double>(options.divisor.value_or(whole)));
  return convert(sums / divisor, input.dtype());
}

// These two split each axis into as many windows as `counts` says.
inline Value adaptive_average_pool(Value input, const Shape& counts) {
  const auto axes = static_cast<int>(counts.size());
  Value x = detail::pooled_input(input, axes);
  if (product(counts) == 0) return detail::no_windows(x, counts, input.dtype());
  // The pool that ends most image classifiers is one reduction.
  if (counts == Shape(axes, 1)) {
    x.builder().guard(less(0, product(spatial(x.shape(), axes))), "a pooled axis is not empty");
    return convert(mean(x, last_axes(axes), true), input.dtype());
  }
  for (int i = 0; i < axes; ++i) {
    const int axis = x.axis(i - axes);
    const auto [elements, is_fresh] = detail::adaptive_windows(x, axis, counts[i]);
    if (!is_fresh) {
      x = mean(elements, {axis + 1}, false);
      continue;
    }
    x = reduce(ScalarOp::add, select(*is_fresh, elements, 0), {axis + 1}, false) /
        reduce(ScalarOp::add, convert(*is_fresh, x.dtype()), {1}, false);
  }
  return convert(x, input.dtype());
}

inline ValuesAndIndices adaptive_max_pool(Value input, const Shape& counts) {
  const auto axes = static_cast<int>(counts.size());
  const Value x = detail::pooled_input(input, axes);
  if (product(counts) == 0)
    return {detail::no_windows(x, counts, input.dtype()), detail::no_windows(x, counts, DType::i64)};
  ValuesAndIndices maxima{x, broadcast_to(x.builder().iota(spatial(x.shape(), axes)), x.shape())};
  for (int i = 0; i < axes; ++i) {
    const int axis = x.axis(i - axes);
    maxima =
        detail::maxima_of(detail::adaptive_windows(maxima.values, axis, counts[i]).elements,
                          detail::adaptive_windows(maxima.indices, axis, counts[i]).elements, {axis + 1});
  }
  return {convert(maxima.values, input.dtype()), maxima.indices};
}

// Zeros whose last axes have these lengths, with the maxima back at their indices.
inline Value max_unpool(Value x, Value indices, const Shape& lengths) {
  const auto axes = static_cast<int>(lengths.size());
  require(x.rank() > axes, "it cannot unpool {} axes of {}", axes, x.type());
  const Shape planes(x.shape().begin(), x.shape().end() - axes);
  const Shape rows = {product(planes), product(spatial(x.shape(), axes))};
  const Value zeros = x.builder().fill({x.dtype(), {rows[0], product(lengths)}}, 0);
  return reshape(placed(zeros, reshape(indices, rows), reshape(x, rows), false), joined(planes, lengths));
}

}  // namespace wootz::ops
