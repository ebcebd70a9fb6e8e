#include <cfloat>

#include "compiler/ops/assertion.hpp"
#include "compiler/ops/grid_sample.hpp"
#include "compiler/ops/resample.hpp"
#include "frontends/onnx/lowering.hpp"

// Resizing, and sampling at a grid.

namespace wootz::onnx {
namespace {

using ir::Size;
using ir::Sizes;
using ops::ResampledAxis;
using ops::Value;
using ResizeFilter = ops::ResampleOptions::Filter;

// A float32 of rank 0, rounded down. It is measured unless a formula gives it.
Size resized_extent(OnnxCall& c, Value real) {
  return c.known().sizes(ops::convert(real, DType::i64), {0, INT32_MAX})[0];
}

// extent * scale as a fraction of the extent, so that a scale of 1/300 undoes one of 300. Nothing if the
// product in float32 could fall short of a whole number that the fraction reaches.
std::optional<Size> extent_by_fraction(const Size& extent, double scale) {
  constexpr int64_t largest_denominator = 1024;
  if (extent.is_static() || scale > INT32_MAX) return std::nullopt;
  for (int64_t denominator = 1; denominator <= largest_denominator; ++denominator) {
    const double product = scale * static_cast<double>(denominator);
    const double error = product / std::round(product) - 1;
    if (error >= -FLT_EPSILON / 4 && error <= FLT_EPSILON / 2)
      return floor_divide(extent * std::llround(product), denominator);
  }
  return std::nullopt;
}

ResampledAxis axis_by_constant_scale(OnnxCall& c, Value x, int axis, double scale) {
  require(scale > 0 && std::isfinite(scale), "a scale must be positive, not {}", scale);
  const Value factor = c.builder().fill({DType::f32}, scale);
  if (scale == std::floor(scale) && scale <= INT32_MAX)
    return {axis, x.extent(axis) * std::llround(scale), factor, scale == 1};
  if (const std::optional<Size> size = extent_by_fraction(x.extent(axis), scale))
    return {axis, *size, factor};
  return {axis, resized_extent(c, ops::size_as(c.builder(), x.extent(axis), DType::f32) * factor), factor};
}

std::vector<ResampledAxis> axes_by_constant_scales(OnnxCall& c, Value x, const std::vector<int>& axes,
                                                   const std::vector<double>& scales) {
  require(scales.size() == axes.size(), "it has {} scales for {} axes", scales.size(), axes.size());
  std::vector<ResampledAxis> resampled;
  for (size_t i = 0; i < axes.size(); ++i)
    resampled.push_back(axis_by_constant_scale(c, x, axes[i], scales[i]));
  return resampled;
}

std::vector<ResampledAxis> axes_by_scales(OnnxCall& c, Value x, const std::vector<int>& axes, int input) {
  if (c.known().constant(c.value(input))) return axes_by_constant_scales(c, x, axes, c.reals(input));
  const Value scales = ops::assume_shape(ops::convert(c.value(input), DType::f32), {std::ssize(axes)},
                                         "the numbers of scales and axes");
  ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, scales > 0), std::nullopt, "every scale is positive");
  // Those of the batch and the channels are mostly constants among the others.
  const std::vector<std::optional<Size>> is_one = c.known().known_sizes(ops::equals(scales, 1));
  std::vector<ResampledAxis> resampled;
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Value scale = ops::pick(scales, 0, i);
    const Value extent = ops::size_as(c.builder(), x.extent(axes[i]), DType::f32);
    resampled.push_back(is_one[i] == Size(1)
                            ? axis_by_constant_scale(c, x, axes[i], 1)
                            : ResampledAxis{axes[i], resized_extent(c, extent * scale), scale});
  }
  return resampled;
}

std::vector<ResampledAxis> axes_by_sizes(OnnxCall& c, Value x, const std::vector<int>& axes, int input) {
  const Sizes sizes = c.extents(input);
  require(sizes.size() == axes.size(), "it has {} sizes for {} axes", sizes.size(), axes.size());
  const auto real = [&](const Size& size) { return ops::size_as(c.builder(), size, DType::f32); };
  std::vector<ResampledAxis> resampled;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& extent = x.extent(axes[i]);
    resampled.push_back({axes[i], sizes[i], real(sizes[i]) / real(extent), sizes[i] == extent});
  }

  const auto shared = c.named<std::optional<ir::ScalarOp>>(
      "keep_aspect_ratio_policy",
      {{"stretch", std::nullopt}, {"not_larger", ir::ScalarOp::min}, {"not_smaller", ir::ScalarOp::max}});
  if (!shared || resampled.empty()) return resampled;
  Value scale = resampled[0].scale;
  for (const ResampledAxis& one : resampled) scale = ops::pointwise(*shared, {scale, one.scale});
  for (ResampledAxis& one : resampled)
    one = {one.axis, resized_extent(c, scale * real(x.extent(one.axis)) + 0.5), scale};
  return resampled;
}

