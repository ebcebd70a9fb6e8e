#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/patterns/patterns.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::patterns {

using namespace ops;

namespace {

// x, if the term is -x. A 16-bit float is negated in float32, which is exact.
std::optional<Term> negated(const Term& term) {
  if (term.is(ScalarOp::neg)) return term[0];
  if (!term.is(ScalarOp::convert) || !is_half(term.node().type.dtype) || !term[0].is(ScalarOp::neg))
    return std::nullopt;
  const Term wide = term[0][0];
  if (!wide.is(ScalarOp::convert) || wide[0].node().type.dtype != term.node().type.dtype) return std::nullopt;
  return wide[0];
}

}  // namespace

Replacement rotated_halves(Context& context, NodeId id) {
  constexpr int64_t shortest_half = 8;  // The kernel's vectors run along one half.
  const Node& node = context.graph()[id];
  const auto* concat = node.as<Concat>();
  if (concat == nullptr || node.operands.size() != 2 || !is_float(node.type.dtype) ||
      concat->axis + 1 != std::ssize(node.type.shape))
    return std::nullopt;
  const std::optional<Term> second = negated({context.graph(), node.operands[0]});
  const Term first(context.graph(), node.operands[1]);
  if (!second || second->id() != first.id() || second->shape() != first.shape() ||
      second->access().strides != first.access().strides || first.shape().back().range().min < shortest_half)
    return std::nullopt;

  Shape shape = first.shape();
  Access access = second->access();
  shape.insert(shape.end() - 1, 2);
  access.strides.insert(access.strides.end() - 1, first.access().offset - access.offset);
  context.absorb(node.operands[0]);
  const Value swapped = widen(merged(view(context.value_of(first.id()), shape, access)));
  const Value signs = convert(context.builder().iota({2, 1}), swapped.dtype()) * 2 - 1;
  return convert(swapped * signs, node.type.dtype);
}

}  // namespace wootz::passes::patterns
