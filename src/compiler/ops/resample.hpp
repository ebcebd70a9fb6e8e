#pragma once

#include <algorithm>

#include "compiler/ops/resize.hpp"

// Resizing any axis, with the choices of the many frameworks that ONNX has gathered. resize.hpp has
// PyTorch's. Positions are float32 and divide by the scale, as in ONNX Runtime, since that decides ties.
namespace wootz::ops {

// Where target element i lies in the source.
enum class Coordinates : uint8_t {
  half_pixel,            // (i + 0.5) / scale - 0.5
  half_pixel_symmetric,  // The same, centred where the size is rounded down.
  half_pixel_or_first,   // The same, but a lone target is at 0.
  centres,               // (i + 0.5) / scale, but i if the scale is 1.
  asymmetric,            // i / scale
  corners,               // From the first element to the last.
  crop,                  // From one fraction of that way to another.
};

enum class NearestRounding : uint8_t { half_down, half_up, down, up, up_if_shrinking };

struct ResampleOptions {
  enum class Filter : uint8_t { nearest, linear, cubic };

  Filter filter = Filter::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  NearestRounding rounding = NearestRounding::half_down;
  double cubic_coefficient = -0.75;
  bool antialiases = false;       // When shrinking, the filter widens to take in every source element.
  bool excludes_outside = false;  // Taps beyond an end have no weight. Otherwise they read that end.
  double extrapolation = 0;       // What a crop has beyond the ends.
};

struct ResampledAxis {
  int axis = 0;  // From the start.
  Size size;
  Value scale;               // Target elements for each source element: a float32 of rank 0.
  bool is_unscaled = false;  // The scale is known to be 1.
  OptionalValue crop;        // The fractions at which a crop starts and ends: float32 [2].
};

namespace detail {

struct Resampler {
  AxisResize r;
  const ResampledAxis& target;
  const ResampleOptions& options;

  Value real(const Size& size) const { return r.real(size, DType::f32); }

  Value positions() const {
    const Value i = r.targets(DType::f32);
    const Value centres = (i + 0.5) / target.scale;
    const Value last = real(r.extent() - 1);
    const Value steps = real(max(r.size - 1, 1));
    switch (options.coordinates) {
      case Coordinates::half_pixel: return centres - 0.5;
      case Coordinates::half_pixel_or_first: return r.when(less(1, r.size), centres - 0.5, like(i, 0));
      case Coordinates::centres: return select(equals(target.scale, 1), i, centres);
      case Coordinates::asymmetric: return i / target.scale;
      case Coordinates::corners: return i * last / steps;
      case Coordinates::half_pixel_symmetric: {
        const Value extent = real(r.extent());
        const Value shift = extent * 0.5 * (1 - real(r.size) / (target.scale * extent));
        const auto exact = [](Value x) { return convert(x, DType::f64); };  // As in ONNX Runtime.
        return convert(exact(shift) + (exact(i) + 0.5) / exact(target.scale) - 0.5, DType::f32);
      }
      case Coordinates::crop: break;
    }
    const Value start = pick(target.crop.value(), 0, 0);
    const Value end = pick(target.crop.value(), 0, 1);
    return r.when(less(1, r.size), start * last + i * (end - start) * last / steps,
                  broadcast_to((start + end) * 0.5 * last, i.shape()));
  }

  Value rounded(Value position) const {
    constexpr double tie = 1e-6;  // So near to a half, a position is one that was rounded.
    const Value below = pointwise(ScalarOp::floor, {position});
    const Value above = pointwise(ScalarOp::ceil, {position});
    switch (options.rounding) {
      case NearestRounding::half_down: return select(position - below - 0.5 > tie, above, below);
      case NearestRounding::half_up: return select(position - below - 0.5 < -tie, below, above);
      case NearestRounding::down: return below;
      case NearestRounding::up: return above;
      case NearestRounding::up_if_shrinking: break;
    }
    return select(target.scale < 1, above, below);
  }

  Value weighted(Value indices, Value weights) const {
    return r.at(indices) * r.broadcast_weights(convert(weights, r.x.dtype()));
  }

  Value linear(Value position) const {
    const Value inside = minimum(relu(position), real(r.extent() - 1));
    const Value index = convert(inside, DType::i64);
    const Value fraction = inside - trunc(inside);
    return weighted(index, 1 - fraction) + weighted(index + convert(fraction > 0, DType::i64), fraction);
  }

  // [size, taps]. A tap without weight reads the element at the position, so that it spreads no NaN.
  struct Taps {
    Value indices;
    Value weights;
  };

  Taps taps(Value position, const Size& radius) const {
    position = unsqueeze(position, 1);
    const Value centre = convert(pointwise(ScalarOp::floor, {position}), DType::i64);
    const Value indices = centre + (iota_along(r.x.builder(), 2 * radius, 1, 2) + r.integer(1 - radius));
    Value distance = abs(convert(indices, DType::f32) - position);
    if (options.antialiases) distance = distance * minimum(target.scale, real(1));
    Value weights = options.filter == ResampleOptions::Filter::linear
                        ? triangle_filter(distance)
                        : keys_filter(distance, options.cubic_coefficient);
    if (options.excludes_outside) weights = select(equals(indices, r.inside(indices)), weights, 0);
    if (options.excludes_outside || options.antialiases) {
      const Value total = reduce(ScalarOp::add, weights, {1}, true);
      weights = weights / select(equals(total, 0), 1, total);
    }
    return {select(equals(weights, 0), centre, indices), weights};
  }

  Value cubic(Value position) const {
    const auto [indices, weights] = taps(position, 2);
    Value sum = weighted(pick(indices, 1, 0), pick(weights, 1, 0));
    for (int tap = 1; tap < 4; ++tap) sum = sum + weighted(pick(indices, 1, tap), pick(weights, 1, tap));
    return sum;
  }

  Value antialiased(Value position) const {
    // Unless the size was rounded up, the scale is at least size / extent. If it was, by at most a half.
    const int64_t support = options.filter == ResampleOptions::Filter::linear ? 1 : 2;
    const Size radius = max(ceil_divide(r.extent() * (2 * support), max(2 * r.size - 1, 1)), support);
    const auto [indices, weights] = taps(position, radius);
    return reduce(ScalarOp::add, weighted(indices, weights), {r.axis + 1}, false);
  }

  Value sampled(Value position) const {
    if (options.filter == ResampleOptions::Filter::nearest)
      return r.at(convert(rounded(position), DType::i64));
    if (options.antialiases) return antialiased(position);
    return options.filter == ResampleOptions::Filter::linear ? linear(position) : cubic(position);
  }

  Value resampled() const {
    if (target.is_unscaled && !target.crop) return r.x;
    const Value position = positions();
    const Value result = sampled(position);
    if (!target.crop) return result;
    const Value is_outside = (position < 0) | (real(r.extent() - 1) < position);
    return select(r.broadcast_weights(is_outside), options.extrapolation, result);
  }
};

}  // namespace detail

// The filters that blend take floats.
inline Value resample(Value x, std::vector<ResampledAxis> axes, const ResampleOptions& options) {
  const DType dtype = x.dtype();
  if (options.filter != ResampleOptions::Filter::nearest) {
    require(is_float(dtype), "it is not supported for {}; convert the image to floats", dtype);
    x = widen(x);
  }
  std::ranges::sort(axes, std::greater(), &ResampledAxis::axis);
  for (const ResampledAxis& target : axes)
    x = detail::Resampler{{x, target.axis, target.size}, target, options}.resampled();
  return convert(x, dtype);
}

}  // namespace wootz::ops
