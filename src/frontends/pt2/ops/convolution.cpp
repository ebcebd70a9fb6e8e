#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/window.hpp"

// Convolutions over one to three axes, and their transposes.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

struct Convolution {
  Value x;  // With a batch axis.
  Value weight;
  ops::OptionalValue bias;
  ops::Slides slides;
  int64_t groups;

  int axes() const { return static_cast<int>(slides.size()); }
};

// padding='same' puts the odd element of padding at the end, which a Slide cannot.
void pad_for_same_size(Convolution& conv) {
  std::vector<Size> after(2);
  for (ops::Slide& slide : conv.slides) {
    const int64_t total = slide.span().value() - 1;
    slide.padding = total / 2;
    after.emplace_back(total % 2);
  }
  conv.x = ops::pad(conv.x, std::vector<Size>(after.size()), after);
}

// Over the first two spatial axes, or the only one.
Value convolve_images(const Convolution& conv, Value images, Value weight) {
  const ops::Slide rows = conv.axes() == 1 ? ops::Slide{} : conv.slides[0];
  const ops::Slide& columns = conv.slides[conv.axes() == 1 ? 0 : 1];
  const ir::Window window{{rows.extent, columns.extent},
                          {rows.stride, columns.stride},
                          {rows.dilation, columns.dilation},
                          {rows.padding, columns.padding}};
  return ops::conv2d(images, weight, conv.bias, window, conv.groups);
}

// Each position of the window along the last axis is an image, with the channels of all the planes in it.
Value convolve_volumes(const Convolution& conv) {
  const Value planes = ops::permute(ops::sliding_windows(conv.x, {conv.slides[2]}), {0, 4, 2, 3, 1, 5});
  const Shape& shape = planes.shape();
  const Value images = ops::reshape(planes, {shape[0] * shape[1], shape[2], shape[3], shape[4] * shape[5]});
  const Shape& filter = conv.weight.shape();
  const Value weight = ops::reshape(ops::permute(conv.weight, {0, 1, 4, 2, 3}),
                                    {filter[0], filter[1] * filter[4], filter[2], filter[3]});
  const Value y = convolve_images(conv, ops::permute(images, {0, 3, 1, 2}), weight);
  return ops::permute(ops::reshape(y, {shape[0], shape[1], y.extent(1), y.extent(2), y.extent(3)}),
                      {0, 2, 3, 4, 1});
}

Value convolve(const Convolution& conv) {
  if (conv.axes() == 3) return convolve_volumes(conv);
  if (conv.axes() == 2) return convolve_images(conv, conv.x, conv.weight);
  return ops::pick(convolve_images(conv, ops::unsqueeze(conv.x, -2), ops::unsqueeze(conv.weight, -2)), -2, 0);
}

Value moved(Value x, int from, int to) {
  std::vector<int> order = ops::last_axes(x.rank());
  const int axis = order[x.axis(from)];
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), axis);
  return ops::permute(x, order);
}

// One matmul gives the window that each input position adds to the result, so no product is with an inserted
// zero.
Value convolve_transposed(const Convolution& conv, const std::vector<int64_t>& extra) {
  const Shape& filter = conv.weight.shape();  // [channels, filters of a group, extents...]
  require(conv.x.dtype() == conv.weight.dtype() && conv.groups > 0 && filter[0].value() % conv.groups == 0,
          "cannot convolve {} with {} in {} groups", conv.x.type(), conv.weight.type(), conv.groups);
  const Size depth = filter[0].value() / conv.groups;
  const Shape positions = spatial(conv.x.shape(), conv.axes());
  const Shape extents = spatial(filter, conv.axes());
  const Size& batch = conv.x.extent(0);
  const Value rows = ops::transpose(
      ops::reshape(moved(ops::widen(conv.x), 1, -1), {batch * ir::product(positions), conv.groups, depth}), 0,
      1);
  const Value matrices = ops::reshape(moved(ops::widen(conv.weight), 1, -1),
                                      {conv.groups, depth, ir::product(extents) * filter[1]});

  Shape shape = {conv.groups, batch};
  shape.insert(shape.end(), positions.begin(), positions.end());
  shape.insert(shape.end(), extents.begin(), extents.end());
  shape.push_back(filter[1]);
  const Value windows =
      ops::reshape(ops::matmul(rows, conv.groups == 1 ? ops::pick(matrices, 0, 0) : matrices), shape);

  Shape lengths;
  for (int i = 0; i < conv.axes(); ++i) {
    const ops::Slide& slide = conv.slides[i];
    lengths.push_back((positions[i] - 1) * slide.stride + slide.span() - 2 * slide.padding + extra[i]);
  }
  const Value grouped = moved(ops::overlap_add(windows, 2, conv.slides, lengths), 0, -2);
  lengths.insert(lengths.begin(), batch);
  lengths.push_back(filter[1] * conv.groups);
  Value sums = ops::reshape(grouped, lengths);
  if (conv.bias) sums = sums + ops::convert(*conv.bias, sums.dtype());
  return moved(ops::convert(sums, conv.x.dtype()), -1, 1);
}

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
  for (const Size& extent : spatial(weight.shape(), axes)) extents.push_back(extent.value());
  Convolution conv{x, weight, c.optional_value("bias"), slides_of(c, extents, std::vector<int64_t>(axes, 1)),
                   c.integer("groups", 1)};
  const std::string mode = c.text("padding", "");
  require(mode.empty() || mode == "valid" || mode == "same", "padding='{}' is not supported", escaped(mode));
  if (mode == "same") pad_for_same_size(conv);

  c.ignore({"output_padding"});  // It applies only when transposed.
  const Value y =
      transposed ? convolve_transposed(conv, per_axis(c, "output_padding", std::vector<int64_t>(axes), 0))
                 : convolve(conv);
  return batched ? y : ops::pick(y, 0, 0);
}

constexpr Lowering convolution_table[] = {
    {"conv1d conv2d conv3d convolution _convolution",
     [](AtenCall& c) { return convolution(c, c.flag("transposed")); }},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", [](AtenCall& c) { return convolution(c, true); }},
};

}  // namespace

std::span<const Lowering> convolution_lowerings() { return convolution_table; }

}  // namespace wootz::pt2
