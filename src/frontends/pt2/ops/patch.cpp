#include "base/error.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/window.hpp"

// Operators that trade an image's positions for channels, or the other way.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

// `self` with one batch axis before its last `axes`.
Value batched(AtenCall& c, int axes) {
  const Value x = c.value("self");
  require(x.rank() >= axes, "it needs {} axes or more, not {}", axes, x.type());
  Shape shape = spatial(x.shape(), axes);
  shape.insert(shape.begin(), ir::product({x.shape().begin(), x.shape().end() - axes}));
  return ops::reshape(x, shape);
}

ops::Slides patch_slides(AtenCall& c) { return slides_of(c, per_axis(c, "kernel_size", {1, 1}, 1), {1, 1}); }

Results image_to_columns(AtenCall& c) {
  const Value windows = ops::sliding_windows(batched(c, 3), patch_slides(c));
  return ops::reshape(ops::permute(windows, {0, 1, 4, 5, 2, 3}), c.type().shape);
}

Results columns_to_image(AtenCall& c) {
  const Value x = batched(c, 2);
  const ops::Slides slides = patch_slides(c);
  const Shape lengths = c.sizes("output_size");
  require(lengths.size() == 2, "`output_size` does not have 2 sizes");
  const Value windows = ops::reshape(
      x, {x.extent(0), ir::floor_divide(x.extent(1), slides[0].extent * slides[1].extent), slides[0].extent,
          slides[1].extent, slides[0].positions(lengths[0]), slides[1].positions(lengths[1])});
  return ops::reshape(ops::overlap_add(ops::permute(windows, {0, 1, 4, 5, 2, 3}), 2, slides, lengths),
                      c.type().shape);
}

Size factor(AtenCall& c, AtenCall::Name name) {
  Size size = c.size(name);
  c.builder().guard(ir::less(0, size), fmt::format("`{}` is positive", name));
  return size;
}

Value shuffled(AtenCall& c, Value x, const Shape& split, const std::vector<int>& order) {
  return ops::reshape(ops::permute(ops::reshape(x, split), order), c.type().shape);
}

Results pixel_shuffle(AtenCall& c) {
  const Value x = batched(c, 3);
  const Size r = factor(c, "upscale_factor");
  return shuffled(c, x, {x.extent(0), ir::floor_divide(x.extent(1), r * r), r, r, x.extent(2), x.extent(3)},
                  {0, 1, 4, 2, 5, 3});
}

Results pixel_unshuffle(AtenCall& c) {
  const Value x = batched(c, 3);
  const Size r = factor(c, "downscale_factor");
  return shuffled(
      c, x,
      {x.extent(0), x.extent(1), ir::floor_divide(x.extent(2), r), r, ir::floor_divide(x.extent(3), r), r},
      {0, 1, 3, 5, 2, 4});
}

Results channel_shuffle(AtenCall& c) {
  const Value x = c.value("self");
  const Size groups = factor(c, "groups");
  const Size channels = ir::floor_divide(x.extent(1), groups);
  return shuffled(c, x, {x.extent(0), groups, channels, ir::product(spatial(x.shape(), x.rank() - 2))},
                  {0, 2, 1, 3});
}

constexpr Lowering patch_table[] = {
    {"im2col", image_to_columns},
    {"col2im", columns_to_image},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"channel_shuffle native_channel_shuffle", channel_shuffle},
};

}  // namespace

std::span<const Lowering> patch_lowerings() { return patch_table; }

}  // namespace wootz::pt2
