#include "frontends/onnx/size_formula.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "compiler/ir/size_length.hpp"

namespace wootz::onnx {
namespace {

using ir::ScalarOp;
using ir::Size;

// float32 has every integer up to this, and the quotient of two such is never rounded to the next integer.
constexpr int64_t exact_in_float32 = int64_t{1} << 24;
constexpr int64_t finest_fraction = 1024;
constexpr size_t most_conditions = 64;

Formula fraction(Size numerator, Size denominator) {
  if (const std::optional<Size> whole = ir::exact_quotient(numerator, denominator)) return {*whole};
  const bool is_dyadic =
      denominator.is_static() && std::has_single_bit(static_cast<uint64_t>(denominator.value()));
  return {std::move(numerator), std::move(denominator), !is_dyadic};
}

Size truncated_quotient(const Size& a, const Size& positive) {
  return floor_divide(max(a, 0), positive) - floor_divide(max(-a, 0), positive);
}

std::optional<Formula> divide(ScalarOp op, DType dtype, const Formula& a, const Formula& b) {
  if (op == ScalarOp::div && b.numerator.range().max < 0)
    return divide(op, dtype, {-a.numerator, a.denominator}, {-b.numerator, b.denominator});
  if (b.numerator.range().min < 0 || b.numerator == 0) return std::nullopt;
  const Size top = a.numerator * b.denominator;
  const Size bottom = b.numerator * a.denominator;
  Formula result;
  if (op == ScalarOp::fmod) {
    const Size rest = remainder(max(top, 0), bottom) - remainder(max(-top, 0), bottom);
    result = fraction(rest, a.denominator * b.denominator);
  } else {
    result = is_float(dtype) ? fraction(top, bottom) : Formula{truncated_quotient(top, bottom)};
  }
  result.conditions.push_back(less(0, bottom));
  return result;
}

std::optional<Formula> apply_unary(ScalarOp op, DType to, const Formula& x) {
  const auto& [top, bottom, is_rounded, conditions] = x;
  switch (op) {
    case ScalarOp::copy: return Formula{top, bottom, is_rounded};
    case ScalarOp::neg: return Formula{-top, bottom, is_rounded};
    case ScalarOp::abs: return Formula{max(top, -top), bottom, is_rounded};
    case ScalarOp::floor: return Formula{floor_divide(top, bottom)};
    case ScalarOp::ceil: return Formula{ceil_divide(top, bottom)};
    case ScalarOp::trunc: return Formula{x.is_whole() ? top : truncated_quotient(top, bottom)};
    case ScalarOp::bit_not: return Formula{to == DType::boolean ? 1 - top : -1 - top};
    case ScalarOp::convert:
      if (to == DType::boolean) return Formula{1 - equal(top, 0)};
      return apply_unary(is_float(to) ? ScalarOp::copy : ScalarOp::trunc, to, x);
    default: return std::nullopt;
  }
}

std::optional<Formula> apply_binary(ScalarOp op, DType dtype, const Formula& a, const Formula& b) {
  if (a.is_rounded || b.is_rounded) return std::nullopt;
  const Size common = a.denominator * b.denominator;
  const Size left = a.numerator * b.denominator;
  const Size right = b.numerator * a.denominator;
  switch (op) {
    case ScalarOp::add: return fraction(left + right, common);
    case ScalarOp::sub: return fraction(left - right, common);
    case ScalarOp::mul: return fraction(a.numerator * b.numerator, common);
    case ScalarOp::div:
    case ScalarOp::fmod: return divide(op, dtype, a, b);
    case ScalarOp::min: return fraction(min(left, right), common);
    case ScalarOp::max: return fraction(max(left, right), common);
    case ScalarOp::eq: return Formula{equal(left, right)};
    case ScalarOp::ne: return Formula{1 - equal(left, right)};
    case ScalarOp::lt: return Formula{less(left, right)};
    case ScalarOp::le: return Formula{less_equal(left, right)};
    default: break;
  }
  if (dtype != DType::boolean) return std::nullopt;
  switch (op) {
    case ScalarOp::bit_and: return Formula{min(left, right)};
    case ScalarOp::bit_or: return Formula{max(left, right)};
    case ScalarOp::bit_xor: return Formula{1 - equal(left, right)};
    default: return std::nullopt;
  }
}

std::optional<Formula> apply_select(const Size& condition, const Formula& a, const Formula& b) {
  if (condition.is_static()) return condition == 1 ? a : b;
  // With a slice's "to the end", the terms below would overflow before they cancel.
  const auto is_modest = [](const Formula& x) {
    const int64_t constant = x.numerator.constant_term();
    return x.is_whole() && constant >= -limits::tensor_elements && constant <= limits::tensor_elements;
  };
  if (!is_modest(a) || !is_modest(b)) return std::nullopt;
  return Formula{b.numerator + condition * (a.numerator - b.numerator)};
}

// Notes what it takes for the dtype to hold the formula.
std::optional<Formula> held_in(DType dtype, Formula x) {
  const auto keep_within = [&](const Size& size, int64_t least, int64_t most) {
    x.conditions.push_back(less_equal(least, size));
    x.conditions.push_back(less_equal(size, most));
  };
  if (is_float(dtype)) {
    keep_within(x.numerator, -exact_in_float32, exact_in_float32);
    keep_within(x.denominator, 0, exact_in_float32);
  } else if (dtype == DType::i32) {
    keep_within(x.numerator, INT32_MIN, INT32_MAX);
  }
  std::erase(x.conditions, Size(1));
  if (std::ranges::count(x.conditions, Size(0)) > 0 || x.conditions.size() > most_conditions)
    return std::nullopt;
  return x;
}

}  // namespace

void Ingredients::add(const Size& size) {
  for (const ir::Term& term : size.terms()) {
    for (const auto& factor : term.factors) {
      if (!factor->symbol.empty()) {
        symbols.emplace(factor->symbol, factor->range);
        continue;
      }
      ++operations;
      divides = divides || factor->op == SizeOp::floor_divide;
      add(factor->a);
      add(factor->b);
    }
  }
}

bool is_too_long(const Size& size) { return !ir::has_at_most_factors(size, limits::formula_factors); }

std::optional<Formula> formula_of(const ir::Scalar& value, DType dtype) {
  if (!is_float(dtype)) return Formula{value.integer};
  for (int64_t denominator = 1; denominator <= finest_fraction; denominator *= 2) {
    const double numerator = value.real * static_cast<double>(denominator);
    if (std::abs(numerator) <= exact_in_float32 && numerator == std::trunc(numerator))
      return Formula{static_cast<int64_t>(numerator), denominator};
  }
  return std::nullopt;
}

std::optional<Formula> apply_to_formulas(ScalarOp op, DType from, DType to,
                                         std::span<const Formula> operands) {
  // Real sizes would overflow these.
  if (byte_size(to) < 4 && to != DType::boolean) return std::nullopt;
  try {
    std::optional<Formula> result = operands.size() == 1 ? apply_unary(op, to, operands[0])
                                    : operands.size() == 2
                                        ? apply_binary(op, from, operands[0], operands[1])
                                        : apply_select(operands[0].numerator, operands[1], operands[2]);
    if (!result || is_too_long(result->numerator) || is_too_long(result->denominator)) return std::nullopt;
    for (const Formula& operand : operands) {
      for (const Size& condition : operand.conditions) {
        if (std::ranges::count(result->conditions, condition) == 0) result->conditions.push_back(condition);
      }
    }
    return held_in(to, std::move(*result));
  } catch (const Error&) {
    return std::nullopt;  // It overflows or is too large a formula, so it is left to the tensors.
  }
}

}  // namespace wootz::onnx
