#include <algorithm>

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/axis.hpp"

// Operators over one or two spatial axes. One axis is treated as an image of height 1.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ir::Value;
using Op = ir::ScalarOp;
using Pair = std::array<int64_t, 2>;

// An attribute for each spatial axis, where one number may stand for both.
Pair pair(Call& c, Call::Name name, int axes, Pair fallback, int64_t minimum) {
  const std::vector<int64_t> given = c.integers(name);
  if (given.empty()) return fallback;
  require(
      std::ssize(given) <= axes && std::ranges::min(given) >= minimum && std::ranges::max(given) <= INT32_MAX,
      "`{}` is out of range", name);
  return {axes == 1 ? fallback[0] : given.front(), given.back()};
}

Value as_image(Value x, int axes) { return axes == 1 ? ir::unsqueeze(x, -2) : x; }
Value from_image(Value x, int axes) { return axes == 1 ? ir::pick(x, -2, 0) : x; }

// padding='same' puts the odd element of padding at the end, which a Window cannot.
Value pad_for_same_size(Value x, ir::Window& window) {
  std::vector<Size> after(4);
  for (int i = 0; i < 2; ++i) {
    const int64_t total = apply(SizeOp::multiply, window.dilation[i], window.extent[i] - 1);
    window.padding[i] = total / 2;
    after[2 + i] = total % 2;
  }
  return after[2] == 0 && after[3] == 0 ? x : ir::pad(x, std::vector<Size>(4), after);
}

Results convolution(Call& c) {
  require(!c.flag("transposed"), "transposed=True is not supported");
  c.ignore({"output_padding"});  // It applies only when transposed.
  const int axes = c.tensor("weight").rank() - 2;
  require(axes == 1 || axes == 2, "it is supported over one or two axes, not {}", axes);
  const Value weight = as_image(c.value("weight"), axes);
  require(ir::is_static(weight.shape()), "`weight` has a dynamic size, and only a fixed one is supported");
  const bool batched = c.tensor("input").rank() != axes + 1;
  Value x = as_image(batched ? c.value("input") : ir::unsqueeze(c.value("input"), 0), axes);
  require(x.rank() == 4, "the input's rank does not fit the filter's");

  ir::Window window{.extent = {weight.extent(2).value(), weight.extent(3).value()},
                    .stride = pair(c, "stride", axes, {1, 1}, 1),
                    .dilation = pair(c, "dilation", axes, {1, 1}, 1)};
  const std::string mode = c.text("padding", "");
  if (mode.empty()) {
    window.padding = pair(c, "padding", axes, {0, 0}, 0);
  } else if (mode == "same") {
    x = pad_for_same_size(x, window);
  } else {
    require(mode == "valid", "padding='{}' is not supported", escaped(mode));
  }
  const Value y =
      from_image(ir::conv2d(x, weight, c.optional_value("bias"), window, c.integer("groups", 1)), axes);
  return batched ? y : ir::pick(y, 0, 0);
}

ir::Window pool_window(Call& c, int axes) {
  const Pair extent = pair(c, "kernel_size", axes, {1, 1}, 1);
  return {extent, pair(c, "stride", axes, extent, 1), pair(c, "dilation", axes, {1, 1}, 1),
          pair(c, "padding", axes, {0, 0}, 0)};
}

template <int axes>
Results max_pool(Call& c) {
  const Value x = as_image(c.value("self"), axes);
  return from_image(ir::pool2d(Op::max, x, pool_window(c, axes), c.flag("ceil_mode")), axes);
}

Value size_value(Value x, const Size& size) { return x.builder().fill_size({}, size); }

// How many positions each window of `sums` covers along one of the two axes of `x`.
Value window_lengths(Value x, Value sums, const ir::Window& window, int i, bool counts_padding) {
  const int64_t margin = counts_padding ? window.padding[i] : 0;
  const Value start = positions(x.builder(), sums.extent(i - 2), i, 2) * size_value(x, window.stride[i]) -
                      size_value(x, window.padding[i]);
  const Value end = start + size_value(x, window.extent[i]);
  return ir::pointwise(Op::min, {end, size_value(x, x.extent(i - 2) + margin)}) -
         ir::pointwise(Op::max, {start, size_value(x, -margin)});
}

template <int axes>
Results average_pool(Call& c) {
  const Value x = ir::widen(as_image(c.value("self"), axes));
  const ir::Window window = pool_window(c, axes);
  const bool ceil_mode = c.flag("ceil_mode");
  const bool counts_padding = c.flag("count_include_pad", true);
  const Value sums = ir::pool2d(Op::add, x, window, ceil_mode);

  Value divisor =
      ir::like(sums, static_cast<double>(c.integer("divisor_override", window.extent[0] * window.extent[1])));
  const bool windows_are_cut = ceil_mode || (!counts_padding && window.padding != Pair{0, 0});
  if (windows_are_cut && !c.has("divisor_override")) {
    divisor = ir::convert(window_lengths(x, sums, window, 0, counts_padding) *
                              window_lengths(x, sums, window, 1, counts_padding),
                          x.dtype());
  }
  return from_image(ir::convert(sums / divisor, c.dtype()), axes);
}

