#pragma once

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// Resizing, one axis at a time. Source positions are computed in the precision that PyTorch uses, since it
// decides which element is nearest. With fixed sizes they fold into tables.
namespace wootz::ops {
namespace detail {

// Keys's cubic with the parameter `a`, for distances up to 1 and from 1 to 2.
inline Value cubic_near(Value d, double a) { return (d * (a + 2) + -(a + 3)) * d * d + 1; }

inline Value cubic_far(Value d, double a) { return ((d * a + -5 * a) * d + 8 * a) * d + -4 * a; }

// Bicubic interpolation's weights for the elements at -1, 0, 1 and 2, seen from `fraction` in [0, 1].
inline std::array<Value, 4> cubic_weights(Value fraction, double a = -0.75) {
  const Value rest = -fraction + 1;
  return {cubic_far(fraction + 1, a), cubic_near(fraction, a), cubic_near(rest, a), cubic_far(rest + 1, a)};
}

// One axis of `x` on its way to another size.
struct AxisResize {
  Value x;
  int axis;
  Size size;
  std::optional<double> factor;
  bool aligns_corners;

  const Size& extent() const { return x.extent(axis); }
  Size is_unchanged() const { return equal(size, extent()); }
  // Of positions and weights.
  DType precision() const { return is_float(x.dtype()) ? x.dtype() : DType::f64; }
  Value integer(const Size& value) const { return x.builder().fill_size({}, value); }
  Value real(const Size& value, DType dtype) const { return convert(integer(value), dtype); }
  Value targets(DType dtype) const { return convert(x.builder().iota({size}), dtype); }

  Value when(const Size& condition, Value a, Value b) const {
    if (condition.is_static()) return condition == 0 ? b : a;
    return select(convert(integer(condition), DType::boolean), a, b);
  }

  // Source elements for each target element.
  Value scale(DType dtype) const {
    if (aligns_corners) return real((extent() - 1) * less(1, size), dtype) / real(max(size - 1, 1), dtype);
    return factor ? x.builder().fill({dtype}, 1 / *factor) : real(extent(), dtype) / real(size, dtype);
  }

  Value sources() const {
    const Value step = scale(precision());
    return aligns_corners ? targets(precision()) * step : (targets(precision()) + 0.5) * step + -0.5;
  }

  Value inside(Value indices) const { return maximum(minimum(indices, integer(extent() - 1)), integer(0)); }
  // The elements at `indices`, or at the nearer end.
  Value at(Value indices) const { return slices_at(x, axis, inside(indices)); }

  // Lines `weights` up with what at() gives.
  Value broadcast_weights(Value weights) const {
    for (int later = axis + 1; later < x.rank(); ++later) weights = unsqueeze(weights, -1);
    return weights;
  }

