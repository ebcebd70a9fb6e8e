#include "compiler/precision/layers.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/tied_weights.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/precision/activations.hpp"

namespace wootz::precision {

using namespace ir;
using namespace passes;

namespace {

using Kind = Layer::Kind;

bool is_float_up_to_32(DType dtype) { return dtype == DType::f32 || is_half(dtype); }

// The rows of a large constant, if a node picks whole ones by index.
std::optional<Matrices> table_rows(const Graph& graph, const Node& node) {
  constexpr int64_t shortest_row = 16;
  constexpr int64_t smallest_table = 4096;
  const std::optional<Projection> rows = looked_up_columns(graph, node);
  if (!rows || !is_float_up_to_32(node.type.dtype)) return std::nullopt;
  const std::optional<Matrices> matrices = matrices_of(*rows->data, rows->shape, rows->access);
  const bool is_table = matrices && matrices->strides[1] == 1 && matrices->depth >= shortest_row &&
                        matrices->depth * matrices->columns >= smallest_table;
  return is_table ? matrices : std::nullopt;
}

std::optional<Layer> layer_at(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (std::optional<Matrices> rows = table_rows(graph, node))
    return Layer{.node = id, .kind = Kind::table, .matrices = rows};
  if (node.is<Attention>()) return Layer{id, Kind::attention};
  const auto* matmul = node.as<Matmul>();
  const auto* conv = node.as<Conv>();
  const bool is_plain = (matmul != nullptr && !matmul->packed && node.type.dtype == DType::f32) ||
                        (conv != nullptr && !conv->packed && conv->winograd == 0);
  if (!is_plain) return std::nullopt;

  const NodeId right = node.operands[1];
  Layer layer{
      id, conv != nullptr && is_depthwise(node, graph[node.operands[0]]) ? Kind::depthwise : Kind::product};
  if (is_weight(graph, right) && (conv != nullptr || node.type.shape.size() == 2))
    layer.matrices = matrices_of(weights_of(graph, right), graph[right].type.shape, access_of(graph[right]));
  return layer;
}

std::span<const NodeId> factors_of(const Graph& graph, const Layer& layer) {
  return std::span(graph[layer.node].operands).first(count_factors(layer));
}

// Empty if it suits int8.
std::string_view objection_to_int8(const Graph& graph, const Layer& layer) {
  // With less, rounding the activations takes longer than multiplying them, or a panel is mostly padding.
  constexpr int64_t least_depth = 16;
  constexpr int64_t fewest_columns_in_group = 8;
  if (layer.kind == Kind::table) {
    const Node& index = graph[source_of(graph, graph[layer.node].operands[1])];
    return index.is<Iota>() && is_static(index.type.shape) ? "its rows are read in one fixed order" : "";
  }
  if (layer.kind == Kind::attention) return "attention multiplies activations by each other";
  if (!layer.matrices) return "its right operand is not one constant matrix";
  if (layer.kind == Kind::depthwise) return "a depthwise layer gains from int8 only with fixed scales";
  if (layer.matrices->depth < least_depth) return "its sums are too short to gain from int8";
  if (layer.matrices->groups > 1 && layer.matrices->columns < fewest_columns_in_group)
    return "its groups are too narrow to gain from int8";
  return "";
}

// Such a matmul scales positions by frequencies, as rotary embeddings do, or transforms coordinates. With 8
// significant bits, positions past 256 would merge, and there is no time to save.
bool has_very_short_sums(const Graph& graph, const Node& node) {
  constexpr int64_t longest = 4;
  const Size& depth = graph[node.operands[0]].type.shape.back();
  return node.is<Matmul>() && depth.is_static() && depth.value() <= longest;
}

// The values that reach a sine or a cosine, moved or scaled at most.
std::vector<bool> find_angles(const Graph& graph) {
  std::vector<bool> is_angle(graph.size());
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    const bool passes_on = node.is<View>() || node.is<Concat>() || node.is(ScalarOp::copy) ||
                           node.is(ScalarOp::convert) || node.is(ScalarOp::mul);
    if (!node.is(ScalarOp::sin) && !node.is(ScalarOp::cos) && !(passes_on && is_angle[id])) continue;
    for (const NodeId operand : node.operands) is_angle[operand] = true;
  }
  return is_angle;
}

Layer::Choice first_choice(const Graph& graph, const Layer& layer, const Request& request,
                           bool gives_angles) {
  const std::span<const NodeId> factors = factors_of(graph, layer);
  if (request.keeps_wide(graph, layer.node)) return {.reason = "keep_wide names it"};
  if (request.narrows && !request.narrows(graph, layer.node)) return {.reason = "it was not chosen"};
  if (!std::ranges::all_of(factors, [&](NodeId x) { return is_float_up_to_32(graph[x].type.dtype); }))
    return {.reason = "the model has quantised it already"};
  if (layer.kind == Kind::product && has_very_short_sums(graph, graph[layer.node]))
    return {.reason = "its sums are too short to gain, and may be of positions or coordinates"};
  if (layer.kind == Kind::table && gives_angles)
    return {.reason = "it holds angles, whose sines would magnify the error"};
  if (request.precision == Precision::float16 &&
      std::ranges::none_of(factors, [&](NodeId x) { return is_weight(graph, x); }))
    return {.reason = "it has no weights, and activations could overflow float16"};
  if (request.precision != Precision::int8) return {request.precision};
  const std::string_view objection = objection_to_int8(graph, layer);
  return {objection.empty() ? Precision::int8 : Precision::bfloat16, false, std::string(objection)};
}

// Whether a layer saves more time than rounding its activations takes. Attention with a few queries would
// not, if it had to round a whole cache.
bool repays_rounding(const Graph& graph, const Layer& layer) {
  constexpr int64_t fewest_rows = 16;
  const Node& node = graph[layer.node];
  if (layer.kind == Kind::table) return false;
  if (node.is<Conv>() || estimate(graph[node.operands[0]].type.shape.end()[-2]) >= fewest_rows) return true;
  return std::ranges::all_of(factors_of(graph, layer).subspan(1), [&](NodeId x) {
    return is_weight(graph, x) || graph[x].type.dtype == DType::bf16 || rounds_in_passing(graph, x);
  });
}

// The values that something reads, itself or through a view, other than as a narrow layer's first operand or
// as a residual.
std::vector<bool> find_read_wide(const Graph& graph, const std::vector<Layer>& layers) {
  std::vector<uint32_t> uses = count_uses(graph);
  for (const Layer& layer : layers) {
    if (layer.choice.precision != Precision::none) --uses[graph[layer.node].operands[0]];
  }
  std::vector<bool> read_wide(graph.size());
  for (const NodeId id : graph.backwards()) {
    read_wide[id] = uses[id] > 0;
    for (const NodeId term : graph[id].operands) uses[term] -= graph[id].is(ScalarOp::add) ? 1 : 0;
    if (graph[id].is<View>() && !read_wide[id]) --uses[graph[id].operands[0]];
  }
  return read_wide;
}

}  // namespace

