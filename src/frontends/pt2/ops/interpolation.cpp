#include "frontends/pt2/ops/interpolation.hpp"

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"

// Resizing, one axis at a time. Source positions are computed in the precision that PyTorch uses, since it
// decides which element is nearest. With fixed sizes they fold into tables.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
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
  Size is_unchanged() const { return ir::equal(size, extent()); }
  // Of positions and weights.
  DType precision() const { return is_float(x.dtype()) ? x.dtype() : DType::f64; }
  Value integer(const Size& value) const { return x.builder().fill_size({}, value); }
  Value real(const Size& value, DType dtype) const { return ops::convert(integer(value), dtype); }
  Value targets(DType dtype) const { return ops::convert(x.builder().iota({size}), dtype); }

  Value when(const Size& condition, Value a, Value b) const {
    if (condition.is_static()) return condition == 0 ? b : a;
    return ops::select(ops::convert(integer(condition), DType::boolean), a, b);
  }

  // Source elements for each target element.
  Value scale(DType dtype) const {
    if (aligns_corners)
      return real((extent() - 1) * ir::less(1, size), dtype) / real(ir::max(size - 1, 1), dtype);
    return factor ? x.builder().fill({dtype}, 1 / *factor) : real(extent(), dtype) / real(size, dtype);
  }

  Value sources() const {
    const Value step = scale(precision());
    return aligns_corners ? targets(precision()) * step : (targets(precision()) + 0.5) * step + -0.5;
  }

  Value inside(Value indices) const { return maximum(minimum(indices, integer(extent() - 1)), integer(0)); }
  // The elements at `indices`, or at the nearer end.
  Value at(Value indices) const { return ops::slices_at(x, axis, inside(indices)); }

  // Lines `weights` up with what at() gives.
  Value spread(Value weights) const {
    for (int later = axis + 1; later < x.rank(); ++later) weights = ops::unsqueeze(weights, -1);
    return weights;
  }

  // The element at or before each position, and how far past it the position lies.
  std::pair<Value, Value> split(Value position) const {
    const Value whole =
        ops::pointwise(Op::min, {ops::pointwise(Op::floor, {position}), real(extent() - 1, precision())});
    return {ops::convert(whole, DType::i64), ops::clamp(position - whole, 0, 1)};
  }
};

Value nearest_indices(const Resize& r, double offset) {
  return ops::convert((r.targets(DType::f32) + offset) * r.scale(DType::f32), DType::i64);
}

Value triangle_filter(Value distance) { return ops::clamp(-distance + 1, 0, 1); }

// `a` is in quarters.
template <int a>
Value cubic_filter(Value distance) {
  return ops::select(distance < 1, cubic_near(distance, a / 4.0),
                     ops::select(distance < 2, cubic_far(distance, a / 4.0), ops::like(distance, 0)));
}

Value lanczos_filter(Value distance) {
  const auto sinc = [](Value x) {
    const Value angle = x * std::numbers::pi;
    return select(equals(x, 0), 1, sin(angle) / angle);
  };
  return select(distance < 3, sinc(distance) * sinc(distance / 3), 0);
}

using Filter = Value (*)(Value distance);

// PyTorch resizes uint8 in fixed point, and rounds after each axis. `indices` and `weights` are [size, taps].
// The weights get as many bits of fraction, up to 22, as let `largest` fit int16.
Value in_fixed_point(const Resize& r, Value indices, Value weights, Value largest) {
  const Value bits = r.x.builder().iota({22}) + 1;
  const Value units = ops::ldexp(ops::like(ops::convert(bits, DType::f64), 1), bits);
  const Value fits = ops::reduce(Op::max, largest, {0, 1}, false) * units + 0.5 < 0x1p15;
  const Value unit = ops::reduce(Op::max, select(fits, units, 1), {0}, false);
  const Value half = select(weights < 0, -0.5, ops::like(weights, 0.5));
  const Value whole = ops::convert(weights * unit + half, DType::i32);
  const Value sum =
      ops::reduce(Op::add, ops::convert(r.at(indices), DType::i32) * r.spread(whole), {r.axis + 1}, false);
  return ops::convert(ops::clamp(ops::convert(sum, DType::f64) * (1 / unit) + 0.5, 0, 255), DType::u8);
}

