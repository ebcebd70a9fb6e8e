#include "frontends/onnx/ops/convolution.hpp"

#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/ops/window.hpp"

namespace wootz::onnx {
namespace {

using ir::Size;
using ops::Value;

// The sizes of the window, which are those of the weight.
std::vector<int64_t> filter_extents(OnnxCall& c, Value x, Value weight) {
  require(x.rank() == weight.rank(), "cannot convolve {} with {}", x.type(), weight.type());
  require(x.rank() >= 3 && x.rank() <= 5, "it is supported over one to three axes, not {}", x.rank() - 2);
  std::vector<int64_t> extents;
  for (const Size& extent : weight.shape()) extents.push_back(c.fixed(extent, "the shape of its weight"));
  extents.erase(extents.begin(), extents.begin() + 2);
  require(!c.has("kernel_shape") || kernel_shape(c, x) == extents, "kernel_shape does not fit the weight {}",
          weight.type());
  return extents;
}

ops::OptionalValue filter_bias(ops::OptionalValue bias, const Size& filters) {
  if (!bias) return std::nullopt;
  return ops::assume_shape(*bias, {filters}, "the shape of the bias and the number of filters");
}

Value lower_conv(OnnxCall& c) {
  const Value x = c.value(0);
  const Value weight = c.value(1);
  return ops::convolve(read_convolution(c, x, weight, c.optional_value(2)));
}

// The lengths that output_shape or auto_pad asks of a transposed convolution, if either does.
ir::Shape transposed_lengths(OnnxCall& c, const ops::Convolution& conv) {
  ir::Shape lengths;
  if (const size_t given = c.integers("output_shape").size(); given > 0) {
    // Some files have the batch and the channels too.
    const size_t count = std::cmp_equal(given, conv.x.rank()) ? given : conv.slides.size();
    const std::vector<int64_t> sizes = per_axis(c, "output_shape", count, 0);
    lengths.assign(sizes.end() - conv.axes(), sizes.end());
  } else if (auto_pad(c) == AutoPad::same_upper || auto_pad(c) == AutoPad::same_lower) {
    for (int i = 0; i < conv.axes(); ++i) lengths.push_back(conv.x.extent(2 + i) * conv.slides[i].stride);
  }
  return lengths;
}

Value lower_conv_transpose(OnnxCall& c) {
  ops::Convolution conv{c.value(0), c.value(1)};
  conv.slides = explicit_slides(c, filter_extents(c, conv.x, conv.weight));
  conv.groups = c.integer("group", 1);
  conv.bias = filter_bias(c.optional_value(2), conv.weight.extent(1) * conv.groups);
  const std::vector<int64_t> extra = per_axis(c, "output_padding", conv.slides.size(), 0);
  const ir::Shape lengths = transposed_lengths(c, conv);
  for (int i = 0; i < std::ssize(lengths); ++i) {
    ops::Slide& slide = conv.slides[i];
    const Size excess = (conv.x.extent(2 + i) - 1) * slide.stride + slide.span() + extra[i] - lengths[i];
    // What is lacking is added at the end.
    const Size before = ops::Padding::split(max(excess, 0), auto_pad(c) == AutoPad::same_upper).before;
    slide.padding = {before, excess - before};
  }
  return ops::convolve_transposed(conv, extra);
}

constexpr Lowering convolution_table[] = {
    {"Conv", [](OnnxCall& c) { return lower_conv(c); }},
    {"ConvTranspose", [](OnnxCall& c) { return lower_conv_transpose(c); }},
};

}  // namespace

ops::Convolution read_convolution(OnnxCall& c, Value x, Value weight, ops::OptionalValue bias) {
  const ops::Slides slides = slides_over(c, x, filter_extents(c, x, weight));
  return {x, weight, filter_bias(bias, weight.extent(0)), slides, c.integer("group", 1)};
}

std::span<const Lowering> convolution_lowerings() { return convolution_table; }

}  // namespace wootz::onnx
