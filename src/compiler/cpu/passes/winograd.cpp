// The transformed filters must be float32, since rounding them again would change the results. With the plain
// filter that follows them, they are up to five times the size of float32 filters, and ten times that of
// 16-bit ones. So float32 filters are transformed once, by constant folding, and 16-bit filters in each call,
// into the arena. That leaves Winograd's form to those 16-bit layers that have enough pixels to repay it.

#include <algorithm>
#include <cmath>

#include "base/half.hpp"
#include "compiler/cpu/passes/passes.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/primitives/winograd.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::cpu {

using namespace ops;

namespace {

constexpr int64_t fewest_channels = 16;

struct Layer {
  Shape result;
  int64_t channels;
  int64_t filters;
  bool has_16_bit_filters;
};

// Multiplications for each channel and filter, on one image. A tile of 1 is the direct form.
double cost_of(int64_t tile, const Layer& layer) {
  const auto& [result, channels, filters, has_16_bit_filters] = layer;
  constexpr double weight_from_memory = 24;  // In as many multiplications, which run meanwhile.
  constexpr double weight_transformed = 64;  // The same, to compute and store one point of a filter.
  const double transforms =
      tile == 1 ? 0 : 6 / std::min(static_cast<double>(filters), 64.0) + 8 / static_cast<double>(channels);
  const int64_t points = tile == 1 ? 3 : winograd_points(tile);
  const Size tiles = ceil_divide(result[1], tile) * ceil_divide(result[2], tile);
  // A dynamic image may be small or large, and a tile that is too large for it costs the most.
  double product = 1;
  for (const int64_t side : {128, 256, 512})
    product *= std::max(static_cast<double>(estimate(tiles, side)) * (1 + transforms), weight_from_memory);
  const auto fewest_images = static_cast<double>(std::max<int64_t>(result[0].range().min, 1));
  const double preparation = has_16_bit_filters && tile > 1 ? weight_transformed / fewest_images : 0;
  return static_cast<double>(points * points) * (std::cbrt(product) + preparation);
}

// The side of the tile that suits the layer, or 0.
int64_t choose_tile(const Layer& layer) {
  constexpr double worthwhile = 0.8;  // A larger tile takes more memory, and rounds more.
  double lowest = cost_of(1, layer);
  int64_t best = 0;
  for (const int64_t tile : {2, 4}) {
    const double cost = cost_of(tile, layer);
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

// Both of these give a Conv's weights: the points, and then the taps.
Value with_points(Value weights, int64_t tile) {
  const Size channels = floor_divide(weights.extent(1), winograd_taps);
  const Value taps = merged(reshape(weights, {winograd_taps, channels * weights.extent(2)}));
  const Value both = concat({matmul(weights.builder().constant("", filter_transform(tile)), taps), taps}, 0);
  return merged(reshape(both, {1, both.extent(0) * channels, weights.extent(2)}));
}

// As one step, whose result is already packed. Rows of the identity pass the taps on, so these must be
// finite.
Value with_points_in_panels(Value weights, int64_t tile) {
  Builder& builder = weights.builder();
  const Value panels = dense(in_panels(weights));
  const Size& count = panels.extent(1);
  const Size channels = floor_divide(weights.extent(1), winograd_taps);
  const Value taps = merged(reshape(panels, {count, winograd_taps, channels * panel_width}));
  const Value identity =
      convert(equals(builder.iota({winograd_taps, 1}), builder.iota({winograd_taps})), DType::f32);
  const Value transform = concat({builder.constant("", filter_transform(tile)), identity}, 0);
  const Size& rows = transform.extent(0);
  const Value both = builder.add(Matmul{}, {broadcast_to(transform, {count, rows, winograd_taps}), taps},
                                 {DType::f32, {count, rows, taps.extent(2)}});
  return reshape(both, {1, count, rows * channels, panel_width});
}

bool is_finite_16_bit_weight(const Graph& graph, NodeId id) {
  const auto* constant = graph[source_of(graph, id)].as<Constant>();
  return constant != nullptr && std::ranges::all_of(constant->data.elements<uint16_t>(), [&](uint16_t bits) {
           return std::isfinite(from_half_bits(constant->data.dtype, bits));
         });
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
    if (image.dtype() != DType::f32 || !is_float(weights.dtype()) || !is_fixed[node.operands[1]] ||
        !is_static(weights.shape()))
      return std::nullopt;
    const int64_t channels = weights.extent(1).value() / 9;
    const int64_t filters = weights.extent(2).value();
    if (std::min(channels, filters) < fewest_channels) return std::nullopt;

    const bool is_narrow = is_half(weights.dtype());
    Conv conv = *direct;
    conv.winograd = choose_tile({node.type.shape, channels, filters, is_narrow});
    if (conv.winograd == 0 || (is_narrow && !is_finite_16_bit_weight(graph, node.operands[1])))
      return std::nullopt;
    conv.packed = is_narrow;
    const Value points = (is_narrow ? with_points_in_panels : with_points)(weights, conv.winograd);
    return rewriter.builder().add(conv, {image, points}, node.type);
  });
  return with_merged_views(graph, std::move(rewriter).finish());
}

}  // namespace wootz::passes::cpu
