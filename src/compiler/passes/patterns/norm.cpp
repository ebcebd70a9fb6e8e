#include "compiler/ops/formula.hpp"
#include "compiler/passes/patterns/patterns.hpp"

namespace wootz::passes::patterns {

using namespace ops;

namespace {

struct Deviation {
  Term variance;
  double epsilon;
};

// sqrt(variance + epsilon)
std::optional<Deviation> as_deviation(const Term& term) {
  if (!term.is(ScalarOp::sqrt)) return std::nullopt;
  return term[0].either_way(ScalarOp::add, [](const Term& variance, const Term& epsilon) {
    const std::optional<double> number = epsilon.literal();
    return number ? std::optional(Deviation{variance, *number}) : std::nullopt;
  });
}

Size count_along(const Term& term, const std::vector<int>& axes) {
  Size count = 1;
  for (const int axis : axes) count = count * term.shape()[axis];
  return count;
}

// x, if the term is the mean of x along these axes, which are static.
std::optional<Term> averaged(const Term& term, const std::vector<int>& axes) {
  const Size count = count_along(term, axes);
  if (!term.is(ScalarOp::div) || !count.is_static() || !term[1].is(static_cast<double>(count.value())))
    return std::nullopt;
  const Term sum = term[0];
  return sum.broadcast_axes() == axes ? sum.reduced(ScalarOp::add) : std::nullopt;
}

// x, if the term is x less its mean.
std::optional<Term> centered(const Term& term, const std::vector<int>& axes) {
  if (!term.is(ScalarOp::sub)) return std::nullopt;
  const Term x = term[0];
  return averaged(term[1], axes) == x ? std::optional(x) : std::nullopt;
}

// Whether the term is the variance of `x` as ops::variance computes it, in float64.
bool is_wide_variance(const Term& term, const Term& x, const std::vector<int>& axes) {
  const std::optional<Term> squares = term.is(ScalarOp::convert) ? averaged(term[0], axes) : std::nullopt;
  if (!squares || !squares->is(ScalarOp::mul) || (*squares)[0] != (*squares)[1]) return false;
  const std::optional<Term> wide = centered((*squares)[0], axes);
  return wide && wide->is(ScalarOp::convert) && wide->node().type.dtype == DType::f64 && (*wide)[0] == x;
}

}  // namespace

// The reciprocal of a square root neither overflows nor underflows.
Replacement norm(Context& context, NodeId id) {
  const Node& node = context.graph()[id];
  if (!node.is(ScalarOp::div) && !node.is(ScalarOp::mul)) return std::nullopt;
  const std::optional<Quotient> quotient = as_quotient({context.graph(), id});
  const std::optional<Deviation> deviation = quotient ? as_deviation(quotient->divisor) : std::nullopt;
  if (!quotient || !deviation) return std::nullopt;
  const auto& [dividend, divisor] = *quotient;
  const std::vector<int> axes = divisor.broadcast_axes();
  if (axes.empty()) return std::nullopt;

  // The dividend has the error of a float32 mean anyway, so a better variance gains nothing.
  const std::optional<Term> x = centered(dividend, axes);
  if (x && context.is_read_once(deviation->variance.id()) &&
      is_wide_variance(deviation->variance, *x, axes)) {
    context.absorb(deviation->variance.id());
    const Value rest = context.value_of(dividend);
    // Each square is scaled before the sum, which then overflows only if the variance does.
    const double share = 1 / static_cast<double>(count_along(dividend, axes).value());
    return rest * rsqrt(reduce(ScalarOp::add, rest * share * rest, axes, true) + deviation->epsilon);
  }
  if (!node.is(ScalarOp::div)) return std::nullopt;
  return context.value_of(node.operands[0]) * (1 / context.distinct_values_of(divisor));
}

}  // namespace wootz::passes::patterns
