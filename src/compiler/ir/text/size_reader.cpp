#include "compiler/ir/text/size_reader.hpp"

#include <algorithm>
#include <set>

#include "base/limits.hpp"
#include "base/nearest.hpp"
#include "compiler/ir/input_symbols.hpp"

namespace wootz::ir::text {
namespace {

// Enough to read what is printed for the deepest size, with two parentheses and a sign at each level.
constexpr int deepest_syntax = 4 * limits::size_nesting;
constexpr const char* too_deep = "this size is nested too deeply";

struct Function {
  std::string_view name;
  std::optional<SizeOp> unary;
  std::optional<SizeOp> binary;
};

constexpr Function functions[] = {
    {"min", {}, SizeOp::min},   {"max", {}, SizeOp::max},
    {"pow", {}, SizeOp::power}, {"float", SizeOp::to_float},
    {"sqrt", SizeOp::sqrt},     {"log2", SizeOp::log2},
    {"floor", SizeOp::floor},   {"ceil", SizeOp::ceil},
    {"trunc", SizeOp::trunc},   {"round", SizeOp::round, SizeOp::round_digits},
};

// Takes one from `budget` for each factor that the size has when it is written out.
void limit_factors(const Size& size, int depth, size_t& budget) {
  for (const Term& term : size.terms()) {
    for (const std::shared_ptr<const Factor>& factor : term.factors) {
      require(depth <= limits::size_nesting, "{}", too_deep);
      require(budget-- > 0, "this size is too large when it is multiplied out");
      limit_factors(factor->a, depth + 1, budget);
      limit_factors(factor->b, depth + 1, budget);
    }
  }
}

}  // namespace

void SizeReader::declare_symbol() {
  const Place place = in_.here();
  if (in_.at_integer()) in_.fail_expecting("the name of a symbol");
  const std::string_view name = in_.word("the name of a symbol");
  Range range;
  in_.expect("in");
  in_.expect("[");
  if (!in_.take("-inf")) range.min = in_.integer();
  in_.expect(",");
  if (!in_.take("inf")) range.max = in_.integer(range.min);
  in_.expect("]");
  if (!symbols_.try_emplace(name, Symbol{Size::symbol(std::string(name), range), place}).second)
    in_.fail_at(place, fmt::format("the symbol {} is declared twice", shown(name)));
}

void SizeReader::expect_inputs_give_symbols(const Graph& graph) const {
  std::set<std::string, std::less<>> given;
  for (const InputSymbol& symbol : input_symbols(graph)) given.insert(symbol.form.symbol);
  for (const NodeId id : graph.forwards()) {
    if (const auto* measure = graph[id].as<Measure>()) given.insert(symbol_of(*measure).symbol);
  }
  for (const auto& [name, symbol] : symbols_) {
    if (!given.contains(name))
      in_.fail_at(symbol.place, fmt::format("no input has an axis that gives the symbol {}", shown(name)));
  }
}

Size SizeReader::size() {
  start_ = in_.here();
  const Number number = comparison();
  return in_.blame(start_, [&] { return number.integer(); });
}

Number SizeReader::comparison() {
  Number left = sum();
  const Place place = in_.here();
  if (in_.take("==")) return combine(place, SizeOp::equal, left, sum());
  if (in_.take("!=")) return {1 - combine(place, SizeOp::equal, left, sum()).size};
  if (in_.take("<=")) return {1 - combine(place, SizeOp::less, sum(), left).size};
  if (in_.take(">=")) return {1 - combine(place, SizeOp::less, left, sum()).size};
  if (in_.take("<")) return combine(place, SizeOp::less, left, sum());
  if (in_.take(">")) return combine(place, SizeOp::less, sum(), left);
  return left;
}

Number SizeReader::sum() {
  Number total = product(operand());
  for (;;) {
    const Place place = in_.here();
    if (in_.take("+")) {
      total = combine(place, SizeOp::add, total, product(operand()));
    } else if (in_.take("- 9223372036854775808")) {  // This number exists only with its sign.
      total = combine(place, SizeOp::add, total, product({INT64_MIN}));
    } else if (in_.take("-")) {
      total = combine(place, SizeOp::add, total, negated(place, product(operand())));
    } else {
      return total;
    }
  }
}

Number SizeReader::product(Number first) {
  for (;;) {
    const Place place = in_.here();
    SizeOp op = SizeOp::multiply;
    if (in_.take("//")) {
      op = SizeOp::floor_divide;
    } else if (in_.take("/")) {
      op = SizeOp::true_divide;
    } else if (in_.take("%")) {
      op = SizeOp::remainder;
    } else if (!in_.take("*")) {
      return first;
    }
    first = combine(place, op, first, operand());
  }
}

Number SizeReader::operand() {
  const Place place = in_.here();
  if (const std::string_view text = in_.take_float(); !text.empty())
    return in_.blame(place, [&] { return parse_number(text); });
  if (in_.at_integer()) return {in_.integer()};
  if (++depth_ > deepest_syntax) in_.fail_at(place, too_deep);
  Number result;
  if (in_.take("-")) {
    result = negated(place, operand());
  } else if (in_.take("(")) {
    result = comparison();
    in_.expect(")");
  } else {
    result = symbol_or_call();
  }
  --depth_;
  return result;
}

Number SizeReader::symbol_or_call() {
  const Place place = in_.here();
  const std::string_view name = in_.word("a size");
  if (in_.take("(")) return call(place, name);
  if (const auto found = symbols_.find(name); found != symbols_.end()) return {found->second.size};
  std::vector<std::string_view> names;
  for (const auto& entry : symbols_) names.push_back(entry.first);
  in_.fail_at(place, fmt::format("there is no symbol {}; {}", shown(name),
                                 names.empty() ? "declare it first, as in 'symbol n in [1, 64]'"
                                               : "did you mean " + shown(nearest(name, names)) + "?"));
}

Number SizeReader::call(Place place, std::string_view name) {
  const Function* function = std::ranges::find(functions, name, &Function::name);
  if (function == std::end(functions)) {
    std::string names;
    for (const Function& each : functions) names += fmt::format("{}{}", names.empty() ? "" : ", ", each.name);
    in_.fail_at(place, fmt::format("there is no function {}; a size can use {}", shown(name), names));
  }
  const Number a = comparison();
  if (function->unary && in_.take(")")) return combine(place, *function->unary, a, {});
  if (!function->binary) in_.fail_expecting("')'");
  in_.expect(",");
  const Number b = comparison();
  in_.expect(")");
  return combine(place, *function->binary, a, b);
}

Number SizeReader::combine(Place place, SizeOp op, const Number& a, const Number& b) const {
  return in_.blame(place, [&] {
    Number result = apply(op, a, b);
    // Nested products can multiply out to an exponential size. Printed text is multiplied out already.
    size_t budget = 1000 + (in_.here() - start_);
    if (op != SizeOp::add || result.is_float) limit_factors(result.size, 0, budget);
    return result;
  });
}

Number SizeReader::negated(Place place, const Number& x) const {
  return in_.blame(place, [&] { return -x; });
}

Sizes SizeReader::sizes() {
  Sizes result;
  in_.list([&] {
    if (result.size() == limits::ir_rank)
      in_.fail_at(in_.here(), fmt::format("a tensor can have at most {} axes", limits::ir_rank));
    result.push_back(size());
  });
  return result;
}

Type SizeReader::type() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> result;
    for (const DType dtype : all_dtypes) result.push_back(to_string(dtype));
    return result;
  }();
  const DType dtype = all_dtypes[in_.choice("a dtype", names)];
  return {dtype, sizes()};
}

}  // namespace wootz::ir::text
