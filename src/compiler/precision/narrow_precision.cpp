#include "compiler/precision/narrow_precision.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/tied_weights.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/precision/activations.hpp"
#include "compiler/precision/fixed_scales.hpp"
#include "compiler/precision/narrow_weights.hpp"
#include "compiler/precision/outliers.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::precision {

using namespace ops;
using namespace passes;

namespace {

// Writes the graph again, with each layer as it has been chosen.
class LayerWriter {
 public:
  LayerWriter(const Graph& graph, const std::vector<Layer>& layers, const Request& request)
      : graph_(graph), layers_(layers), rewriter_(graph), activations_(graph, layers, request, rewriter_) {}

  std::optional<Graph> run(const std::vector<NarrowWeights>& weights) && {
    size_t next = 0;
    rewriter_.apply([&](NodeId id, const Node& node) {
      if (next == layers_.size() || layers_[next].node != id)
        return activations_.add(id, rewriter_.clone(node));
      ++next;
      return activations_.add(id, write(layers_[next - 1], weights[next - 1]));
    });
    return std::move(rewriter_).finish();
  }

 private:
  Value write(const Layer& layer, const NarrowWeights& weights) {
    if (weights.int8)
      return layer.kind == Layer::Kind::table ? int8_lookup(layer, weights) : int8_product(layer, weights);
    const Node& node = graph_[layer.node];
    std::vector<Value> operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const bool is_narrowed = i < weights.halves.size() && weights.halves[i];
      operands.push_back(is_narrowed ? with_elements(node.operands[i], *weights.halves[i])
                                     : activations_.operand(layer, i));
    }
    if (layer.kind != Layer::Kind::table) return builder().add_like(node, operands);
    return converted(builder().add(node.op, operands, {operands[0].dtype(), node.type.shape}),
                     node.type.dtype);
  }

  Value int8_product(const Layer& layer, const NarrowWeights& weights) {
    const Node& node = graph_[layer.node];
    const Value x = activations_.operand(layer, 0);
    const Value sums = weights.packed ? quantized_sums(layer, x, *weights.packed)
                                      : depthwise_sums(layer, x, weights.int8->codes);
    Value result = sums * named_after(node.operands[1], weights.int8->scales, ".scales");
    if (const std::optional<Array>& corrections = weights.int8->corrections)
      result = result + named_after(node.operands[1], *corrections, ".corrections");
    if (layer.inputs.centers.empty()) return result;
    const Value centers =
        vector_constant(builder(), layer.inputs.centers) * vector_constant(builder(), layer.inputs.scales);
    return result + reduce(ScalarOp::add, widen(x) * centers, {1}, true);
  }

  Value quantized_sums(const Layer& layer, Value x, const QuantizedWeights& packed) {
    const Node& node = graph_[layer.node];
    const Value panels = named_after(node.operands[1], packed.panels);
    int64_t zero_point = activations_.is_never_negative(node.operands[0]) ? 0 : 128;
    if (layer.choice.fixed_scale) zero_point = layer.formats[0]->zero_point;
    return node.is<Conv>() ? quantized_conv(x, panels, packed.layout, zero_point, node.as<Conv>()->window)
                           : quantized_linear(x, panels, packed.layout, zero_point);
  }

  Value depthwise_sums(const Layer& layer, Value x, const Array& codes) {
    const Node& node = graph_[layer.node];
    const Matrices& sizes = layer.matrices.value();
    const Value filters =
        reshape(named_after(node.operands[1], codes), {sizes.groups, sizes.columns, sizes.depth});
    return builder().add(node.op, {x, transpose(filters, 1, 2)}, node.type);
  }

  Value int8_lookup(const Layer& layer, const NarrowWeights& weights) {
    const Node& node = graph_[layer.node];
    const Value index = rewriter_[node.operands[1]];
    Gather rows = *node.as<Gather>();
    rows.access.offset = 0;
    rows.indexed[0].stride = layer.matrices->depth;
    const Value codes = weights.packed
                            ? lookup_in_quantized_panels(node, index, *weights.packed)
                            : builder().add(rows, {named_after(node.operands[0], weights.int8->codes), index},
                                            {DType::i8, node.type.shape});
    rows.access.strides = Shape(index.rank());
    rows.indexed[0].stride = 1;
    const Value scales =
        builder().add(rows, {named_after(node.operands[0], weights.int8->scales, ".scales"), index},
                      {DType::f32, node.type.shape});
    // A tied table has the scales of its product.
    Value result = convert(codes, DType::f32) * (weights.packed ? scales * (1 / float_sum_unit) : scales);
    const auto along_rows = [&](std::span<const float> values) {
      return view(vector_constant(builder(), values), node.type.shape,
                  {node.as<Gather>()->access.strides, 0});
    };
    if (!layer.inputs.centers.empty())
      result = result / along_rows(layer.inputs.scales) + along_rows(layer.inputs.centers);
    return convert(result, node.type.dtype);
  }

  Value lookup_in_quantized_panels(const Node& node, Value index, const QuantizedWeights& packed) {
    const QuantizedPanels& layout = packed.layout;
    constexpr int64_t quad = QuantizedPanels::quad;
    return lookup_in_panels(node, named_after(node.operands[0], packed.panels), index, quad, [&](int64_t k) {
      return layout.position(0, 0, k / layout.block) + k % layout.block / quad * QuantizedPanels::line_bytes +
             k % quad;
    });
  }

  static Value converted(Value x, DType dtype) { return x.dtype() == dtype ? x : convert(widen(x), dtype); }

  Value named_after(NodeId weight, const Array& data, std::string_view suffix = "") {
    const std::string& name = graph_[source_of(graph_, weight)].as<Constant>()->name;
    return builder().constant(name + std::string(suffix), data);
  }

  // The same view, of another constant.
  Value with_elements(NodeId weight, const Array& data) {
    const Value constant = named_after(weight, data);
    const Node& node = graph_[weight];
    return node.is<View>() ? builder().add(node.op, {constant}, {data.dtype, node.type.shape}) : constant;
  }

  Builder& builder() { return rewriter_.builder(); }

  const Graph& graph_;
  const std::vector<Layer>& layers_;
  Rewriter rewriter_;
  NarrowActivations activations_;
};

}  // namespace

std::optional<Graph> narrow_precision(const Graph& original, const PassContext& context) {
  if (context.precision == nullptr) return std::nullopt;
  const Request& request = *context.precision;
  const runtime::DefaultFloatMode float_mode;  // New threads inherit it.
  const Graph graph = with_folded_weights(original);

  std::vector<Layer> layers = find_layers(graph, context.module, request);
  // The samples cannot reach into a loop's body.
  if (request.calibrate && &original == context.module.entries.data())
    apply_calibration(graph, layers, request);
  shrink_outliers(graph, layers);
  const std::vector<NarrowWeights> weights = narrow_weights(graph, layers);
  choose_bfloat16_formats(graph, layers);

  for (const Layer& layer : layers) {
    const auto& [chosen, fixed_scale, reason] = layer.choice;
    if (request.report) request.report(graph, layer.node, chosen, fixed_scale, reason);
  }
  return with_merged_views(graph, LayerWriter(graph, layers, request).run(weights)).value_or(graph);
}

}  // namespace wootz::precision
