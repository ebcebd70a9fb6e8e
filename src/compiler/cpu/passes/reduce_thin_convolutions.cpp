#include "compiler/cpu/passes/passes.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::cpu {

using namespace ops;

namespace {

constexpr int64_t most_thin_filters = 3;
// Each result adds up its lanes, which a short sum does not repay.
constexpr int64_t least_thin_depth = 64;

std::optional<Value> as_dot_products(Builder& /*builder*/, const Node& node,
                                     const std::vector<Value>& operands) {
  const Conv* conv = node.as<Conv>();
  if (conv == nullptr || conv->packed || conv->winograd != 0 || conv->groups != 1) return std::nullopt;
  const Value image = operands[0];
  const Value weights = operands[1];
  const Size& filters = weights.extent(2);
  if (image.dtype() != DType::f32 || weights.dtype() != DType::f32 ||
      filters.range().max > most_thin_filters || image.extent(3).range().min < panel_width ||
      weights.extent(1).range().min < least_thin_depth)
    return std::nullopt;

  const Slides slides = {slide_of(conv->window, 0), slide_of(conv->window, 1)};
  const Shape border = {0, slides[0].padding.before, slides[1].padding.before, 0};
  Slides inside = slides;
  for (Slide& slide : inside) slide.padding = 0;
  const Value windows = sliding_windows(move_axis(pad(image, border, border), 3, 1), inside);
  // Both factors are [n, h, w, filters, window rows, window columns, channels].
  const Value pixels = unsqueeze(move_axis(windows, 1, -1), 3);
  const Value rows = reshape(dense(transpose(weights, 1, 2)),
                             {filters, slides[0].extent, slides[1].extent, image.extent(3)});
  return reduce(ScalarOp::add, pixels * rows, last_axes(3), false);
}

}  // namespace

std::optional<Graph> reduce_thin_convolutions(const Graph& graph) { return rewrite(graph, as_dot_products); }

}  // namespace wootz::passes::cpu