// Taps beyond an end add their weights to that end's, before those are rounded.
Value filtered_bytes(const Resize& r, Filter filter, int radius) {
  if (ir::always(r.is_unchanged())) return r.x;
  const Value source = radius == 1 ? ops::clamp(r.sources(), 0, HUGE_VAL) : r.sources();
  const auto [index, fraction] = r.split(r.when(r.is_unchanged(), r.targets(DType::f64), source));
  std::vector<Value> indices;
  std::vector<Value> sums;
  for (int offset = 1 - radius; offset <= radius; ++offset) {
    const Value place = ops::unsqueeze(r.inside(index + offset), 1);
    const Value weight = ops::unsqueeze(filter(abs(offset - fraction)), 1);
    sums.push_back(sums.empty() ? weight : select(equals(place, indices.back()), sums.back(), 0) + weight);
    indices.push_back(place);
  }
  std::vector<Value> weights = sums;
  for (size_t tap = 0; tap + 1 < sums.size(); ++tap)
    weights[tap] = select(equals(indices[tap], indices[tap + 1]), 0, sums[tap]);
  return in_fixed_point(r, ops::concat(indices, 1), ops::concat(weights, 1), ops::concat(sums, 1));
}

Value linear(const Resize& r) {
  if (r.x.dtype() == DType::u8) return filtered_bytes(r, triangle_filter, 1);
  const Size unchanged = r.is_unchanged();  // Then PyTorch ignores the scale factor.
  if (ir::always(unchanged)) return r.x;
  const auto [index, fraction] =
      r.split(r.when(unchanged, r.targets(r.x.dtype()), ops::clamp(r.sources(), 0, HUGE_VAL)));
  return r.at(index) * r.spread(-fraction + 1) + r.at(index + r.integer(1 - unchanged)) * r.spread(fraction);
}

Value cubic(const Resize& r) {
  if (r.x.dtype() == DType::u8) return filtered_bytes(r, cubic_filter<-3>, 2);
  const auto [index, fraction] = r.split(r.sources());
  const std::array<Value, 4> weights = cubic_weights(fraction);
  Value sum = r.at(index + -1) * r.spread(weights[0]);
  for (int tap = 1; tap < 4; ++tap) sum = sum + r.at(index + (tap - 1)) * r.spread(weights[tap]);
  return sum;
}

// When shrinking, the filter widens to take in every source element.
template <Filter filter, int radius>
Value antialiased(const Resize& r) {
  const Size unchanged = r.is_unchanged();
  if (ir::always(unchanged)) return r.x;
  const DType dtype = r.precision();
  const Value scale = r.when(unchanged, r.real(1, dtype), r.scale(dtype));
  const Value width = ops::clamp(scale, 1, HUGE_VAL);
  const Size widest = r.factor && !r.aligns_corners
                          ? Size(static_cast<int64_t>(std::fmin(std::ceil(1 / *r.factor), INT32_MAX)))
                          : ir::ceil_divide(r.extent(), ir::max(r.size - (r.aligns_corners ? 1 : 0), 1));
  const Size taps = ir::min(widest * (2 * radius) + 1, r.extent());

  const Value centre = ops::unsqueeze((r.targets(dtype) + 0.5) * scale, 1);
  const Value first = ops::convert(ops::clamp(centre - width * radius + 0.5, 0, HUGE_VAL), DType::i64);
  const Value end = ops::convert(centre + width * radius + 0.5, DType::i64);
  const Value index = first + positions(r.x.builder(), taps, 1, 2);
  const Value counts = index < minimum(end, r.integer(r.extent()));

  const Value distance = abs((ops::convert(index, dtype) - centre + 0.5) / width);
  const Value zero = r.real(0, dtype);
  const Value weights = ops::select(counts, filter(distance), zero);
  const Value total = ops::reduce(Op::add, weights, {1}, true);
  const Value shares = ops::select(equals(total, zero), weights, weights / total);
  if (r.x.dtype() == DType::u8) return in_fixed_point(r, index, shares, shares);
  return ops::reduce(Op::add, ops::select(r.spread(counts), r.at(index) * r.spread(shares), zero),
                     {r.axis + 1}, false);
}

