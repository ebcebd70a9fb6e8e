#include "frontends/pt2/expression.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "frontends/pt2/number.hpp"

namespace wootz::pt2 {
namespace {

using ir::Number;

// Python's precedences.
enum Level : uint8_t {
  conditional,
  disjunction,
  conjunction,
  negation,
  comparison,
  sum,
  term,
  sign,
  exponent
};

struct Operator {
  std::string_view token;
  Level level;
};

// A token comes before any that is its prefix.
constexpr Operator operators[] = {
    {"or", disjunction}, {"and", conjunction}, {"==", comparison}, {"!=", comparison}, {"<=", comparison},
    {">=", comparison},  {"<", comparison},    {">", comparison},  {"+", sum},         {"-", sum},
    {"**", exponent},    {"*", term},          {"//", term},       {"/", term},        {"%", term},
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

class Parser {
 public:
  Parser(std::string_view text, const Names& names) : rest_(text), names_(names) {}

  Number whole() {
    Number result = expression(conditional);
    if (!rest_.empty()) unexpected();
    return result;
  }

 private:
  Number expression(int lowest) {
    require(++depth_ <= limits::formula_nesting, "the expression is nested too deeply");
    Number left = prefixed();
    bool compared = false;
    while (const Operator* op = accept_operator(lowest)) {
      require(!(compared && op->level == comparison), "chained comparisons are not supported");
      compared = op->level == comparison;
      left = apply_function(op->token, {left, expression(op->level == exponent ? sign : op->level + 1)});
    }
    if (lowest == conditional && accept("if")) {
      const Number test = expression(disjunction);
      expect("else");
      left = apply_function("torch.sym_ite", {test, left, expression(conditional)});
    }
    --depth_;
    return left;
  }

  Number prefixed() {
    if (accept("not")) return apply_function("not", {expression(negation)});
    if (accept("-")) return apply_function("_operator.neg", {expression(sign)});
    if (accept("(")) return closed(expression(conditional));
    if (accept("True") || accept("true")) return {1};
    if (accept("False") || accept("false")) return {0};
    if (accept("L")) return {input_extent()};
    if (accept("math.inf")) return Number::of(HUGE_VAL);
    if (at_quote()) return ir::parse_number(quoted());  // As in Float('0.5').

    const std::string_view start = rest_;
    std::string name = take([](char c) { return is_word(c) || c == '.'; });
    if (is_digit(name[0])) {
      if (name.ends_with('e')) name += accept("-") ? "-" + take(is_digit) : accept("+") ? take(is_digit) : "";
      return ir::parse_number(name);
    }
    if (!accept("(")) return {names_.symbol(name)};
    if (name == "Symbol") return closed({names_.symbol(quoted())});
    std::vector<Number> arguments{expression(conditional)};
    while (!at_keyword_argument() && accept(",")) arguments.push_back(expression(conditional));
    Number result = closed(apply_function(name, arguments));
    if (names_.call && !result.is_float)
      result.size = names_.call(start.substr(0, start.size() - rest_.size()), result.size);
    return result;
  }

  // Skips sympy's assumptions, such as `positive=True`, which the range constraints repeat.
  Number closed(Number value) {
    while (accept(",")) {
      take(is_word);
      expect("=");
      take(is_word);
    }
    expect(")");
    return value;
  }

  ir::Size input_extent() {
    InputPath path;
    while (!accept(".size()") && !accept(".shape")) {
      if (accept(".")) {
        path.push_back(take(is_word));
      } else {
        expect("[");
        path.push_back(at_quote() ? quoted() : take(is_word));
        expect("]");
      }
    }
    const ir::Shape shape = names_.shape(path);
    expect("[");
    const int64_t axis = ir::parse_number(take(is_digit)).integer().value();
    expect("]");
    require(axis < std::ssize(shape), "the input has no axis {}", axis);
    return shape[axis];
  }

  const Operator* accept_operator(int lowest) {
    for (const Operator& op : operators) {
      if (at(op.token)) return op.level >= lowest && accept(op.token) ? &op : nullptr;
    }
    return nullptr;
  }

  bool at(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    return !is_word(token.back()) || rest_.size() == token.size() || !is_word(rest_[token.size()]);
  }

  bool at_quote() { return at("'") || at("\""); }

  bool at_keyword_argument() {
    if (!at(",")) return false;
    const std::string_view next = rest_.substr(std::min(rest_.find_first_not_of(' ', 1), rest_.size()));
    const std::string_view after = next.substr(std::ranges::find_if_not(next, is_word) - next.begin());
    return after.starts_with('=') && !after.starts_with("==");
  }

  bool accept(std::string_view token) {
    if (!at(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected();
  }

  // At least one character.
  std::string take(bool (*belongs)(char)) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    std::string text(rest_.begin(), std::ranges::find_if_not(rest_, belongs));
    if (text.empty()) unexpected();
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string quoted() {
    const size_t end = at_quote() ? rest_.find(rest_[0], 1) : rest_.npos;
    if (end == rest_.npos) unexpected();
    std::string text(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return text;
  }

  [[noreturn]] void unexpected() const {
    if (rest_.empty()) fail("the expression ends too early");
    fail("the expression cannot be read at `{}`", escaped(rest_.substr(0, 20)));
  }

  std::string_view rest_;
  const Names& names_;
  int depth_ = 0;
};

}  // namespace

ir::Size parse_expression(std::string_view text, const Names& names) {
  return Parser(text, names).whole().integer();
}

}  // namespace wootz::pt2
