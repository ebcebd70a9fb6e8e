// Before GPT-2's output projection, one channel is 600 times the median. It would set the scale of its whole
// block, and multiply the error of its own weights.

#include "compiler/precision/outliers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/access.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::precision {

using namespace ir;

namespace {

// Less is not worth a multiplication.
constexpr float least_outlier = 4;

// The constant that a value was last multiplied by along its last axis, before any shift.
std::optional<NodeId> last_gains(const Graph& graph, NodeId id) {
  const Size channels = graph[id].type.shape.back();
  const auto has_channels = [&](NodeId x) {
    return !graph[x].type.shape.empty() && graph[x].type.shape.back() == channels;
  };
  while (has_channels(id) && !graph[id].operands.empty()) {
    const Node& node = graph[id];
    const auto constant = std::ranges::find_if(node.operands, [&](NodeId x) {
      return passes::is_weight(graph, x) && passes::is_per_column(graph, x);
    });
    if (constant != node.operands.end() && node.is(ScalarOp::mul)) return *constant;
    if (constant != node.operands.end() && node.is(ScalarOp::add)) {
      id = node.operands[constant == node.operands.begin() ? 1 : 0];
    } else if (node.is(ScalarOp::convert) || (node.is<View>() && access_of(node).strides.back() == 1)) {
      id = node.operands[0];
    } else {
      break;
    }
  }
  return std::nullopt;
}

// Each over the median. Empty if there are none.
std::vector<float> relative_gains(const Graph& graph, NodeId operand) {
  const std::optional<NodeId> gains = last_gains(graph, operand);
  if (!gains || !is_float(graph[*gains].type.dtype) || graph[*gains].type.dtype == DType::f64) return {};
  const Access access = access_of(graph[*gains]);
  const std::optional<Matrices> row =
      matrices_of(weights_of(graph, *gains), {graph[*gains].type.shape.back(), 1},
                  {{access.strides.back(), 0}, access.offset});
  if (!row) return {};
  std::vector<float> sizes;
  for_each_column(*row, [&](int64_t, std::span<float> values) {
    if (!std::isfinite(largest_magnitude(values))) return;
    for (const float gain : values) sizes.push_back(std::abs(gain));
  });
  std::vector<float> sorted = sizes;
  std::ranges::sort(sorted);
  if (sorted.empty() || sorted[sorted.size() / 2] == 0) return {};
  for (float& size : sizes) size /= sorted[sorted.size() / 2];
  return sizes;
}

// Empty if no channel can be shrunk by much.
InputFacts shrunk_inputs(const Matrices& matrices, const std::vector<float>& gains) {
  if (gains.empty() || std::ranges::max(gains) < least_outlier) return {};
  std::vector<double> sums(gains.size());
  std::vector<double> squares(gains.size());
  for_each_column(matrices, [&](int64_t, std::span<float> column) {
    for (size_t k = 0; k < column.size(); ++k) {
      sums[k] += column[k];
      squares[k] += static_cast<double>(column[k]) * column[k];
    }
  });
  const auto columns = static_cast<double>(matrices.columns);
  // Weights that grow to this still seldom set the scale of their column.
  const double room = 2 * std::sqrt(std::reduce(squares.begin(), squares.end()) / columns /
                                    static_cast<double>(matrices.depth));
  if (!std::isfinite(room) || room == 0) return {};

  InputFacts facts{.scales = std::vector<float>(gains.size(), 1),
                   .centers = std::vector<float>(gains.size())};
  for (size_t k = 0; k < gains.size(); ++k) {
    const double mean = sums[k] / columns;
    const double spread = std::sqrt(std::max(squares[k] / columns - mean * mean, 0.0));
    const double scale = std::min<double>(gains[k], room / spread);
    if (scale <= 2) continue;
    facts.scales[k] = static_cast<float>(scale);
    facts.centers[k] = static_cast<float>(mean);
  }
  return std::ranges::max(facts.scales) < least_outlier ? InputFacts{} : facts;
}

}  // namespace

void shrink_outliers(const Graph& graph, std::vector<Layer>& layers) {
  for (Layer& layer : layers) {
    const Node& node = graph[layer.node];
    if (!node.is<Matmul>() || !layer.is_int8() || layer.formats[0] || layer.shares_weights) continue;
    InputFacts shrunk = shrunk_inputs(layer.matrices.value(), relative_gains(graph, node.operands[0]));
    if (shrunk.scales.empty()) continue;
    layer.inputs = std::move(shrunk);
    layer.formats[0] = Format{DType::bf16, layer.inputs.scales, 1};
    for (Layer& table : layers) {
      if (table.kind == Layer::Kind::table && table.matrices == layer.matrices) table.inputs = layer.inputs;
    }
  }
}

}  // namespace wootz::precision
