#include "compiler/precision/activations.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/precision/rounding.hpp"

namespace wootz::precision {

using namespace ops;

namespace {

bool is_max_reduction(const Node& node) {
  return node.is<Reduce>() && node.as<Reduce>()->op == ScalarOp::max;
}

}  // namespace

bool rounds_in_passing(const Graph& graph, NodeId id) {
  const Node& node = graph[source_of(graph, id)];
  return node.is<Pointwise>() || node.is<Reduce>() || node.is<Gather>() ||
         traits_of(node.op).category == Category::step_with_epilogue;
}

bool keeps_channels(const Graph& graph, const Node& view, int axis) {
  if (!view.is<View>()) return false;
  const Shape& source = graph[view.operands[0]].type.shape;
  Access access = access_of(view);
  if (source.empty() || source.back() != view.type.shape[axis] || access.strides[axis] != 1) return false;
  access.strides[axis] = access.offset;
  return std::ranges::all_of(
      access.strides, [&](const Size& step) { return exact_quotient(step, source.back()).has_value(); });
}

NarrowActivations::NarrowActivations(const Graph& graph, const std::vector<Layer>& layers,
                                     const Request& request, passes::Rewriter& rewriter)
    : graph_(graph),
      rewriter_(rewriter),
      bounds_(find_bounds(graph)),
      uses_(count_uses(graph)),
      demands_(graph.size()) {
  for (const Output& output : graph.outputs) demands_[output.value].is_read_wide = true;
  for (const Write& write : graph.writes) demands_[write.value].is_read_wide = true;
  auto layer = layers.rbegin();
  for (const NodeId id : graph.backwards())
    pass_demand_on(id, layer != layers.rend() && layer->node == id ? &*layer++ : nullptr, request);
}

void NarrowActivations::want(NodeId id, const Format& format) {
  Demand& demand = demands_[id];
  if (std::ranges::count(demand.forms, format, &Form::format) == 0) demand.forms.push_back({format});
}

// Turns what the node's readers want of it into what it wants of its operands. Readers come first.
void NarrowActivations::pass_demand_on(NodeId id, const Layer* layer, const Request& request) {
  const Node& node = graph_[id];
  Demand& demand = demands_[id];
  if (demand.is_added && !(demand.is_image && demand.forms.size() == 1)) demand.is_read_wide = true;
  // A view costs nothing, so it may move every form. Any other node would run once for each.
  const bool may_move = node.is<View>() || (demand.forms.size() == 1 && !demand.is_read_wide);
  demand.is_moved_narrow =
      may_move && !demand.forms.empty() && std::ranges::all_of(demand.forms, [&](const Form& form) {
        return format_of_operand(node, form.format, 0).has_value();
      });

  for (size_t i = 0; i < node.operands.size(); ++i) {
    const NodeId operand = node.operands[i];
    if (layer != nullptr && i < layer->formats.size() && layer->formats[i]) {
      want(operand, *layer->formats[i]);
      demands_[operand].is_image |= node.is<Conv>() && i == 0;
      continue;
    }
    if (demand.is_moved_narrow) {
      for (const Form& form : demand.forms) want(operand, format_of_operand(node, form.format, i).value());
      if (!demand.is_read_wide) continue;
    }
    const bool is_residual = node.is(ScalarOp::add) && !request.keeps_wide(graph_, id);
    (is_residual ? demands_[operand].is_added : demands_[operand].is_read_wide) = true;
  }
}

// Nothing if the node cannot work on narrow operands.
std::optional<Format> NarrowActivations::format_of_operand(const Node& node, const Format& format,
                                                           size_t index) const {
  const bool has_scales = !format.scales.empty();
  Format result = format;
  if (node.is<View>()) {
    const Shape& source = graph_[node.operands[0]].type.shape;
    const bool is_part = estimate(product(node.type.shape)) < estimate(product(source));
    if (is_part && !rounds_in_passing(graph_, node.operands[0])) return std::nullopt;
    if (!has_scales) return result;
    result.axis = static_cast<int>(source.size()) - 1;
    return keeps_channels(graph_, node, format.axis) ? std::optional(result) : std::nullopt;
  }
  if (const auto* pad = node.as<Pad>()) {
    const bool pads_channels = has_scales && pad->before[format.axis] + pad->after[format.axis] != 0;
    const bool has_code = pad->value.real == 0 || pad->value.real == -HUGE_VAL;
    return has_code && !pads_channels ? std::optional(result) : std::nullopt;
  }
  if (const auto* concat = node.as<Concat>();
      concat != nullptr && has_scales && concat->axis == format.axis) {
    Shape parts;
    for (const NodeId part : node.operands) parts.push_back(graph_[part].type.shape[format.axis]);
    if (!is_static(parts)) return std::nullopt;
    auto first = format.scales.begin();
    for (size_t i = 0; i < index; ++i) first += parts[i].value();
    result.scales = {first, first + parts[index].value()};
    return result;
  }
  // Rounding keeps the order of numbers, so it may come before a maximum.
  const bool moves = node.is<Concat>() || node.is(ScalarOp::copy) || is_max_reduction(node);
  return moves ? std::optional(result) : std::nullopt;
}

Value NarrowActivations::form_of(NodeId id, const Format& format) const {
  return std::ranges::find(demands_[id].forms, format, &Form::format)->value.value();
}

Value NarrowActivations::moved(const Node& node, const Format& format) const {
  Builder& builder = rewriter_.builder();
  std::vector<Value> operands;
  for (size_t i = 0; i < node.operands.size(); ++i)
    operands.push_back(form_of(node.operands[i], format_of_operand(node, format, i).value()));
  if (is_max_reduction(node) && !format.has_codes())
    return convert(builder.add(node.op, {widen(operands[0])}, {DType::f32, node.type.shape}), format.dtype);
  Op op = node.op;
  if (auto* pad = std::get_if<Pad>(&op); pad != nullptr && format.has_codes()) {
    pad->value = pad->value.real == 0 ? make_integer_scalar(format.dtype, format.zero_point)
                                      : identity_of(ScalarOp::max, format.dtype);
  }
  return builder.add(op, operands, {format.dtype, node.type.shape});
}

Value NarrowActivations::add(NodeId id, Value wide) {
  Demand& demand = demands_[id];
  is_shared_.resize(std::max<size_t>(is_shared_.size(), wide.id() + 1));
  if (demand.is_read_wide || demand.forms.size() > 1)
    is_shared_[wide.id()] = demand.forms.size() + uses_[id] > 1;
  for (Form& form : demand.forms) {
    form.value = demand.is_moved_narrow ? moved(graph_[id], form.format)
                                        : rounded(wide, form.format, bounds_[id], is_shared_);
  }
  if (demand.is_added && !demand.is_read_wide)
    return restored(demand.forms[0].value.value(), demand.forms[0].format);
  return wide;
}

Value NarrowActivations::operand(const Layer& layer, size_t index) const {
  const NodeId id = graph_[layer.node].operands[index];
  return index < layer.formats.size() && layer.formats[index] ? form_of(id, *layer.formats[index])
                                                              : rewriter_[id];
}

}  // namespace wootz::precision
