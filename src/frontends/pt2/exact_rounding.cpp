#include "frontends/pt2/exact_rounding.hpp"

#include <bit>
#include <cmath>

namespace wootz::pt2 {
namespace {

using ir::Size;
using IsSmall = std::function<bool(const Size&)>;

// For constants and denominators, so that their products cannot overflow.
constexpr int64_t largest_constant = int64_t{1} << 20;

struct Fraction {
  Size numerator;
  int64_t denominator = 1;  // Positive.
};

std::optional<Fraction> constant_fraction(double value) {
  for (int64_t denominator = 1; denominator <= largest_constant; denominator *= 2, value *= 2) {
    if (value == std::trunc(value) && std::abs(value) <= largest_constant)
      return Fraction{static_cast<int64_t>(value), denominator};
  }
  return std::nullopt;
}

std::optional<Fraction> quotient(const Fraction& a, const Fraction& b) {
  if (!b.numerator.is_static() || b.numerator.value() <= 0 || b.numerator.value() > largest_constant)
    return std::nullopt;
  return Fraction{a.numerator * b.denominator, a.denominator * b.numerator.value()};
}

std::optional<Fraction> fraction_of(const Size& ordinal, const IsSmall& is_small);

// A float is its fraction only if the denominator is a power of two.
std::optional<Fraction> unrounded(const Size& ordinal, const IsSmall& is_small) {
  std::optional<Fraction> x = fraction_of(ordinal, is_small);
  return x && std::has_single_bit(static_cast<uint64_t>(x->denominator)) ? x : std::nullopt;
}

std::optional<Fraction> result_of(const ir::Factor& operation, const IsSmall& is_small) {
  const SizeOp op = operation.op;
  if (op == SizeOp::to_float) return Fraction{operation.a};
  if (op == SizeOp::true_divide) return quotient({operation.a}, {operation.b});
  if (op != SizeOp::float_add && op != SizeOp::float_multiply && op != SizeOp::float_divide)
    return std::nullopt;
  const std::optional<Fraction> a = unrounded(operation.a, is_small);
  const std::optional<Fraction> b = a ? unrounded(operation.b, is_small) : std::nullopt;
  if (!b) return std::nullopt;
  if (op == SizeOp::float_divide) return quotient(*a, *b);
  return Fraction{op == SizeOp::float_add ? a->numerator * b->denominator + b->numerator * a->denominator
                                          : a->numerator * b->numerator,
                  a->denominator * b->denominator};
}

// What a float is before its last operation rounds it, if no earlier one has to.
std::optional<Fraction> fraction_of(const Size& ordinal, const IsSmall& is_small) {
  if (ordinal.is_static()) return constant_fraction(from_ordinal(ordinal.value()));
  const ir::Term& term = ordinal.terms()[0];
  const std::optional<Fraction> x = result_of(*term.factors[0], is_small);
  if (!x || x->denominator > largest_constant || !is_small(x->numerator)) return std::nullopt;
  return Fraction{x->numerator * term.coefficient, x->denominator};
}

}  // namespace

Size as_integer_division(const Size& size, const IsSmall& is_small) {
  if (size.constant_term() != 0 || size.terms().size() != 1) return size;
  const ir::Term& term = size.terms()[0];
  if (term.coefficient != 1 || term.factors.size() != 1) return size;
  const ir::Factor& rounding = *term.factors[0];
  if (rounding.op != SizeOp::floor && rounding.op != SizeOp::ceil && rounding.op != SizeOp::trunc)
    return size;

  const std::optional<Fraction> x = fraction_of(rounding.a, is_small);
  if (!x) return size;
  if (rounding.op == SizeOp::ceil) return ir::ceil_divide(x->numerator, x->denominator);
  const bool rounds_down =
      rounding.op == SizeOp::floor || x->denominator == 1 || ir::always(ir::less_equal(0, x->numerator));
  return rounds_down ? ir::floor_divide(x->numerator, x->denominator) : size;
}

}  // namespace wootz::pt2
