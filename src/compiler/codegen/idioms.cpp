#include "compiler/codegen/idioms.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "compiler/codegen/memory_access.hpp"

namespace wootz::codegen {

using namespace ir;

namespace {

enum class Verdict : uint8_t { no, yes, if_its_operands_are };

bool is_one_of(const Node& node, std::initializer_list<ScalarOp> ops) {
  return std::ranges::any_of(ops, [&](ScalarOp op) { return node.is(op); });
}

// Any NaN that these give is an operand's, or else the CPU's default NaN.
bool passes_nans_on(const Node& node) {
  using enum ScalarOp;
  return node.is<Reduce>() || is_one_of(node, {copy, neg, abs, sqrt, add, sub, mul, div, min, max});
}

std::span<const NodeId> index_operands(const Node& node) {
  return std::span(node.operands).last(indexed_axes_of(node).size());
}

}  // namespace

bool is_costly(const Node& node) {
  return node.is<Pointwise>() && info(node.as<Pointwise>()->op).cost == ScalarOpInfo::Cost::costly;
}

bool is_rough(const Node& node) {
  using enum ScalarOp;
  const auto* pointwise = node.as<Pointwise>();
  if (pointwise == nullptr || !pointwise->rough) return false;
  return node.type.dtype == DType::f32 ? is_one_of(node, {exp, erf, tanh})
                                       : node.type.dtype == DType::bf16 && node.is(convert);
}

NodeId Idioms::resolved(NodeId operand) const {
  const NodeId source = source_of(graph_, operand);
  return is_member(source) ? source : operand;
}

bool Idioms::is_member(NodeId id) const { return std::ranges::binary_search(kernel_.members, id); }

const Node* Idioms::member(NodeId operand, ScalarOp op) const {
  const NodeId id = resolved(operand);
  return is_member(id) && graph_[id].is(op) ? &graph_[id] : nullptr;
}

// Visits each value once, and never looks beyond the kernel's operands.
template <class Visit>
bool Idioms::all_upstream(NodeId start, const Visit& visit) const {
  std::vector<NodeId> seen = {resolved(start)};
  for (size_t next = 0; next < seen.size(); ++next) {
    const NodeId id = seen[next];
    const Verdict verdict = visit(id, graph_[id]);
    if (verdict == Verdict::yes) continue;
    if (verdict == Verdict::no || !is_member(id)) return false;
    for (const NodeId operand : graph_[id].operands) {
      if (std::ranges::count(seen, resolved(operand)) == 0) seen.push_back(resolved(operand));
    }
  }
  return true;
}

std::vector<NodeId> Idioms::uniform_values() const {
  std::vector<NodeId> uniform;
  const auto is_uniform = [&](NodeId operand) {
    return graph_[operand].is<Fill>() || std::ranges::count(uniform, resolved(operand)) > 0;
  };
  const auto is_one_element = [](const Node& node) {
    return node.is<FillSize>() ||
           std::ranges::all_of(coalesce(node.type.shape, access_of(node).strides),
                               [](const StridedAxis& axis) { return axis.stride == 0; });
  };
  for (const NodeId id : kernel_.members) {
    const Node& node = graph_[id];
    if (!node.is<Pointwise>()) continue;
    for (const NodeId operand : node.operands) {
      if (!is_member(resolved(operand)) && !is_uniform(operand) && is_one_element(graph_[operand]))
        uniform.push_back(operand);
    }
    if (!checks_divisor(node) && std::ranges::all_of(node.operands, is_uniform)) uniform.push_back(id);
  }
  return uniform;
}

bool Idioms::is_constant_along(NodeId id, size_t axis) const {
  return all_upstream(id, [&](NodeId value, const Node& node) {
    if (is_member(value)) return node.is<Pointwise>() ? Verdict::if_its_operands_are : Verdict::no;
    if (node.is<Fill>() || node.is<FillSize>()) return Verdict::yes;
    return stride_along(graph_, kernel_, value, axis) == 0 ? Verdict::yes : Verdict::no;
  });
}

bool Idioms::indices_are_constant_along(NodeId id, size_t axis) const {
  return std::ranges::all_of(index_operands(graph_[id]), [&](NodeId index) {
    return graph_[index].is<Fill>() || graph_[index].is<FillSize>() ||
           stride_along(graph_, kernel_, index, axis) == 0;
  });
}

bool Idioms::has_invariant_indices(NodeId id, size_t axis) const {
  const Node& node = graph_[id];
  const std::span<const NodeId> indices = index_operands(node);
  const auto is_computed = [&](NodeId index) { return is_member(source_of(graph_, index)); };
  return !indices.empty() && std::ranges::none_of(indices, is_computed) &&
         indices_are_constant_along(id, axis);
}

std::optional<NodeId> Idioms::logistic_argument(NodeId id) const {
  const Node& sum = graph_[id];
  if (!sum.is(ScalarOp::add) || sum.type.dtype != DType::f32) return std::nullopt;
  for (const int side : {0, 1}) {
    const auto* fill = graph_[sum.operands[side]].as<Fill>();
    const Node* power = member(sum.operands[1 - side], ScalarOp::exp);
    if (fill == nullptr || fill->value.real != 1 || power == nullptr || is_rough(*power)) continue;
    if (const Node* negated = member(power->operands[0], ScalarOp::neg)) return negated->operands[0];
  }
  return std::nullopt;
}

std::optional<NodeId> Idioms::rounded_to_bf16(NodeId id) const {
  const Node* conversion = member(id, ScalarOp::convert);
  if (conversion == nullptr || conversion->type.dtype != DType::bf16) return std::nullopt;
  const NodeId wide = conversion->operands[0];
  return graph_[wide].type.dtype == DType::f32 ? std::optional(wide) : std::nullopt;
}

// Rounding and clamping to whole numbers commute, so they may come in any order.
std::optional<Saturation> Idioms::saturation(NodeId id) const {
  const Node& node = graph_[id];
  const DType byte = node.type.dtype;
  if (!node.is(ScalarOp::convert) || (byte != DType::u8 && byte != DType::i8)) return std::nullopt;
  Saturation found{node.operands[0]};
  if (graph_[found.x].type.dtype != DType::f32) return std::nullopt;
  const auto value_of = [&](NodeId fill) { return graph_[fill].as<Fill>()->value.real; };
  const auto take_bound = [&](ScalarOp op, NodeId& bound) {
    const Node* clamp = member(found.x, op);
    if (bound != no_node || clamp == nullptr || !graph_[clamp->operands[1]].is<Fill>()) return;
    const double limit = value_of(clamp->operands[1]);
    const double lowest = byte == DType::u8 ? 0 : INT8_MIN;
    if (limit != std::clamp(std::floor(limit), lowest, lowest + UINT8_MAX)) return;
    bound = clamp->operands[1];
    found.x = clamp->operands[0];
  };
  for (NodeId before = no_node; std::exchange(before, found.x) != found.x;) {
    take_bound(ScalarOp::min, found.high);
    take_bound(ScalarOp::max, found.low);
    if (const Node* rounding = member(found.x, ScalarOp::round)) {
      found.x = rounding->operands[0];
      found.rounds = true;
    }
  }
  if (found.low == no_node || found.high == no_node || value_of(found.low) > value_of(found.high))
    return std::nullopt;
  return found;
}

bool Idioms::has_short_nans(NodeId id) const {
  return all_upstream(id, [&](NodeId, const Node& node) {
    if (const auto* fill = node.as<Fill>()) return std::isnan(fill->value.real) ? Verdict::no : Verdict::yes;
    if (!node.is(ScalarOp::convert)) return passes_nans_on(node) ? Verdict::if_its_operands_are : Verdict::no;
    const DType from = graph_[node.operands[0]].type.dtype;
    return from == DType::bf16 || !is_float(from) ? Verdict::yes : Verdict::no;
  });
}

std::optional<NodeId> Idioms::table_argument(NodeId id) const {
  if (!graph_[id].is(ScalarOp::convert) || !is_half(graph_[id].type.dtype)) return std::nullopt;
  std::optional<NodeId> argument;
  bool costly = false;
  const bool has_one_argument = all_upstream(graph_[id].operands[0], [&](NodeId value, const Node& node) {
    if (node.is<Fill>()) return Verdict::yes;
    if (is_half(node.type.dtype)) return std::exchange(argument, value) ? Verdict::no : Verdict::yes;
    costly = costly || is_costly(node);
    return node.is<Pointwise>() && !checks_divisor(node) ? Verdict::if_its_operands_are : Verdict::no;
  });
  return has_one_argument && costly ? argument : std::nullopt;
}

}  // namespace wootz::codegen
