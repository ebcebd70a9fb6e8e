#include "pt2/number.hpp"

#include <bit>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/split.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using In = const Number&;

// Keeps a hostile expression from growing without bound, in width or in depth.
void count_factors(const Size& size, int& count) {
  for (const ir::Term& term : size.terms()) {
    for (const auto& factor : term.factors) {
      require(++count <= limits::formula_factors, "the size expression is too large");
      count_factors(factor->a, count);
      count_factors(factor->b, count);
    }
  }
}

Number checked(Number x) {
  int count = 0;
  count_factors(x.numerator, count);
  count_factors(x.denominator, count);
  return x;
}

// Arithmetic on fractions is arithmetic on floats only while the floats are not rounded.
void require_unrounded(In a, In b) {
  for (const Size& denominator : {a.denominator, b.denominator}) {
    require(
        denominator.is_static() && std::has_single_bit(static_cast<uint64_t>(denominator.value())),
        "a size depends on floating-point rounding; compute it with integers, as in n * 7 // 10, and give "
        "`interpolate` that `size` in place of a `scale_factor`");
  }
}

Number negate(In x) { return {-x.numerator, x.denominator}; }

Number add(In a, In b) {
  require_unrounded(a, b);
  return {a.numerator * b.denominator + b.numerator * a.denominator, a.denominator * b.denominator};
}

Number multiply(In a, In b) {
  require_unrounded(a, b);
  return checked({a.numerator * b.numerator, a.denominator * b.denominator});
}

Number divide(In a, In b) {
  require_unrounded(a, b);
  const Size sign = 1 - 2 * ir::less(b.numerator, 0);
  return {sign * a.numerator * b.denominator, sign * a.denominator * b.numerator};
}

Number power(In base, In exponent) {
  const Size& count = exponent.integer();
  require(count.is_static() && count.value() >= 0 && count.value() < 64, "a size is raised to the power {}",
          count);
  Number result{1};
  for (int64_t i = 0; i < count.value(); ++i) result = multiply(result, base);
  return result;
}

Number round_down(In x) { return {ir::floor_divide(x.numerator, x.denominator)}; }
Number round_up(In x) { return negate(round_down(negate(x))); }
Number less(In a, In b) { return {ir::less(a.numerator * b.denominator, b.numerator * a.denominator)}; }
Number equal(In a, In b) { return {ir::equal(a.numerator * b.denominator, b.numerator * a.denominator)}; }
Number is_false(In x) { return {ir::equal(x.numerator, 0)}; }
Number opposite(In condition) { return {1 - condition.numerator}; }

const Size& condition(In x) {
  const ir::Range range = x.integer().range();
  require(range.min >= 0 && range.max <= 1, "and, or, & and | are supported on conditions, not on sizes");
  return x.numerator;
}

Number choose(In test, In a, In b) { return {b.integer() + condition(test) * (a.integer() - b.integer())}; }
Number truncate(In x) { return choose(less(x, {0}), round_up(x), round_down(x)); }

struct Function {
  std::string_view names;
  Number (*unary)(In) = nullptr;
  Number (*binary)(In, In) = nullptr;
  bool folds = false;  // Over any number of arguments.
  Number (*ternary)(In, In, In) = nullptr;
};

