#pragma once

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/resize.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

// Sampling images and volumes at coordinates in [-1, 1]. A grid lists them from the last axis.
namespace wootz::ops {

enum class Blend : uint8_t { linear, nearest, cubic };
// What lies beyond the edges.
enum class Outside : uint8_t { zeros, border, reflection };

struct SampleOptions {
  Blend blend = Blend::linear;
  Outside outside = Outside::zeros;
  bool aligns_corners = false;  // -1 and 1 are the centres of the outer elements, and not their edges.
};

namespace detail {

// An element that contributes to each sample, along one axis.
struct Tap {
  Value index;  // Always valid.
  Value is_inside;
  Value weight;
};

struct SampledAxis {
  Value extent;  // As a float.
  Outside outside;
  bool aligns_corners;

  Value position(Value coordinate) const {
    return aligns_corners ? (coordinate + 1) * ((extent + -1) * 0.5)
                          : (coordinate + 1) * (extent * 0.5) + -0.5;
  }

  Value reflected(Value position) const {
    const double edge = aligns_corners ? 0 : -0.5;
    const Value period = (aligns_corners ? extent + -1 : extent) * 2;
    const Value rest = pointwise(ScalarOp::fmod, {abs(position + -edge), period});
    return minimum(rest, period - rest) + edge;
  }

  // NaN goes to 0.
  Value clipped(Value position) const {
    const Value zero = like(extent, 0);
    return select(zero < position, minimum(position, extent + -1), zero);
  }

  Value apply_padding_mode(Value position) const {
    if (outside == Outside::zeros) return position;
    return clipped(outside == Outside::reflection ? reflected(position) : position);
  }

  Tap tap(Value whole, Value weight) const {
    const Value inside = clipped(whole);
    return {convert(inside, DType::i64), equals(inside, whole), weight};
  }

  std::vector<Tap> taps(Value at, Blend blend) const {
    if (blend != Blend::cubic) at = apply_padding_mode(at);
    if (blend == Blend::nearest) return {tap(round(at), like(at, 1))};
    const Value whole = pointwise(ScalarOp::floor, {at});
    const Value fraction = at - whole;
    if (blend == Blend::linear) return {tap(whole, -fraction + 1), tap(whole + 1, fraction)};
    std::vector<Tap> taps;
    double offset = -1;
    for (const Value weight : cubic_weights(fraction))
      taps.push_back(tap(apply_padding_mode(whole + offset++), weight));
    return taps;
  }
};

// Blends the taps of each axis in turn. Samples are [batch, samples].
struct Sampler {
  Value image;  // [batch, channels, pixels] or [batch, pixels, channels].
  int channel_axis;
  Shape lengths;
  std::vector<std::vector<Tap>> taps;

  Value for_each_channel(Value samples) const {
    Shape shape = unsqueeze(samples, channel_axis).shape();
    shape[channel_axis] = image.extent(channel_axis);
    return broadcast_to(unsqueeze(samples, channel_axis), shape);
  }

  // With many channels it pays to have each pixel's together, as one vector.
  static Sampler of(Value x) {
    const int channel_axis = x.extent(1).range().max < 12 ? 1 : 2;
    const Shape lengths = spatial(x.shape(), x.rank() - 2);
    return {move_axis(reshape(x, {x.extent(0), x.extent(1), product(lengths)}), 1, channel_axis),
            channel_axis, lengths};
  }

  // [batch, channels, samples], once each axis has its taps.
  Value samples() const {
    Builder& builder = image.builder();
    return move_axis(
        blend(0, builder.fill_integer({DType::i64}, 0), builder.fill_integer({DType::boolean}, 1)),
        channel_axis, 1);
  }

  // `pixel` and `is_inside` stand for the taps that the axes before this one have chosen.
  Value blend(size_t axis, Value pixel, Value is_inside) const {
    if (axis == taps.size()) {
      const Value elements =
          gather(image, select_along_axis(image, 3 - channel_axis, for_each_channel(pixel)));
      return select(for_each_channel(is_inside), elements, 0);
    }
    const Value line = pixel * image.builder().fill_size({}, lengths[axis]);
    std::optional<Value> sum;
    for (const Tap& tap : taps[axis]) {
      const Value term =
          blend(axis + 1, line + tap.index, is_inside * tap.is_inside) * for_each_channel(tap.weight);
      sum = sum ? *sum + term : term;
    }
    return sum.value();
  }
};

}  // namespace detail

// [batch, channels, one to three lengths] at [batch, positions..., coordinates] to [batch, channels,
// positions...].
inline Value grid_sample(Value input, Value grid, const SampleOptions& options) {
  Builder& builder = input.builder();
  const Value x = widen(input);
  grid = widen(grid);
  const int axes = x.rank() - 2;
  require(axes >= 1 && axes <= 3 && grid.rank() == x.rank() && grid.extent(-1) == axes,
          "it cannot sample {} at {}", x.type(), grid.type());
  detail::Sampler sampler = detail::Sampler::of(x);
  const Shape positions = spatial(without_last(grid.shape()), axes);
  builder.guard_equal(grid.extent(0), x.extent(0), "the batch sizes of the image and the grid");
  grid = reshape(grid, {x.extent(0), product(positions), axes});
  for (int i = 0; i < axes; ++i) {
    const detail::SampledAxis axis{size_as(builder, x.extent(2 + i), x.dtype()), options.outside,
                                   options.aligns_corners};
    sampler.taps.push_back(axis.taps(axis.position(pick(grid, -1, axes - 1 - i)), options.blend));
  }
  return reshape(convert(sampler.samples(), input.dtype()), joined({x.extent(0), x.extent(1)}, positions));
}

// The grid that gives a result of the shape `size`, under the affine maps [batch, axes, axes + 1].
inline Value affine_grid(Value maps, const Shape& size, bool aligns_corners) {
  const Value theta = widen(maps);
  const int axes = static_cast<int>(size.size()) - 2;
  require(axes == 2 || axes == 3, "`size` does not have 4 or 5 sizes");
  const auto column = [&](int index) {
    Shape shape(axes + 2, 1);
    shape.front() = theta.extent(0);
    shape.back() = axes;
    return reshape(pick(theta, 2, index), shape);
  };
  const auto real = [&](const Size& value) { return size_as(theta.builder(), value, theta.dtype()); };
  Value grid = column(axes);
  for (int i = 0; i < axes; ++i) {
    const Size& count = size[2 + i];
    const Value steps = convert(iota_along(theta.builder(), count, 1 + i, axes + 2), theta.dtype());
    const Value coordinates =
        (steps * 2 - real(count - 1)) / real(aligns_corners ? max(count - 1, 1) : count);
    grid = grid + widen(convert(coordinates, maps.dtype())) * column(axes - 1 - i);
  }
  return convert(grid, maps.dtype());
}

}  // namespace wootz::ops