std::vector<Layer> find_layers(const Graph& graph, const Module& module, const Request& request) {
  const TiedWeights tied(module);
  const std::vector<bool> is_angle = find_angles(graph);
  std::vector<Layer> layers;
  for (const NodeId id : graph.forwards()) {
    std::optional<Layer> layer = layer_at(graph, id);
    if (!layer) continue;
    layer->choice = first_choice(graph, *layer, request, is_angle[id]);
    layer->is_tied = tied.find(graph, graph[id]) != nullptr;
    if (const auto* conv = graph[id].as<Conv>())
      layer->inputs.taps = conv->window.extent[0] * conv->window.extent[1];
    layers.push_back(std::move(*layer));
  }

  std::map<std::pair<const Array*, int64_t>, Layer*> first_readers;
  for (Layer& layer : layers) {
    if (layer.kind == Kind::table || !layer.matrices) continue;
    const auto [first, is_first] =
        first_readers.try_emplace({layer.matrices->data, layer.matrices->offset}, &layer);
    if (!is_first) layer.shares_weights = first->second->shares_weights = true;
  }
  return layers;
}

void choose_bfloat16_formats(const Graph& graph, std::vector<Layer>& layers) {
  const std::vector<bool> read_wide = find_read_wide(graph, layers);
  for (Layer& layer : layers) {
    const std::span<const NodeId> factors = factors_of(graph, layer);
    // An image is worth storing in half the bytes, though the layer will round it again, to 8 bits.
    if (layer.is_int8() && !layer.formats[0] && graph[layer.node].is<Conv>() &&
        !read_wide[source_of(graph, factors[0])] && rounds_in_passing(graph, factors[0])) {
      layer.formats[0] = Format{};
    }
    if (layer.choice.precision != Precision::bfloat16) continue;
    if (repays_rounding(graph, layer)) {
      for (size_t i = 0; i < factors.size(); ++i) {
        if (!is_weight(graph, factors[i])) layer.formats[i] = Format{};
      }
    } else if (std::ranges::none_of(factors, [&](NodeId x) { return is_weight(graph, x); })) {
      layer.widen_to(Precision::none, "it has too few rows to repay rounding what they are multiplied by");
    }
  }
}

}  // namespace wootz::precision
