#include "frontends/pt2/number.hpp"

#include <bit>
#include <unordered_map>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/split.hpp"
#include "compiler/ir/size_length.hpp"

namespace wootz::pt2 {
namespace {

using ir::Number;
using ir::Size;
using In = const Number&;

// Keeps a hostile expression from growing without bound, in width or in depth.
Number checked(Number x) {
  require(ir::has_at_most_factors(x.size, limits::formula_factors), "the size expression is too large");
  return x;
}

template <SizeOp op>
Number unary(In x) {
  return ir::apply(op, x);
}

template <SizeOp op>
Number binary(In a, In b) {
  return ir::apply(op, a, b);
}

constexpr auto add = binary<SizeOp::add>;
constexpr auto multiply = binary<SizeOp::multiply>;
constexpr auto less = binary<SizeOp::less>;
constexpr auto equal = binary<SizeOp::equal>;

Number opposite(In condition) { return {1 - condition.size}; }

// With each product checked, since a power of a sum multiplies out.
Number power(In base, In exponent) {
  const Size& count = exponent.size;
  if (base.is_float || exponent.is_float || !count.is_static() || count.value() < 0 || count.value() >= 64)
    return ir::apply(SizeOp::power, base, exponent);
  Number result{1};
  for (int64_t i = 0; i < count.value(); ++i) result = checked(multiply(result, base));
  return result;
}

// sympy's fractions are exact, which a float is only for these.
Number rational(In a, In b) {
  require(b.integer().is_static() && std::has_single_bit(static_cast<uint64_t>(b.size.value())),
          "the fraction {}/{} is not supported in a size", a.integer(), b.size);
  return ir::apply(SizeOp::true_divide, a, b);
}

const Size& condition(In x) {
  const ir::Range range = x.integer().range();
  require(range.min >= 0 && range.max <= 1, "and, or, & and | are supported on conditions, not on sizes");
  return x.size;
}

Number choose(In test, In a, In b) {
  const Number holds{condition(test)};
  return add(multiply(holds, a), multiply(opposite(holds), b));
}

struct Function {
  std::string_view names;
  Number (*unary)(In) = nullptr;
  Number (*binary)(In, In) = nullptr;
  bool folds = false;  // Over any number of arguments.
  Number (*ternary)(In, In, In) = nullptr;
};

constexpr Function functions[] = {
    {"Integer Identity _operator.pos", [](In x) { return x; }},
    {"Float ToFloat float torch.sym_float", unary<SizeOp::to_float>},
    {"_operator.neg", [](In x) { return -x; }},
    {"not Not torch.sym_not", [](In x) { return Number{ir::equal(x.size, 0)}; }},
    {"abs Abs", [](In x) { return ir::apply(SizeOp::max, x, -x); }},
    {"floor FloorToInt math.floor wootz.floor.default", unary<SizeOp::floor>},
    {"ceiling CeilToInt math.ceil wootz.ceil.default", unary<SizeOp::ceil>},
    {"int TruncToInt math.trunc torch.sym_int", unary<SizeOp::trunc>},
    {"TruncToFloat", [](In x) { return ir::apply(SizeOp::to_float, ir::apply(SizeOp::trunc, x)); }},
    {"round RoundToInt RoundDecimal wootz.round.default", unary<SizeOp::round>, binary<SizeOp::round_digits>},
    {"OpaqueUnaryFn_sqrt math.sqrt torch._sym_sqrt", unary<SizeOp::sqrt>},
    {"OpaqueUnaryFn_log2 math.log2 wootz.log2.default", unary<SizeOp::log2>},
    {"+ Add _operator.add", nullptr, add, true},
    {"- _operator.sub", nullptr, [](In a, In b) { return add(a, -b); }},
    {"* Mul _operator.mul", nullptr, multiply, true},
    {"/ IntTrueDiv FloatTrueDiv _operator.truediv", nullptr, binary<SizeOp::true_divide>},
    {"Rational", nullptr, rational},
    {"// FloorDiv CleanDiv _operator.floordiv", nullptr, binary<SizeOp::floor_divide>},
    {"CeilDiv", nullptr, [](In a, In b) { return -ir::apply(SizeOp::floor_divide, -a, b); }},
    {"% Mod PythonMod _operator.mod", nullptr, binary<SizeOp::remainder>},
    {"** Pow PowByNatural FloatPow _operator.pow", nullptr, power},
    {"_operator.lshift", nullptr, [](In a, In b) { return multiply(a, power({2}, b)); }},
    {"_operator.rshift", nullptr,
     [](In a, In b) { return ir::apply(SizeOp::floor_divide, a, power({2}, b)); }},
    {"min Min torch.sym_min", nullptr, binary<SizeOp::min>, true},
    {"max Max torch.sym_max", nullptr, binary<SizeOp::max>, true},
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

bool is_function(std::string_view name) { return find_function(name) != nullptr; }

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
