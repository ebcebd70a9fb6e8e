#include "pt2/ops/interpolation.hpp"

#include <cmath>

#include "base/error.hpp"
#include "ir/activation_ops.hpp"
#include "ir/formula.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/axis.hpp"

// Resizing, one axis at a time. Source positions are computed in the precision that PyTorch uses, since it
// decides which element is nearest. With fixed sizes they fold into tables.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ir::Value;
using Op = ir::ScalarOp;

// Keys's cubic with the parameter `a`, for distances up to 1 and from 1 to 2.
Value cubic_near(Value d, double a) { return (d * (a + 2) + -(a + 3)) * d * d + 1; }
Value cubic_far(Value d, double a) { return ((d * a + -5 * a) * d + 8 * a) * d + -4 * a; }

// One axis of `x` on its way to another size.
struct Resize {
  Value x;
  int axis;
  Size size;
  std::optional<double> factor;
  bool aligns_corners;

  const Size& extent() const { return x.extent(axis); }
  Value integer(const Size& value) const { return x.builder().fill_size({}, value); }
  Value real(const Size& value, DType dtype) const { return ir::convert(integer(value), dtype); }
  Value targets(DType dtype) const { return ir::convert(x.builder().iota({size}), dtype); }

  Value when(const Size& condition, Value a, Value b) const {
    if (condition.is_static()) return condition == 0 ? b : a;
    return ir::select(ir::convert(integer(condition), DType::boolean), a, b);
  }

  // Source elements for each target element.
  Value scale(DType dtype) const {
    if (aligns_corners)
      return real((extent() - 1) * ir::less(1, size), dtype) / real(ir::max(size - 1, 1), dtype);
    return factor ? x.builder().fill({dtype}, 1 / *factor) : real(extent(), dtype) / real(size, dtype);
  }

  Value sources() const {
    const Value step = scale(x.dtype());
    return aligns_corners ? targets(x.dtype()) * step : (targets(x.dtype()) + 0.5) * step + -0.5;
  }

  // The elements at `indices`, or at the nearer end.
  Value at(Value indices) const {
    const Value inside = maximum(minimum(indices, integer(extent() - 1)), integer(0));
    return ir::slices_at(x, axis, inside);
  }

  // Lines `weights` up with what at() gives.
  Value spread(Value weights) const {
    for (int later = axis + 1; later < x.rank(); ++later) weights = ir::unsqueeze(weights, -1);
    return weights;
  }

  // The element at or before each position, and how far past it the position lies.
  std::pair<Value, Value> split(Value position) const {
    const Value whole =
        ir::pointwise(Op::min, {ir::pointwise(Op::floor, {position}), real(extent() - 1, x.dtype())});
    return {ir::convert(whole, DType::i64), ir::clamp(position - whole, 0, 1)};
  }
};

Value nearest_indices(const Resize& r, double offset) {
  return ir::convert((r.targets(DType::f32) + offset) * r.scale(DType::f32), DType::i64);
}

Value linear(const Resize& r) {
  const Size unchanged = ir::equal(r.size, r.extent());  // Then PyTorch ignores the scale factor.
  if (ir::always(unchanged)) return r.x;
  const auto [index, fraction] =
      r.split(r.when(unchanged, r.targets(r.x.dtype()), ir::clamp(r.sources(), 0, HUGE_VAL)));
  return r.at(index) * r.spread(-fraction + 1) + r.at(index + r.integer(1 - unchanged)) * r.spread(fraction);
}

Value cubic(const Resize& r) {
  const auto [index, fraction] = r.split(r.sources());
  const std::array<Value, 4> weights = cubic_weights(fraction);
  Value sum = r.at(index + -1) * r.spread(weights[0]);
  for (int tap = 1; tap < 4; ++tap) sum = sum + r.at(index + (tap - 1)) * r.spread(weights[tap]);
  return sum;
}

Value triangle_filter(Value distance) { return ir::clamp(-distance + 1, 0, 1); }

Value cubic_filter(Value distance) {
  constexpr double a = -0.5;
  return ir::select(distance < 1, cubic_near(distance, a),
                    ir::select(distance < 2, cubic_far(distance, a), ir::like(distance, 0)));
}

