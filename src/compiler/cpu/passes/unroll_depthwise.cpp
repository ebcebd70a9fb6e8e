#include "compiler/cpu/passes/passes.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes::cpu {

using namespace ops;

namespace {

// With more taps, the depthwise kernel repays transposing its image and its result.
constexpr int64_t most_unrolled_taps = 16;

std::optional<Value> unroll_taps(Builder& /*builder*/, const Node& node, const std::vector<Value>& operands) {
  if (!node.is<Conv>() || node.as<Conv>()->packed || !is_depthwise(node, operands[0].node()))
    return std::nullopt;
  const Window& window = node.as<Conv>()->window;
  const Value image = operands[0];
  const bool is_one_line = image.extent(1) == 1 && window.extent[0] == 1 && window.padding[0] == 0;
  const bool has_dense_lines = image.extent(2) != 1 && access_of(image.node()).strides[2] == 1;
  if (!is_one_line || !has_dense_lines || window.stride[1] != 1 || window.extent[1] > most_unrolled_taps)
    return std::nullopt;

  const Value lines = convert(transpose(image, 2, 3), DType::f32);
  const Value windows = sliding_windows(lines, {slide_of(window, 1)});
  const Value weights = convert(operands[1], DType::f32);
  const auto term = [&](int64_t tap) { return pick(windows, -1, tap) * pick(weights, 1, tap); };
  Value sums = term(0);
  for (int64_t tap = 1; tap < window.extent[1]; ++tap) sums = sums + term(tap);
  return transpose(sums, 2, 3);
}

}  // namespace

std::optional<Graph> unroll_depthwise(const Graph& graph) { return rewrite(graph, unroll_taps); }

}  // namespace wootz::passes::cpu
