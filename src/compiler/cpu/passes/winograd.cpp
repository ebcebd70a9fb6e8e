#include <algorithm>
#include <cmath>

#include "compiler/ir/winograd.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

constexpr int64_t fewest_channels = 16;

// Multiplications for each channel and filter, on one image. A tile of 1 is the direct form.
double cost_of(int64_t tile, const Shape& result, int64_t channels, int64_t filters) {
  constexpr double weight_from_memory = 24;  // In as many multiplications, which run meanwhile.
  const double transforms =
      tile == 1 ? 0 : 6 / std::min(static_cast<double>(filters), 64.0) + 8 / static_cast<double>(channels);
  const int64_t points = tile == 1 ? 3 : winograd_points(tile);
  const Size tiles = ceil_divide(result[1], tile) * ceil_divide(result[2], tile);
  // A dynamic image may be small or large, and a tile that is too large for it costs the most.
  double product = 1;
  for (const int64_t side : {128, 256, 512})
    product *= std::max(static_cast<double>(estimate(tiles, side)) * (1 + transforms), weight_from_memory);
  return static_cast<double>(points * points) * std::cbrt(product);
}

// The side of the tile that suits the layer, or 0.
int64_t choose_tile(const Shape& result, int64_t channels, int64_t filters) {
  constexpr double worthwhile = 0.8;  // A larger tile takes more memory, and rounds more.
  double lowest = cost_of(1, result, channels, filters);
  int64_t best = 0;
  for (const int64_t tile : {2, 4}) {
    const double cost = cost_of(tile, result, channels, filters);
    if (cost > worthwhile * lowest) continue;
    lowest = cost;
    best = tile;
  }
  return best;
}

// From the nine taps of a filter to its points.
Array filter_transform(int64_t tile) {
  const WinogradMatrices::Matrix filter = WinogradMatrices(tile).filter;
  Array matrix = Array::allocate(DType::f32, {std::ssize(filter) * std::ssize(filter), 9});
  float* element = matrix.mutable_elements<float>().data();
  for (const std::vector<double>& down : filter) {
    for (const std::vector<double>& across : filter) {
      for (int tap = 0; tap < 9; ++tap) *element++ = static_cast<float>(down[tap / 3] * across[tap % 3]);
    }
  }
  return matrix;
}

}  // namespace

std::optional<Graph> winograd(const Graph& graph) {
  std::vector<bool> is_fixed(graph.size());
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
    const bool follows = node.is<View>() || node.is<Pointwise>();
    is_fixed[id] = node.is<Constant>() || node.is<Fill>() ||
                   (follows && std::ranges::all_of(node.operands, [&](NodeId x) { return is_fixed[x]; }));
    const auto* direct = node.as<Conv>();
    if (direct == nullptr || direct->packed || direct->winograd != 0 || !suits_winograd(*direct))
      return std::nullopt;
    const Value image = rewriter[node.operands[0]];
    const Value weights = rewriter[node.operands[1]];
    if (is_half(image.dtype()) || is_half(weights.dtype())) return std::nullopt;
    if (!is_fixed[node.operands[1]] || !is_static(weights.shape())) return std::nullopt;
    const int64_t channels = weights.extent(1).value() / 9;
    const int64_t filters = weights.extent(2).value();
    if (std::min(channels, filters) < fewest_channels) return std::nullopt;

    Conv conv = *direct;
    conv.winograd = choose_tile(node.type.shape, channels, filters);
    if (conv.winograd == 0) return std::nullopt;
    Builder& builder = rewriter.builder();
    const Value transform = builder.constant("", filter_transform(conv.winograd));
    const Value taps = merged(reshape(weights, {winograd_taps, channels * filters}));
    const Value both = concat({matmul(transform, taps), taps}, 0);
    return builder.add(conv, {image, merged(reshape(both, {1, both.extent(0) * channels, filters}))},
                       node.type);
  });
  return with_merged_views(graph, std::move(rewriter).finish());
}

}  // namespace wootz::passes