// The .vec overloads list their factors, and the others name them.
std::optional<double> factor_of(AtenCall& c, int from_last) {
  constexpr AtenCall::Name names[] = {"scales_w", "scales_h", "scales_d"};
  const Argument* factor = nullptr;
  if (c.has("scale_factors")) {
    const std::vector<Argument>& factors = c.argument("scale_factors").items;
    require(from_last < std::ssize(factors), "`scale_factors` does not fit the axes");
    factor = &factors[factors.size() - 1 - from_last];
  } else if (const AtenCall::Name name = c.has("scales") ? "scales" : names[from_last]; c.has(name)) {
    factor = &c.argument(name);
  }
  if (factor == nullptr) return std::nullopt;
  require(factor->name.empty(), "a dynamic scale_factor is not supported; give `size`");
  const double value =
      factor->kind == Argument::Kind::real ? factor->real : static_cast<double>(factor->integer);
  return value > 0 ? std::optional(value) : std::nullopt;
}

Value input_of(AtenCall& c) { return c.value(c.has("input") ? "input" : "self"); }

template <class Step>
Value resized(AtenCall& c, Value x, const Step& step) {
  c.ignore({"output_size"});
  const ir::Shape shape = c.type().shape;
  require(std::ssize(shape) == x.rank() && x.rank() >= 3 && x.rank() <= 5, "it cannot resize {} to {}",
          x.type(), shape);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    c.builder().guard(ir::less(0, ir::min(shape[axis], x.extent(axis))), "a resized axis is not empty");
    x = step(Resize{x, axis, shape[axis], factor_of(c, x.rank() - 1 - axis), c.flag("align_corners")});
  }
  return ops::convert(x, c.dtype());
}

Results nearest(AtenCall& c) {
  const ir::Shape shape = c.type().shape;
  // PyTorch's kernel for small images ignores the scale factor if a size stays or doubles.
  const Size is_small = shape.size() == 4 ? ir::less_equal(shape[2] + shape[3], 128) : 0;
  return resized(c, input_of(c), [&](const Resize& r) {
    const Value indices = nearest_indices(r, 0);
    if (!r.factor || *r.factor == std::floor(*r.factor)) return r.at(indices);
    const Value targets = r.targets(DType::i64);
    return r.at(
        r.when(is_small * r.is_unchanged(), targets,
               r.when(is_small * ir::equal(r.size, r.extent() * 2), targets / r.integer(2), indices)));
  });
}

Results nearest_exact(AtenCall& c) {
  return resized(c, input_of(c), [](const Resize& r) { return r.at(nearest_indices(r, 0.5)); });
}

template <Value (*step)(const Resize&)>
Results blended(AtenCall& c) {
  const bool is_image_of_bytes = c.dtype() == DType::u8 && c.type().shape.size() == 4;
  require(is_float(c.dtype()) || is_image_of_bytes, "it is not supported for {}; convert the image to floats",
          c.dtype());
  return resized(c, ops::widen(input_of(c)), step);
}

constexpr Lowering interpolation_table[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest_exact},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", blended<linear>},
    {"upsample_bicubic2d", blended<cubic>},
    {"_upsample_bilinear2d_aa", blended<antialiased<triangle_filter, 1>>},
    {"_upsample_bicubic2d_aa", blended<antialiased<cubic_filter<-2>, 2>>},
    {"_upsample_lanczos2d_aa", blended<antialiased<lanczos_filter, 3>>},
};

}  // namespace

std::array<Value, 4> cubic_weights(Value fraction) {
  constexpr double a = -0.75;
  const Value rest = -fraction + 1;
  return {cubic_far(fraction + 1, a), cubic_near(fraction, a), cubic_near(rest, a), cubic_far(rest + 1, a)};
}

std::span<const Lowering> interpolation_lowerings() { return interpolation_table; }

}  // namespace wootz::pt2