// Splits an axis into `count` windows, which overlap if it does not divide, and takes their mean or max.
Value adapt_axis(Op op, Value x, int axis, const Size& count) {
  const Size& extent = x.extent(axis);
  if (const std::optional<Size> length = ir::exact_quotient(extent, count)) {
    ir::Shape shape = x.shape();
    shape[axis] = *length;
    shape.insert(shape.begin() + axis, count);
    const Value windows = ir::reshape(x, shape);
    return op == Op::max ? ir::reduce(op, windows, {axis + 1}, false) : ir::mean(windows, {axis + 1}, false);
  }
  const auto spread = [&](Value v) {  // Over the axes after `axis`.
    for (int later = axis + 1; later < x.rank(); ++later) v = ir::unsqueeze(v, -1);
    return v;
  };
  const Value scaled = positions(x.builder(), count, 0, 2) * size_value(x, extent);
  const Value start = scaled / size_value(x, count);
  const Value end = (scaled + size_value(x, extent + count - 1)) / size_value(x, count);
  const Value index = start + positions(x.builder(), ir::ceil_divide(extent, count) + 1, 1, 2);
  const Value windows =
      ir::gather(x, ir::select_by_index(x, axis, {ir::pointwise(Op::min, {index, end + -1})}, false));
  if (op == Op::max) return ir::reduce(op, windows, {axis + 1}, false);
  const Value inside = ir::select(spread(ir::pointwise(Op::lt, {index, end})), windows, ir::like(windows, 0));
  return ir::reduce(op, inside, {axis + 1}, false) /
         spread(ir::convert(ir::pick(end - start, 1, 0), x.dtype()));
}

template <Op op, int axes>
Results adaptive_pool(Call& c) {
  Value x = ir::widen(c.value("self"));
  const std::vector<Size> counts = c.sizes("output_size");
  require(std::ssize(counts) == axes, "`output_size` does not have {} sizes", axes);
  for (int i = 0; i < axes; ++i) {
    c.builder().guard(ir::less(0, ir::min(counts[i], x.extent(i - axes))), "a pooled axis is not empty");
  }
  // The pool that ends most image classifiers is one reduction.
  if (op == Op::add && counts == ir::Shape{1, 1}) return ir::convert(ir::mean(x, {-2, -1}, true), c.dtype());
  for (int i = 0; i < axes; ++i) x = adapt_axis(op, x, x.axis(i - axes), counts[i]);
  return ir::convert(x, c.dtype());
}

// Source positions are computed in float32, as PyTorch does.
Results upsample_nearest(Call& c) {
  c.ignore({"output_size"});
  Value x = c.value("input");
  const ir::Shape shape = c.type().shape;
  require(std::ssize(shape) == x.rank(), "it cannot change the rank");
  const std::vector<Argument> factors =
      c.has("scale_factors") ? c.argument("scale_factors").items : std::vector<Argument>();
  const auto real = [&](const Size& size) { return ir::convert(size_value(x, size), DType::f32); };
  for (int axis = 2; axis < x.rank(); ++axis) {
    const bool given = axis - 2 < std::ssize(factors);
    require(!given || factors[axis - 2].name.empty(), "a dynamic scale_factor is not supported; give `size`");
    const Value scale = given ? c.builder().fill({DType::f32}, 1 / factors[axis - 2].real)
                              : real(x.extent(axis)) / real(shape[axis]);
    const Value source =
        ir::convert(ir::convert(c.builder().iota({shape[axis]}), DType::f32) * scale, DType::i64);
    x = ir::gather(
        x, ir::select_by_index(x, axis, {ir::pointwise(Op::min, {source, size_value(x, x.extent(axis) - 1)})},
                               false));
  }
  return x;
}

constexpr Lowering table[] = {
    {"conv1d conv2d convolution", convolution},
    {"max_pool1d", max_pool<1>},
    {"max_pool2d max_pool2d_with_indices", max_pool<2>},
    {"avg_pool1d", average_pool<1>},
    {"avg_pool2d", average_pool<2>},
    {"adaptive_avg_pool1d", adaptive_pool<Op::add, 1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_pool<Op::add, 2>},
    {"adaptive_max_pool1d", adaptive_pool<Op::max, 1>},
    {"adaptive_max_pool2d", adaptive_pool<Op::max, 2>},
    {"upsample_nearest1d.vec upsample_nearest2d.vec", upsample_nearest},
};

}  // namespace

std::span<const Lowering> convolution_lowerings() { return table; }

}  // namespace wootz::pt2
