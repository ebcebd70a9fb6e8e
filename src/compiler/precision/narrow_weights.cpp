#include "compiler/precision/narrow_weights.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/passes/in_parallel.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::precision {

using namespace ir;

namespace {

// Narrows the weights of layers that read one constant, and remembers what they may share.
class ConstantNarrower {
 public:
  explicit ConstantNarrower(const Graph& graph) : graph_(graph) {}

  NarrowWeights narrow(Layer& layer) {
    if (layer.choice.precision == Precision::none) return {};
    return layer.is_int8() ? in_8_bits(layer) : in_16_bits(layer);
  }

 private:
  NarrowWeights in_16_bits(Layer& layer) {
    const DType dtype = layer.choice.precision == Precision::float16 ? DType::f16 : DType::bf16;
    NarrowWeights weights;
    for (size_t i = 0; i < count_factors(layer); ++i) {
      const NodeId source = source_of(graph_, graph_[layer.node].operands[i]);
      const auto* constant = graph_[source].as<Constant>();
      // float16 would make bfloat16 weights no smaller and no faster.
      if (constant == nullptr || constant->data.dtype == dtype || constant->data.dtype == DType::bf16)
        continue;
      if (!halves_.contains(source)) halves_[source] = to_16_bits(constant->data, dtype);
      weights.halves[i] = halves_[source];
      if (weights.halves[i]) continue;
      layer.widen_to(Precision::none, "its weights are outside the range of float16");
      return {};
    }
    return weights;
  }

  NarrowWeights in_8_bits(Layer& layer) {
    const bool has_panels = layer.kind == Layer::Kind::product || layer.is_tied;
    for (const auto& [earlier, weights] : quantized_) {
      if (earlier->matrices == layer.matrices && earlier->inputs == layer.inputs &&
          weights.packed.has_value() == has_panels)
        return weights;
    }

    const float sum_unit = has_panels && !layer.choice.fixed_scale ? float_sum_unit : 1;
    NarrowWeights weights{.int8 = to_int8(layer.matrices.value(), layer.inputs, sum_unit)};
    if (!weights.int8) {
      layer.widen_to(Precision::none, "some of its weights are huge, infinite or NaN");
      layer.formats = {};
      return {};
    }
    if (has_panels) {
      weights.packed = ops::pack_quantized(
          std::exchange(weights.int8->codes, {}), layer.matrices->groups,
          layer.choice.fixed_scale ? ops::Activations::codes : ops::Activations::floats, layer.inputs.taps);
    }
    quantized_.emplace_back(&layer, weights);
    return weights;
  }

  const Graph& graph_;
  std::map<NodeId, std::optional<Array>> halves_;
  std::vector<std::pair<const Layer*, NarrowWeights>> quantized_;
};

}  // namespace

std::vector<NarrowWeights> narrow_weights(const Graph& graph, std::vector<Layer>& layers) {
  std::map<NodeId, std::vector<size_t>> by_constant;
  for (size_t i = 0; i < layers.size(); ++i) {
    const std::span factors = std::span(graph[layers[i].node].operands).first(count_factors(layers[i]));
    const auto weight = std::ranges::find_if(factors, [&](NodeId x) { return passes::is_weight(graph, x); });
    if (weight != factors.end()) by_constant[source_of(graph, *weight)].push_back(i);
  }
  const std::vector<std::pair<NodeId, std::vector<size_t>>> tasks(by_constant.begin(), by_constant.end());
  std::vector<NarrowWeights> weights(layers.size());
  passes::in_parallel(tasks.size(), [&](size_t task) {
    ConstantNarrower narrower(graph);
    for (const size_t i : tasks[task].second) weights[i] = narrower.narrow(layers[i]);
  });
  return weights;
}

}  // namespace wootz::precision
