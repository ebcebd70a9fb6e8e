// Reading sizes: their values, their text, and shapes made of them.

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/size_number.hpp"

namespace wootz::ir {
namespace {

template <class ValueOfSymbol>
int64_t evaluate_with(const Size& size, const ValueOfSymbol& value_of) {
  int64_t sum = size.constant_term();
  for (const Term& term : size.terms()) {
    int64_t product = term.coefficient;
    for (const auto& factor : term.factors) {
      const int64_t value = factor->symbol.empty()
                                ? wootz::apply(factor->op, evaluate_with(factor->a, value_of),
                                               evaluate_with(factor->b, value_of))
                                : value_of(*factor);
      product = wootz::apply(SizeOp::multiply, product, value);
    }
    sum = wootz::apply(SizeOp::add, sum, product);
  }
  return sum;
}

// A static size does not know whether it is a float, so the operation that uses it says so.
std::string as_argument(const Size& size, bool is_float) {
  if (!is_float || !size.is_static()) return to_string(size);
  const std::string text = fmt::format("{}", from_ordinal(size.value()));
  return text.find_first_of(".e") == text.npos ? text + ".0" : text;
}

std::string as_operand(const Size& size, bool is_float) {
  const bool single =
      size.is_static() || (size.constant_term() == 0 && size.terms().size() == 1 &&
                           size.terms()[0].coefficient == 1 && size.terms()[0].factors.size() == 1);
  return single ? as_argument(size, is_float) : fmt::format("({})", size);
}

std::string text_of(const Factor& factor) {
  if (!factor.symbol.empty()) return escaped(factor.symbol);
  const bool floats = is_float(factor.a) || is_float(factor.b);
  const auto infix = [&](std::string_view token) {
    return fmt::format("({} {} {})", as_operand(factor.a, floats), token, as_operand(factor.b, floats));
  };
  const auto pair = [&](std::string_view name, std::string_view separator = ", ") {
    return fmt::format("{}({}{}{})", name, as_argument(factor.a, floats), separator,
                       as_argument(factor.b, floats));
  };
  const auto call = [&](std::string_view name) { return fmt::format("{}({})", name, factor.a); };
  switch (factor.op) {
    case SizeOp::add:
    case SizeOp::float_add: return infix("+");
    case SizeOp::multiply:
    case SizeOp::float_multiply: return infix("*");
    case SizeOp::floor_divide: return infix("//");
    case SizeOp::true_divide:
    case SizeOp::float_divide: return infix("/");
    case SizeOp::remainder:
    case SizeOp::float_remainder: return infix("%");
    case SizeOp::power:
    case SizeOp::float_power: return pair("pow");
    case SizeOp::min: return pair("min");
    case SizeOp::max: return pair("max");
    case SizeOp::equal: return pair("", " == ");
    case SizeOp::less: return pair("", " < ");
    case SizeOp::round_digits: return fmt::format("round({}, {})", as_argument(factor.a, true), factor.b);
    case SizeOp::to_float: return call("float");
    case SizeOp::sqrt: return call("sqrt");
    case SizeOp::log2: return call("log2");
    case SizeOp::floor: return call("floor");
    case SizeOp::ceil: return call("ceil");
    case SizeOp::trunc: return call("trunc");
    case SizeOp::round: return call("round");
  }
  unreachable();
}

void append_term(std::string& text, const Term& term) {
  std::string product = std::to_string(term.coefficient);
  const bool negative = term.coefficient < 0;
  if (negative) product.erase(0, 1);
  if (product == "1" && !term.factors.empty()) product.clear();
  for (const auto& factor : term.factors) product += (product.empty() ? "" : "*") + text_of(*factor);
  if (!text.empty()) {
    text += negative ? " - " : " + ";
  } else if (negative) {
    text += "-";
  }
  text += product;
}

}  // namespace

int64_t evaluate(const Size& size, const std::vector<Binding>& bindings) {
  return evaluate_with(size, [&](const Factor& factor) {
    const auto found = std::ranges::find(bindings, factor.symbol, &Binding::symbol);
    if (found == bindings.end()) fail("no input gives the size {}", escaped(factor.symbol));
    return found->value;
  });
}

int64_t estimate(const Size& size, int64_t typical) {
  try {
    return evaluate_with(
        size, [&](const Factor& factor) { return std::clamp(typical, factor.range.min, factor.range.max); });
  } catch (const Error&) {
    return typical;  // The typical values overflow or divide by zero, though others need not.
  }
}

std::optional<LinearForm> linear_form(const Size& size) {
  if (size.terms().size() != 1) return std::nullopt;
  const Term& term = size.terms()[0];
  if (term.coefficient <= 0 || term.factors.size() != 1 || term.factors[0]->symbol.empty())
    return std::nullopt;
  return LinearForm{term.factors[0]->symbol, term.coefficient, size.constant_term(), term.factors[0]->range};
}

std::string to_string(const Size& size) {
  std::string text;
  for (const Term& term : size.terms()) append_term(text, term);
  if (size.is_static() || size.constant_term() != 0) append_term(text, {size.constant_term(), {}});
  return text;
}

Size product(const Shape& shape) {
  Size result = 1;
  for (const Size& extent : shape) result = result * extent;
  return result;
}

Sizes dense_strides(const Shape& shape) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape without_last(const Shape& shape, int count) { return {shape.begin(), shape.end() - count}; }

std::vector<int64_t> evaluate(const Shape& shape, const std::vector<Binding>& bindings) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Size& size : shape) extents.push_back(evaluate(size, bindings));
  return extents;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_static); }

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Size& extent : shape) text += (text.empty() ? "" : ", ") + to_string(extent);
  return "[" + text + "]";
}

}  // namespace wootz::ir
