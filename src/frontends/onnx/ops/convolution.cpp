#include "frontends/onnx/ops/convolution.hpp"

#include "base/limits.hpp"
#include "compiler/ops/deformable.hpp"
#include "compiler/ops/patch.hpp"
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

Results lower_conv(OnnxCall& c) {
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

Results lower_conv_transpose(OnnxCall& c) {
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

Results lower_deform_conv(OnnxCall& c) {
  return ops::convolve_deformed(read_convolution(c, c.value(0), c.value(1), c.optional_value(3)),
                                {c.value(2), c.optional_value(4), c.integer("offset_group", 1)});
}

Results lower_col2im(OnnxCall& c) {
  require(c.value(0).rank() == 3, "its input must have 3 axes, not {}", c.value(0).rank());
  const std::vector<int64_t> block = c.integers(2);
  require(!block.empty() && block.size() <= limits::rank, "block_shape cannot have {} sizes", block.size());
  return ops::columns_to_image(c.value(0), explicit_slides(c, block), c.extents(1));
}

// A depthwise convolution of [batch, channels, time] that looks back, into the state if there is one.
Results lower_causal_conv(OnnxCall& c) {
  const Value x = c.value(0);
  const Value weight = c.value(1);
  require(x.rank() == 3, "its input must have 3 axes, not {}", x.rank());
  const ops::Slide slide{.extent = filter_extents(c, x, weight)[0], .dilation = c.integer("dilation", 1)};
  require(slide.extent > 0 && slide.dilation > 0, "a window's size and dilation must be positive");
  const ir::Shape state = {x.extent(0), x.extent(1), slide.span() - 1};
  const Value past = c.has(3)
                         ? ops::assume_shape(c.value(3), state, "the sizes that past_state has and needs")
                         : c.builder().fill({x.dtype(), state}, 0);
  const Value history = ops::concat({past, x}, 2);
  const Value present = ops::slice(history, 2, x.extent(2), state[2]);
  const ops::Convolution conv{
      history, weight, filter_bias(c.optional_value(2), weight.extent(0)), {slide}, weight.extent(0).value()};
  const bool has_silu = c.named<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  if (x.extent(2) == 0) return std::vector{x, present};
  return std::vector{has_silu ? ops::silu(ops::convolve(conv)) : ops::convolve(conv), present};
}

constexpr Lowering convolution_table[] = {
    {"Conv", lower_conv},     {"ConvTranspose", lower_conv_transpose},    {"DeformConv", lower_deform_conv},
    {"Col2Im", lower_col2im}, {"CausalConvWithState", lower_causal_conv},
};

}  // namespace

ops::Convolution read_convolution(OnnxCall& c, Value x, Value weight, ops::OptionalValue bias) {
  const ops::Slides slides = slides_over(c, x, filter_extents(c, x, weight));
  return {x, weight, filter_bias(bias, weight.extent(0)), slides, c.integer("group", 1)};
}

std::span<const Lowering> convolution_lowerings() { return convolution_table; }

}  // namespace wootz::onnx
