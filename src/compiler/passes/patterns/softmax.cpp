#include "compiler/passes/patterns/softmax.hpp"

#include "compiler/ops/formula.hpp"
#include "compiler/passes/patterns/patterns.hpp"

namespace wootz::passes::patterns {

using namespace ops;

namespace {

// x, if the term is x == -inf.
std::optional<Term> compared_with_minus_infinity(const Term& term) {
  return term.either_way(ScalarOp::eq, [](const Term& x, const Term& limit) {
    return limit.is(-HUGE_VAL) ? std::optional(x) : std::nullopt;
  });
}

// Whether the term is max(x) == -inf, all(x == -inf) or not any(not x == -inf), along the softmax's axes.
bool finds_hidden_rows(const Term& term, const Softmax& softmax) {
  const auto rows_of = [&](const Term& reduction, ScalarOp op) {
    return reduction.broadcast_axes() == softmax.sums.broadcast_axes() ? reduction.reduced(op) : std::nullopt;
  };
  if (const std::optional<Term> largest = compared_with_minus_infinity(term))
    return rows_of(*largest, ScalarOp::max) == softmax.logits;
  if (const std::optional<Term> hidden = rows_of(term, ScalarOp::min))
    return compared_with_minus_infinity(*hidden) == softmax.logits;
  const std::optional<Term> seen =
      term.is(ScalarOp::bit_not) ? rows_of(term[0], ScalarOp::max) : std::nullopt;
  return seen && seen->is(ScalarOp::bit_not) && compared_with_minus_infinity((*seen)[0]) == softmax.logits;
}

}  // namespace

std::optional<Softmax> as_softmax(const Term& term) {
  const std::optional<Quotient> quotient = as_quotient(term);
  if (!quotient) return std::nullopt;
  const auto& [exponentials, sums] = *quotient;
  if (!exponentials.is(ScalarOp::exp) || sums.reduced(ScalarOp::add) != exponentials) return std::nullopt;
  const Term shifted = exponentials[0];
  if (!shifted.is(ScalarOp::sub)) return std::nullopt;
  const Term logits = shifted[0];
  const Term largest = shifted[1];
  if (largest.broadcast_axes() != sums.broadcast_axes() || largest.reduced(ScalarOp::max) != logits)
    return std::nullopt;
  return Softmax{logits, exponentials, sums};
}

std::optional<Softmax> as_guarded_softmax(const Term& term) {
  if (!term.is(ScalarOp::select)) return as_softmax(term);
  const Term condition = term[0];
  const Term weights = term[2];
  std::optional<Softmax> softmax = term[1].is(0) ? as_softmax(weights) : std::nullopt;
  if (!softmax) return std::nullopt;
  const bool finds_nan = condition.is(ScalarOp::ne) && condition[0] == weights && condition[1] == weights;
  if (!finds_nan && !finds_hidden_rows(condition, *softmax)) return std::nullopt;
  softmax->zeroes = finds_nan ? Softmax::Zeroes::nan : Softmax::Zeroes::hidden_rows;
  return softmax;
}

// A sum is at least 1, so its reciprocal cannot overflow.
Replacement softmax(Context& context, NodeId id) {
  if (!context.graph()[id].is(ScalarOp::div)) return std::nullopt;
  const std::optional<Softmax> found = as_softmax({context.graph(), id});
  if (!found) return std::nullopt;
  return context.value_of(found->exponentials) * (1 / context.distinct_values_of(found->sums));
}

}  // namespace wootz::passes::patterns