// Integers are blended as floats, and rounded back into their range.
Value resample_any_dtype(Value x, const std::vector<ResampledAxis>& axes,
                         const ops::ResampleOptions& options) {
  if (is_float(x.dtype()) || options.filter == ResizeFilter::nearest) return ops::resample(x, axes, options);
  require(x.dtype() == DType::u8 || x.dtype() == DType::i8, "it is not supported for {}", x.dtype());
  const double least = x.dtype() == DType::u8 ? 0 : INT8_MIN;
  const Value blended = ops::resample(ops::convert(x, DType::f32), axes, options);
  return ops::convert(ops::clamp(ops::round(blended), least, least + UINT8_MAX), x.dtype());
}

ResizeFilter resize_filter(OnnxCall& c) {
  using enum ResizeFilter;
  return c.named<ResizeFilter>(
      "mode", {{"nearest", nearest}, {"linear", linear}, {"bilinear", linear}, {"cubic", cubic}});
}

// Also Resize before opset 11.
Results lower_upsample(OnnxCall& c) {
  const Value x = c.value(0);
  const std::vector<int> axes = ops::all_axes(x.rank());
  return resample_any_dtype(
      x,
      c.opset() < 9 ? axes_by_constant_scales(c, x, axes, c.reals("scales")) : axes_by_scales(c, x, axes, 1),
      {resize_filter(c), ops::Coordinates::asymmetric, ops::NearestRounding::up_if_shrinking});
}

ops::ResampleOptions resize_options(OnnxCall& c) {
  using enum ops::Coordinates;
  using enum ops::NearestRounding;
  return {
      .filter = resize_filter(c),
      .coordinates = c.named<ops::Coordinates>("coordinate_transformation_mode",
                                               {{"half_pixel", half_pixel},
                                                {"half_pixel_symmetric", half_pixel_symmetric},
                                                {"pytorch_half_pixel", half_pixel_or_first},
                                                {"tf_half_pixel_for_nn", centres},
                                                {"asymmetric", asymmetric},
                                                {"align_corners", corners},
                                                {"tf_crop_and_resize", crop}}),
      .rounding = c.named<ops::NearestRounding>(
          "nearest_mode",
          {{"round_prefer_floor", half_down}, {"round_prefer_ceil", half_up}, {"floor", down}, {"ceil", up}}),
      .cubic_coefficient = c.real("cubic_coeff_a", -0.75F),
      .antialiases = c.flag("antialias"),
      .excludes_outside = c.flag("exclude_outside"),
      .extrapolation = c.real("extrapolation_value", 0)};
}

Results lower_resize(OnnxCall& c) {
  if (c.opset() < 11) return lower_upsample(c);
  constexpr int roi = 1;
  constexpr int scales = 2;
  constexpr int sizes = 3;
  // An empty tensor also leaves an input out.
  const auto is_given = [&](int input) { return c.has(input) && ir::product(c.value(input).shape()) != 0; };
  require(is_given(scales) != is_given(sizes), "it needs either scales or sizes");
  c.ignore(roi);
  c.ignore({"keep_aspect_ratio_policy"});

  const Value x = c.value(0);
  const std::vector<int64_t> named = c.integers("axes");
  const std::vector<int> axes = named.empty() ? ops::all_axes(x.rank()) : OnnxCall::to_axes(named, x.rank());
  std::vector<ResampledAxis> resampled =
      is_given(sizes) ? axes_by_sizes(c, x, axes, sizes) : axes_by_scales(c, x, axes, scales);
  const ops::ResampleOptions options = resize_options(c);
  if (options.coordinates == ops::Coordinates::crop) {
    const Value ends = ops::reshape(ops::convert(c.value(roi), DType::f32), {2, std::ssize(axes)});
    for (int i = 0; ResampledAxis& one : resampled) one.crop = ops::pick(ends, 1, i++);
  }
  return resample_any_dtype(x, resampled, options);
}

Results lower_grid_sample(OnnxCall& c) {
  using enum ops::Blend;
  using enum ops::Outside;
  const Value x = c.value(0);
  require(is_float(x.dtype()), "it is not supported for {}", x.dtype());
  return ops::grid_sample(
      x, ops::convert(c.value(1), ops::wide_dtype(x.dtype())),
      {c.named<ops::Blend>("mode", {{"linear", linear},
                                    {"bilinear", linear},
                                    {"nearest", nearest},
                                    {"cubic", cubic},
                                    {"bicubic", cubic}}),
       c.named<ops::Outside>("padding_mode",
                             {{"zeros", zeros}, {"border", border}, {"reflection", reflection}}),
       c.flag("align_corners")});
}

Results lower_affine_grid(OnnxCall& c) {
  const Sizes size = c.extents(1);
  require(size.size() == 4 || size.size() == 5, "its size must have 4 or 5 elements, not {}", size.size());
  require(is_float(c.value(0).dtype()), "it is not supported for {}", c.value(0).dtype());
  const int64_t axes = std::ssize(size) - 2;
  const Value maps =
      ops::assume_shape(c.value(0), {size[0], axes, axes + 1}, "the shapes of theta and of its maps");
  return ops::affine_grid(maps, size, c.flag("align_corners"));
}

constexpr Lowering resize_table[] = {
    {"Resize", lower_resize},
    {"Upsample", lower_upsample},
    {"GridSample com.microsoft.GridSample", lower_grid_sample},
    {"AffineGrid", lower_affine_grid},
};

}  // namespace

std::span<const Lowering> resize_lowerings() { return resize_table; }

}  // namespace wootz::onnx
