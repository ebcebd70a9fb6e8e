#include "compiler/ops/convolution.hpp"
#include "base/error.hpp"
#include "compiler/ops/deformable.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/window.hpp"

// Convolutions over one to three axes, and their transposes.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;

Value convolution(AtenCall& c, bool transposed) {
  c.ignore({"benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  const Value weight = c.value("weight");
  const int axes = weight.rank() - 2;
  require(axes >= 1 && axes <= 3, "it is supported over one to three axes, not {}", axes);
  require(ir::is_static(weight.shape()), "`weight` has a dynamic size, and only a fixed one is supported");
  const bool batched = c.tensor("input").rank() != axes + 1;
  const Value x = batched ? c.value("input") : ops::unsqueeze(c.value("input"), 0);
  require(x.rank() == weight.rank(), "the input's rank does not fit the filter's");

  std::vector<int64_t> extents;
  for (const Size& extent : ops::spatial(weight.shape(), axes)) extents.push_back(extent.value());
  ops::Convolution conv{x, weight, c.optional_value("bias"),
                        slides_of(c, extents, std::vector<int64_t>(axes, 1)), c.integer("groups", 1)};
  const std::string mode = c.text("padding", "");
  require(mode.empty() || mode == "valid" || mode == "same", "padding='{}' is not supported", escaped(mode));
  if (mode == "same") {
    for (ops::Slide& slide : conv.slides) slide.padding = ops::Padding::split(slide.span() - 1, true);
  }

  c.ignore({"output_padding"});  // It applies only when transposed.
  const Value y = transposed ? ops::convolve_transposed(
                                   conv, per_axis(c, "output_padding", std::vector<int64_t>(axes), 0))
                             : ops::convolve(conv);
  return batched ? y : ops::pick(y, 0, 0);
}

Results deformable_convolution(AtenCall& c) {
  const Value weight = c.value("weight");
  require(weight.rank() == 4 && ir::is_static(weight.shape()), "`weight` must have four axes of fixed sizes");
  const ops::Slides slides = {
      {weight.extent(2).value(), c.integer("stride_h"), c.integer("dilation_h"), c.integer("pad_h")},
      {weight.extent(3).value(), c.integer("stride_w"), c.integer("dilation_w"), c.integer("pad_w")}};
  c.ignore({"mask"});  // Without `use_mask`, it is a placeholder.
  return ops::convolve_deformed(
      {c.value("input"), weight, c.optional_value("bias"), slides, c.integer("groups")},
      {c.value("offset"), c.flag("use_mask") ? c.optional_value("mask") : std::nullopt,
       c.integer("offset_groups")});
}

constexpr Lowering convolution_table[] = {
    {"conv1d conv2d conv3d convolution _convolution",
     [](AtenCall& c) { return convolution(c, c.flag("transposed")); }},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", [](AtenCall& c) { return convolution(c, true); }},
    {"torchvision.deform_conv2d.default", deformable_convolution},
};

}  // namespace

std::span<const Lowering> convolution_lowerings() { return convolution_table; }

}  // namespace wootz::pt2
