#include "compiler/ops/formula.hpp"
#include "compiler/passes/patterns/patterns.hpp"

namespace wootz::passes::patterns {

using namespace ops;

Replacement gelu(Context& context, NodeId id) {
  if (!context.graph()[id].is(ScalarOp::erf)) return std::nullopt;
  const Term argument = Term(context.graph(), id)[0];
  if (!argument.is(ScalarOp::div) || !argument[1].is(sqrt2)) return std::nullopt;
  context.absorb(argument.id());
  return erf(context.value_of(argument[0]) * (sqrt2 / 2));
}

Replacement silu(Context& context, NodeId id) {
  if (!context.graph()[id].is(ScalarOp::mul)) return std::nullopt;
  const auto match = [&](const Term& x, const Term& sigmoid) -> Replacement {
    if (!sigmoid.is(ScalarOp::div) || !sigmoid[0].is(1)) return std::nullopt;
    const Term sum = sigmoid[1];
    const bool is_of_x = sum.either_way(ScalarOp::add, [&](const Term& power, const Term& one) {
      return one.is(1) && power.is(ScalarOp::exp) && power[0].is(ScalarOp::neg) && power[0][0] == x;
    });
    if (!is_of_x || !context.is_read_once(sigmoid.id())) return std::nullopt;
    context.absorb(sigmoid.id());
    const Value dividend = context.value_of(x);
    return dividend / context.value_of(sum);
  };
  return Term(context.graph(), id).either_way(ScalarOp::mul, match);
}

}  // namespace wootz::passes::patterns
