#include "ir/text/size_reader.hpp"

#include <set>

#include "base/limits.hpp"
#include "base/nearest.hpp"
#include "ir/input_symbols.hpp"

namespace wootz::ir::text {
namespace {

// Enough to read what is printed for the deepest size, with two parentheses and a sign at each level.
constexpr int deepest_syntax = 4 * limits::size_nesting;
constexpr const char* too_deep = "this size is nested too deeply";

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
  if (depth_ == 0) start_ = in_.here();
  Size left = sum();
  const Place place = in_.here();
  if (in_.take("==")) return combine(place, SizeOp::equal, left, sum());
  if (in_.take("!=")) return 1 - combine(place, SizeOp::equal, left, sum());
  if (in_.take("<=")) return 1 - combine(place, SizeOp::less, sum(), left);
  if (in_.take(">=")) return 1 - combine(place, SizeOp::less, left, sum());
  if (in_.take("<")) return combine(place, SizeOp::less, left, sum());
  if (in_.take(">")) return combine(place, SizeOp::less, sum(), left);
  return left;
}

Size SizeReader::sum() {
  Size total = product(operand());
  for (;;) {
    const Place place = in_.here();
    if (in_.take("+")) {
      total = combine(place, SizeOp::add, total, product(operand()));
    } else if (in_.take("- 9223372036854775808")) {  // This number exists only with its sign.
      total = combine(place, SizeOp::add, total, product(INT64_MIN));
    } else if (in_.take("-")) {
      total = combine(place, SizeOp::add, total, combine(place, SizeOp::multiply, -1, product(operand())));
    } else {
      return total;
    }
  }
}

Size SizeReader::product(Size first) {
  for (;;) {
    const Place place = in_.here();
    SizeOp op = SizeOp::multiply;
    if (in_.take("//")) {
      op = SizeOp::floor_divide;
    } else if (in_.take("%")) {
      op = SizeOp::remainder;
    } else if (!in_.take("*")) {
      return first;
    }
    first = combine(place, op, first, operand());
  }
}

Size SizeReader::operand() {
  if (in_.at_integer()) return in_.integer();
  const Place place = in_.here();
  if (++depth_ > deepest_syntax) in_.fail_at(place, too_deep);
  Size result;
  if (in_.take("-")) {
    result = combine(place, SizeOp::multiply, -1, operand());
  } else if (in_.take("(")) {
    result = size();
    in_.expect(")");
  } else {
    result = symbol_or_call();
  }
  --depth_;
  return result;
}

Size SizeReader::symbol_or_call() {
  const Place place = in_.here();
  if (in_.at("min") || in_.at("max")) {
    const SizeOp op = in_.word("a size") == "min" ? SizeOp::min : SizeOp::max;
    in_.expect("(");
    const Size a = size();
    in_.expect(",");
    const Size b = size();
    in_.expect(")");
    return combine(place, op, a, b);
  }
  const std::string_view name = in_.word("a size");
  if (const auto found = symbols_.find(name); found != symbols_.end()) return found->second.size;
  std::vector<std::string_view> names;
  for (const auto& entry : symbols_) names.push_back(entry.first);
  in_.fail_at(place, fmt::format("there is no symbol {}; {}", shown(name),
                                 names.empty() ? "declare it first, as in 'symbol n in [1, 64]'"
                                               : "did you mean " + shown(nearest(name, names)) + "?"));
}

Size SizeReader::combine(Place place, SizeOp op, const Size& a, const Size& b) const {
  return in_.blame(place, [&] {
    Size result = apply(op, a, b);
    // Nested products can multiply out to an exponential size. Printed text is multiplied out already.
    size_t budget = 1000 + (in_.here() - start_);
    if (op != SizeOp::add) limit_factors(result, 0, budget);
    return result;
  });
}

std::vector<Size> SizeReader::sizes() {
  std::vector<Size> result;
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
