#pragma once

#include "compiler/ops/convolution.hpp"
#include "compiler/ops/grid_sample.hpp"

// Deformable convolution, in which each tap of each window moves by an offset of its own.
namespace wootz::ops {

struct Deformation {
  Value offsets;       // [batch, groups * taps * axes, positions...], in elements.
  OptionalValue mask;  // [batch, groups * taps, positions...], which scales the samples.
  int64_t groups = 1;  // Consecutive channels that move together.
};

// Samples the input linearly, with zeros outside it. The samples of a window then lie in a row, which a plain
// convolution sums.
inline Value convolve_deformed(const Convolution& conv, const Deformation& deformation) {
  Builder& builder = conv.x.builder();
  const Value x = widen(conv.x);
  const int axes = conv.axes();
  const int64_t groups = deformation.groups;
  require(x.rank() == axes + 2 && is_float(x.dtype()) && groups > 0, "cannot deform {} in {} groups",
          x.type(), groups);
  Shape positions;
  Shape extents;
  for (int i = 0; i < axes; ++i) {
    const Slide& slide = conv.slides[i];
    require(slide.stride > 0 && slide.dilation > 0, "a window's stride and dilation must be positive");
    positions.push_back(slide.positions(x.extent(2 + i)));
    extents.emplace_back(slide.extent);
  }
  const Size& batch = x.extent(0);
  const Size taps = product(extents);
  const Size area = product(positions);
  // To [batch * groups, area, taps, each].
  const auto by_sample = [&](Value table, int64_t each) {
    table = assume_shape(convert(table, x.dtype()), joined({batch, taps * groups * each}, positions),
                         "the sizes that the offsets or the mask have and need");
    return move_axis(reshape(table, {batch * groups, taps, each, area}), 3, 1);
  };
  const Shape samples = {batch * groups, area * taps};

  const Shape grouped = joined({batch * groups, floor_divide(x.extent(1), groups)}, spatial(x.shape(), axes));
  detail::Sampler sampler = detail::Sampler::of(reshape(x, grouped));
  for (int i = 0; i < axes; ++i) {
    const Slide& slide = conv.slides[i];
    const Value usual =
        iota_along(builder, positions[i], i, 2 * axes) * builder.fill_size({}, slide.stride) +
        iota_along(builder, extents[i], axes + i, 2 * axes) * builder.fill_size({}, slide.dilation) -
        builder.fill_size({}, slide.padding.before);
    const Value offsets = reshape(pick(by_sample(deformation.offsets, axes), 3, i),
                                  joined(joined({batch * groups}, positions), extents));
    const detail::SampledAxis axis{size_as(builder, x.extent(2 + i), x.dtype()), Outside::zeros, false};
    sampler.taps.push_back(axis.taps(reshape(offsets + convert(usual, x.dtype()), samples), Blend::linear));
  }
  Value columns = sampler.samples();
  if (deformation.mask) columns = columns * unsqueeze(reshape(by_sample(*deformation.mask, 1), samples), 1);

  const Value weight = reshape(conv.weight, {conv.weight.extent(0), conv.weight.extent(1), 1, taps});
  const Value sums = conv2d(convert(reshape(columns, {batch, x.extent(1), area, taps}), conv.x.dtype()),
                            weight, conv.bias, {.extent = {1, taps.value()}}, conv.groups);
  return reshape(sums, joined({batch, weight.extent(0)}, positions));
}

}  // namespace wootz::ops