constexpr Function functions[] = {
    {"Integer Float ToFloat Identity torch.sym_float float _operator.pos", [](In x) { return x; }},
    {"_operator.neg", negate},
    {"not Not torch.sym_not", is_false},
    {"abs Abs", [](In x) { return Number{ir::max(x.numerator, -x.numerator), x.denominator}; }},
    {"floor FloorToInt math.floor", round_down},
    {"ceiling CeilToInt math.ceil", round_up},
    {"int TruncToInt math.trunc torch.sym_int", truncate},
    {"+ Add _operator.add", nullptr, add, true},
    {"- _operator.sub", nullptr, [](In a, In b) { return add(a, negate(b)); }},
    {"* Mul _operator.mul", nullptr, multiply, true},
    {"/ Rational IntTrueDiv FloatTrueDiv _operator.truediv", nullptr, divide},
    {"// FloorDiv CleanDiv _operator.floordiv", nullptr,
     [](In a, In b) { return Number{ir::floor_divide(a.integer(), b.integer())}; }},
    {"CeilDiv", nullptr, [](In a, In b) { return round_up(divide(a, b)); }},
    {"% Mod PythonMod _operator.mod", nullptr,
     [](In a, In b) { return Number{ir::remainder(a.integer(), b.integer())}; }},
    {"** Pow PowByNatural _operator.pow", nullptr, power},
    {"_operator.lshift", nullptr, [](In a, In b) { return multiply(a, power({2}, b)); }},
    {"_operator.rshift", nullptr, [](In a, In b) { return round_down(divide(a, power({2}, b))); }},
    {"min Min torch.sym_min", nullptr, [](In a, In b) { return Number{ir::min(a.integer(), b.integer())}; },
     true},
    {"max Max torch.sym_max", nullptr, [](In a, In b) { return Number{ir::max(a.integer(), b.integer())}; },
     true},
    {"== Equality Eq _operator.eq", nullptr, equal},
    {"!= Unequality Ne _operator.ne", nullptr, [](In a, In b) { return opposite(equal(a, b)); }},
    {"< StrictLessThan _operator.lt", nullptr, less},
    {"> StrictGreaterThan _operator.gt", nullptr, [](In a, In b) { return less(b, a); }},
    {"<= LessThan _operator.le", nullptr, [](In a, In b) { return opposite(less(b, a)); }},
    {">= GreaterThan _operator.ge", nullptr, [](In a, In b) { return opposite(less(a, b)); }},
    {"and And _operator.and_", nullptr,
     [](In a, In b) { return Number{ir::min(condition(a), condition(b))}; }, true},
    {"or Or _operator.or_", nullptr, [](In a, In b) { return Number{ir::max(condition(a), condition(b))}; },
     true},
    {"torch.sym_ite", nullptr, nullptr, false, choose},
};

const Function* find_function(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const Function*> by_name;
    for (const Function& function : functions) {
      for (const std::string_view word : split_words(function.names)) by_name.emplace(word, &function);
    }
    return by_name;
  }();
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

}  // namespace

const Size& Number::integer() const {
  require(denominator == 1, "a fraction stands where a whole number is needed");
  return numerator;
}

Number parse_number(std::string_view text) {
  std::string digits(text);
  int64_t denominator = 1;
  if (const size_t point = digits.find('.'); point != digits.npos) {
    digits.erase(digits.find_last_not_of('0') + 1).erase(point, 1);
    require(digits.size() - point <= 9, "the number {} has too many digits for a size", escaped(text));
    for (size_t i = point; i < digits.size(); ++i) denominator *= 10;
  }
  int64_t numerator = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, numerator);
  require(error == std::errc() && stop == end && numerator != INT64_MIN,
          "{} is not a number that a size can use", escaped(text));
  const int64_t common = std::gcd(numerator, denominator);
  return {numerator / common, denominator / common};
}

Number apply_function(std::string_view name, const std::vector<Number>& arguments) {
  const Function* function = find_function(name);
  if (function == nullptr) fail("the function {} is not supported on sizes", escaped(name));
  const size_t count = arguments.size();
  if (function->unary != nullptr && count == 1) return checked(function->unary(arguments[0]));
  if (function->ternary != nullptr && count == 3) {
    return checked(function->ternary(arguments[0], arguments[1], arguments[2]));
  }
  if (function->binary == nullptr || count < 2 || (count > 2 && !function->folds)) {
    fail("the function {} does not take {} arguments", escaped(name), count);
  }
  Number result = arguments[0];
  for (size_t i = 1; i < count; ++i) result = checked(function->binary(result, arguments[i]));
  return result;
}

}  // namespace wootz::pt2