  // The element at or before each position, and how far past it the position lies.
  std::pair<Value, Value> split(Value position) const {
    const Value whole =
        pointwise(ScalarOp::min, {pointwise(ScalarOp::floor, {position}), real(extent() - 1, precision())});
    return {convert(whole, DType::i64), clamp(position - whole, 0, 1)};
  }
};

inline Value nearest_indices(const AxisResize& r, double offset) {
  return convert((r.targets(DType::f32) + offset) * r.scale(DType::f32), DType::i64);
}

// `is_small` is the condition under which PyTorch's kernel ignores the factor if a size stays or doubles.
inline Value nearest_resize(const AxisResize& r, const Size& is_small) {
  const Value indices = nearest_indices(r, 0);
  if (!r.factor || *r.factor == std::floor(*r.factor)) return r.at(indices);
  const Value targets = r.targets(DType::i64);
  return r.at(r.when(is_small * r.is_unchanged(), targets,
                     r.when(is_small * equal(r.size, r.extent() * 2), targets / r.integer(2), indices)));
}

inline Value triangle_filter(Value distance) { return clamp(-distance + 1, 0, 1); }

inline Value keys_filter(Value distance, double a) {
  return select(distance < 1, cubic_near(distance, a), select(distance < 2, cubic_far(distance, a), 0));
}

template <int quarters>
Value cubic_filter(Value distance) {
  return keys_filter(distance, quarters / 4.0);
}

inline Value lanczos_filter(Value distance) {
  const auto sinc = [](Value x) {
    const Value angle = x * pi;
    return select(equals(x, 0), 1, sin(angle) / angle);
  };
  return select(distance < 3, sinc(distance) * sinc(distance / 3), 0);
}

using ResizeFilter = Value (*)(Value distance);

// PyTorch resizes uint8 in fixed point, and rounds after each axis. `indices` and `weights` are [size, taps].
// The weights get as many bits of fraction, up to 22, as let `largest` fit int16.
inline Value in_fixed_point(const AxisResize& r, Value indices, Value weights, Value largest) {
  const Value bits = r.x.builder().iota({22}) + 1;
  const Value units = ldexp(like(convert(bits, DType::f64), 1), bits);
  const Value fits = reduce(ScalarOp::max, largest, {0, 1}, false) * units + 0.5 < 0x1p15;
  const Value unit = reduce(ScalarOp::max, select(fits, units, 1), {0}, false);
  const Value half = select(weights < 0, -0.5, like(weights, 0.5));
  const Value whole = convert(weights * unit + half, DType::i32);
  const Value sum = reduce(ScalarOp::add, convert(r.at(indices), DType::i32) * r.broadcast_weights(whole),
                           {r.axis + 1}, false);
  return convert(clamp(convert(sum, DType::f64) * (1 / unit) + 0.5, 0, 255), DType::u8);
}

// Taps beyond an end add their weights to that end's, before those are rounded.
inline Value filtered_bytes(const AxisResize& r, ResizeFilter filter, int radius) {
  if (always(r.is_unchanged())) return r.x;
  const Value source = radius == 1 ? clamp(r.sources(), 0, HUGE_VAL) : r.sources();
  const auto [index, fraction] = r.split(r.when(r.is_unchanged(), r.targets(DType::f64), source));
  std::vector<Value> indices;
  std::vector<Value> sums;
  for (int offset = 1 - radius; offset <= radius; ++offset) {
    const Value place = unsqueeze(r.inside(index + offset), 1);
    const Value weight = unsqueeze(filter(abs(offset - fraction)), 1);
    sums.push_back(sums.empty() ? weight : select(equals(place, indices.back()), sums.back(), 0) + weight);
    indices.push_back(place);
  }
  std::vector<Value> weights = sums;
  for (size_t tap = 0; tap + 1 < sums.size(); ++tap)
    weights[tap] = select(equals(indices[tap], indices[tap + 1]), 0, sums[tap]);
  return in_fixed_point(r, concat(indices, 1), concat(weights, 1), concat(sums, 1));
}

inline Value linear_resize(const AxisResize& r) {
  if (r.x.dtype() == DType::u8) return filtered_bytes(r, triangle_filter, 1);
  const Size unchanged = r.is_unchanged();  // Then PyTorch ignores the scale factor.
  if (always(unchanged)) return r.x;
  const auto [index, fraction] =
      r.split(r.when(unchanged, r.targets(r.x.dtype()), clamp(r.sources(), 0, HUGE_VAL)));
  return r.at(index) * r.broadcast_weights(-fraction + 1) +
         r.at(index + r.integer(1 - unchanged)) * r.broadcast_weights(fraction);
}

inline Value cubic_resize(const AxisResize& r) {
  if (r.x.dtype() == DType::u8) return filtered_bytes(r, cubic_filter<-3>, 2);
  const auto [index, fraction] = r.split(r.sources());
  const std::array<Value, 4> weights = cubic_weights(fraction);
  Value sum = r.at(index + -1) * r.broadcast_weights(weights[0]);
  for (int tap = 1; tap < 4; ++tap) sum = sum + r.at(index + (tap - 1)) * r.broadcast_weights(weights[tap]);
  return sum;
}

// When shrinking, the filter widens to take in every source element.
template <ResizeFilter filter, int radius>
Value antialiased(const AxisResize& r) {
  const Size unchanged = r.is_unchanged();
  if (always(unchanged)) return r.x;
  const DType dtype = r.precision();
  const Value scale = r.when(unchanged, r.real(1, dtype), r.scale(dtype));
  const Value width = clamp(scale, 1, HUGE_VAL);
  const Size widest = r.factor && !r.aligns_corners
                          ? Size(static_cast<int64_t>(std::fmin(std::ceil(1 / *r.factor), INT32_MAX)))
                          : ceil_divide(r.extent(), max(r.size - (r.aligns_corners ? 1 : 0), 1));
  const Size taps = min(widest * (2 * radius) + 1, r.extent());

  const Value centre = unsqueeze((r.targets(dtype) + 0.5) * scale, 1);
  const Value first = convert(clamp(centre - width * radius + 0.5, 0, HUGE_VAL), DType::i64);
  const Value end = convert(centre + width * radius + 0.5, DType::i64);
  const Value index = first + iota_along(r.x.builder(), taps, 1, 2);
  const Value counts = index < minimum(end, r.integer(r.extent()));

  const Value distance = abs((convert(index, dtype) - centre + 0.5) / width);
  const Value zero = r.real(0, dtype);
  const Value weights = select(counts, filter(distance), zero);
  const Value total = reduce(ScalarOp::add, weights, {1}, true);
  const Value shares = select(equals(total, zero), weights, weights / total);
  if (r.x.dtype() == DType::u8) return in_fixed_point(r, index, shares, shares);
  return reduce(ScalarOp::add,
                select(r.broadcast_weights(counts), r.at(index) * r.broadcast_weights(shares), zero),
                {r.axis + 1}, false);
}

}  // namespace detail

enum class Interpolation : uint8_t {
  nearest,        // To the start of each target element.
  nearest_exact,  // To its centre.
  linear,
  cubic,
  antialiased_linear,
  antialiased_cubic,
  antialiased_lanczos,
};

struct ResizeOptions {
  Interpolation mode = Interpolation::nearest;
  bool aligns_corners = false;
  // None, or one for each resized axis. A factor places the samples, where the ratio of the sizes otherwise
  // does.
  std::vector<std::optional<double>> factors;
};

// [batch, channels, one to three lengths] to `shape`. The modes that blend take floats, and images of uint8.
inline Value resize(Value x, const Shape& shape, const ResizeOptions& options) {
  using namespace detail;
  const DType dtype = x.dtype();
  if (options.mode != Interpolation::nearest && options.mode != Interpolation::nearest_exact) {
    require(is_float(dtype) || (dtype == DType::u8 && x.rank() == 4),
            "it is not supported for {}; convert the image to floats", dtype);
    x = widen(x);
  }
  require(std::ssize(shape) == x.rank() && x.rank() >= 3 && x.rank() <= 5, "it cannot resize {} to {}",
          x.type(), shape);
  require(options.factors.empty() || std::ssize(options.factors) == x.rank() - 2,
          "the scale factors do not fit the axes");

  const Size is_small = shape.size() == 4 ? less_equal(shape[2] + shape[3], 128) : 0;
  const auto step = [&](const AxisResize& r) {
    switch (options.mode) {
      case Interpolation::nearest: return nearest_resize(r, is_small);
      case Interpolation::nearest_exact: return r.at(nearest_indices(r, 0.5));
      case Interpolation::linear: return linear_resize(r);
      case Interpolation::cubic: return cubic_resize(r);
      case Interpolation::antialiased_linear: return antialiased<triangle_filter, 1>(r);
      case Interpolation::antialiased_cubic: return antialiased<cubic_filter<-2>, 2>(r);
      case Interpolation::antialiased_lanczos: break;
    }
    return antialiased<lanczos_filter, 3>(r);
  };
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    x.builder().guard(less(0, min(shape[axis], x.extent(axis))), "a resized axis is not empty");
    const std::optional<double> factor = options.factors.empty() ? std::nullopt : options.factors[axis - 2];
    x = step({x, axis, shape[axis], factor, options.aligns_corners});
  }
  return convert(x, dtype);
}

}  // namespace wootz::ops