// When shrinking, the filter widens to take in every source element.
template <Value (*filter)(Value), int radius>
Value antialiased(const Resize& r) {
  const Size unchanged = ir::equal(r.size, r.extent());
  if (ir::always(unchanged)) return r.x;
  const DType dtype = r.x.dtype();
  const Value scale = r.when(unchanged, r.real(1, dtype), r.scale(dtype));
  const Value width = ir::clamp(scale, 1, HUGE_VAL);
  const Size widest = r.factor && !r.aligns_corners
                          ? Size(static_cast<int64_t>(std::fmin(std::ceil(1 / *r.factor), INT32_MAX)))
                          : ir::ceil_divide(r.extent(), ir::max(r.size - (r.aligns_corners ? 1 : 0), 1));
  const Size taps = ir::min(widest * (2 * radius) + 1, r.extent());

  const Value centre = ir::unsqueeze((r.targets(dtype) + 0.5) * scale, 1);
  const Value first = ir::convert(ir::clamp(centre - width * radius + 0.5, 0, HUGE_VAL), DType::i64);
  const Value end = ir::convert(centre + width * radius + 0.5, DType::i64);
  const Value index = first + positions(r.x.builder(), taps, 1, 2);
  const Value counts = index < minimum(end, r.integer(r.extent()));

  const Value distance = abs((ir::convert(index, dtype) - centre + 0.5) / width);
  const Value zero = r.real(0, dtype);
  const Value weights = ir::select(counts, filter(distance), zero);
  const Value total = ir::reduce(Op::add, weights, {1}, true);
  const Value shares = ir::select(equals(total, zero), weights, weights / total);
  return ir::reduce(Op::add, ir::select(r.spread(counts), r.at(index) * r.spread(shares), zero), {r.axis + 1},
                    false);
}

// The .vec overloads list their factors, and the others name them.
std::optional<double> factor_of(Call& c, int from_last) {
  constexpr Call::Name names[] = {"scales_w", "scales_h", "scales_d"};
  const Argument* factor = nullptr;
  if (c.has("scale_factors")) {
    const std::vector<Argument>& factors = c.argument("scale_factors").items;
    require(from_last < std::ssize(factors), "`scale_factors` does not fit the axes");
    factor = &factors[factors.size() - 1 - from_last];
  } else if (const Call::Name name = c.has("scales") ? "scales" : names[from_last]; c.has(name)) {
    factor = &c.argument(name);
  }
  if (factor == nullptr) return std::nullopt;
  require(factor->name.empty(), "a dynamic scale_factor is not supported; give `size`");
  const double value =
      factor->kind == Argument::Kind::real ? factor->real : static_cast<double>(factor->integer);
  return value > 0 ? std::optional(value) : std::nullopt;
}

Value input_of(Call& c) { return c.value(c.has("input") ? "input" : "self"); }

template <class Step>
Value resized(Call& c, Value x, const Step& step) {
  c.ignore({"output_size"});
  const ir::Shape shape = c.type().shape;
  require(std::ssize(shape) == x.rank() && x.rank() >= 3 && x.rank() <= 5, "it cannot resize {} to {}",
          x.type(), shape);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    c.builder().guard(ir::less(0, ir::min(shape[axis], x.extent(axis))), "a resized axis is not empty");
    x = step(Resize{x, axis, shape[axis], factor_of(c, x.rank() - 1 - axis), c.flag("align_corners")});
  }
  return ir::convert(x, c.dtype());
}

Results nearest(Call& c) {
  const ir::Shape shape = c.type().shape;
  // PyTorch's kernel for small images ignores the scale factor if a size stays or doubles.
  const Size is_small = shape.size() == 4 ? ir::less_equal(shape[2] + shape[3], 128) : 0;
  return resized(c, input_of(c), [&](const Resize& r) {
    const Value indices = nearest_indices(r, 0);
    if (!r.factor || *r.factor == std::floor(*r.factor)) return r.at(indices);
    const Value targets = r.targets(DType::i64);
    return r.at(
        r.when(is_small * ir::equal(r.size, r.extent()), targets,
               r.when(is_small * ir::equal(r.size, r.extent() * 2), targets / r.integer(2), indices)));
  });
}

Results nearest_exact(Call& c) {
  return resized(c, input_of(c), [](const Resize& r) { return r.at(nearest_indices(r, 0.5)); });
}

template <Value (*step)(const Resize&)>
Results blended(Call& c) {
  require(is_float(c.dtype()), "it is not supported for {}; convert the image to floats", c.dtype());
  return resized(c, ir::widen(input_of(c)), step);
}

constexpr Lowering table[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest_exact},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", blended<linear>},
    {"upsample_bicubic2d", blended<cubic>},
    {"_upsample_bilinear2d_aa", blended<antialiased<triangle_filter, 1>>},
    {"_upsample_bicubic2d_aa", blended<antialiased<cubic_filter, 2>>},
};

}  // namespace

std::array<Value, 4> cubic_weights(Value fraction) {
  constexpr double a = -0.75;
  const Value rest = -fraction + 1;
  return {cubic_far(fraction + 1, a), cubic_near(fraction, a), cubic_near(rest, a), cubic_far(rest + 1, a)};
}

std::span<const Lowering> interpolation_lowerings() { return table; }

}  // namespace wootz::pt2
