#include "language/chat/jinja/expression_parser.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/limits.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

constexpr int not_precedence = 3;
constexpr int comparison_precedence = 4;

struct Infix {
  std::string_view symbol;
  int precedence;
  Node::Kind kind;
  Operator op{};
};

// All group to the left, even `**`.
constexpr Infix infixes[] = {
    {"or", 1, Node::Kind::logical_or},
    {"and", 2, Node::Kind::logical_and},
    {"+", 5, Node::Kind::arithmetic, Operator::add},
    {"-", 5, Node::Kind::arithmetic, Operator::subtract},
    {"~", 6, Node::Kind::concatenate},
    {"*", 7, Node::Kind::arithmetic, Operator::multiply},
    {"/", 7, Node::Kind::arithmetic, Operator::divide},
    {"//", 7, Node::Kind::arithmetic, Operator::floor_divide},
    {"%", 7, Node::Kind::arithmetic, Operator::modulo},
    {"**", 8, Node::Kind::arithmetic, Operator::power},
};

constexpr std::pair<std::string_view, Comparison> comparison_symbols[] = {
    {"==", Comparison::equal},      {"!=", Comparison::not_equal}, {"<", Comparison::less},
    {"<=", Comparison::less_equal}, {">", Comparison::greater},    {">=", Comparison::greater_equal},
    {"in", Comparison::in},         {"not", Comparison::not_in},
};

void check_nesting(int depth, int line) {
  if (depth <= limits::template_nesting) return;
  fail_at(line,
          fmt::format("the template nests deeper than the limit of {} levels", limits::template_nesting));
}

}  // namespace

ExpressionParser::Nested::Nested(ExpressionParser& parser) : depth_(parser.depth_) {
  check_nesting(++depth_, parser.peek().line);
}

const Token& ExpressionParser::peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::advance() { return tokens_[next_ + 1 < tokens_.size() ? next_++ : next_]; }

bool ExpressionParser::at(std::string_view text, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::symbol || token.kind == Token::Kind::name) && token.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

const std::string& ExpressionParser::expect_name() {
  if (peek().kind != Token::Kind::name) fail_expecting("a name");
  return advance().text;
}

void ExpressionParser::fail_expecting(std::string_view wanted) const {
  const Token& token = peek();
  const std::string found =
      token.kind == Token::Kind::end ? "the end" : fmt::format("`{}`", excerpt(token.text));
  fail_at(token.line, fmt::format("expected {}, but found {}", wanted, found));
}

Node ExpressionParser::make(Kind kind, Value value) const {
  return {.kind = kind, .line = tokens_[next_ > 0 ? next_ - 1 : 0].line, .value = std::move(value)};
}

Node ExpressionParser::make(Kind kind, Node first) const {
  Node node = make(kind);
  add(node, std::move(first));
  return node;
}

Node ExpressionParser::make(Kind kind, Node first, Node second) const {
  Node node = make(kind, std::move(first));
  add(node, std::move(second));
  return node;
}

void ExpressionParser::add(Node& parent, Node child) {
  // A chain such as `a + b + c` grows tall without any recursion here.
  parent.height = std::max(parent.height, child.height + 1);
  check_nesting(parent.height, child.line);
  parent.children.push_back(std::move(child));
}

Node ExpressionParser::expression(bool conditional) {
  const Nested nested(*this);
  Node node = binary(0);
  while (conditional && accept("if")) {
    Node condition = binary(0);
    node = make(Kind::conditional, std::move(condition), std::move(node));
    add(node, accept("else") ? expression()
                             : make(Kind::constant,
                                    Value::undefined_because("an inline `if` is false, and has no `else`")));
  }
  return node;
}

Node ExpressionParser::expressions(bool conditional) {
  Node first = expression(conditional);
  if (!at(",")) return first;
  Node tuple = make(Kind::tuple, std::move(first));
  while (accept(",") && !at("}}") && !at("%}") && !at(")")) add(tuple, expression(conditional));
  return tuple;
}

Node ExpressionParser::binary(int lowest_precedence) {
  const Nested nested(*this);
  Node left = lowest_precedence <= not_precedence && accept("not")
                  ? make(Kind::logical_not, binary(not_precedence))
                  : unary(true);
  while (true) {
    const Infix* infix =
        std::find_if(std::begin(infixes), std::end(infixes), [&](const Infix& x) { return at(x.symbol); });
    if (infix == std::end(infixes)) {
      const size_t before = next_;
      if (lowest_precedence <= comparison_precedence) left = comparisons(std::move(left));
      if (next_ == before) return left;
      continue;
    }
    if (infix->precedence < lowest_precedence) return left;
    advance();
    if (infix->kind != Kind::concatenate || left.kind != Kind::concatenate)
      left = make(infix->kind, std::move(left));
    left.op = infix->op;
    add(left, binary(infix->precedence + 1));
  }
}

// Returns `first` itself if no comparison follows.
Node ExpressionParser::comparisons(Node first) {
  const auto find_symbol = [&]() -> std::optional<Comparison> {
    for (const auto& [symbol, comparison] : comparison_symbols) {
      if (at(symbol) && (symbol != "not" || at("in", 1))) return comparison;
    }
    return {};
  };
  if (!find_symbol()) return first;
  Node chain = make(Kind::compare, std::move(first));
  while (const std::optional<Comparison> comparison = find_symbol()) {
    accept("not");
    advance();
    add(chain, make(Kind::comparand, binary(comparison_precedence + 1)));
    chain.children.back().comparison = *comparison;
  }
  return chain;
}

Node ExpressionParser::unary(bool with_filters) {
  const Nested nested(*this);
  Node node = postfix(accept("-")   ? make(Kind::negate, unary(false))
                      : accept("+") ? make(Kind::positive, unary(false))
                                    : primary());
  while (with_filters) {
    if (accept("|")) {
      node = filter(std::move(node));
    } else if (accept("is")) {
      node = test(std::move(node));
    } else if (at("(")) {
      node = call(std::move(node));
    } else {
      break;
    }
  }
  return node;
}

Node ExpressionParser::primary() {
  if (accept("[")) return collection(Kind::list, "]");
  if (accept("{")) return collection(Kind::dict, "}");
  if (accept("(")) {
    Node node = at(")") ? make(Kind::tuple) : expressions();
    expect(")");
    return node;
  }
  if (accept("true") || accept("True")) return make(Kind::constant, Value::boolean(true));
  if (accept("false") || accept("False")) return make(Kind::constant, Value::boolean(false));
  if (accept("none") || accept("None")) return make(Kind::constant);
  return peek().kind == Token::Kind::name ? make(Kind::name, trusted(advance().text)) : constant();
}

Node ExpressionParser::constant() {
  if (peek().kind == Token::Kind::string) {
    Text text;
    while (peek().kind == Token::Kind::string) text.append(advance().text, Origin::trusted);
    return make(Kind::constant, text);
  }
  if (peek().kind != Token::Kind::integer && peek().kind != Token::Kind::floating)
    fail_expecting("an expression");
  const Token& token = advance();
  try {
    return make(Kind::constant, token.kind == Token::Kind::integer
                                    ? Value::integer(parse_integer(token.text, 0).value(), Origin::trusted)
                                    : Value::floating(parse_float(token.text).value()));
  } catch (const Error& error) {
    fail_at(token.line, error.what());
  }
}

Node ExpressionParser::collection(Kind kind, std::string_view closing) {
  Node node = make(kind);
  while (!at(closing)) {
    add(node, expression());
    if (kind == Kind::dict) {
      expect(":");
      add(node, expression());
    }
    if (!accept(",")) break;
  }
  expect(closing);
  return node;
}

Node ExpressionParser::postfix(Node subject) {
  while (true) {
    if (at("(")) {
      subject = call(std::move(subject));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
      expect("]");
    } else if (!accept(".")) {
      return subject;
    } else if (peek().kind == Token::Kind::integer) {
      subject = make(Kind::item, std::move(subject), constant());
    } else {
      subject = make(Kind::attribute, std::move(subject));
      subject.value = trusted(expect_name());
    }
  }
}

Node ExpressionParser::subscript(Node subject) {
  const auto bound = [&] { return at(":") || at("]") ? make(Kind::constant) : expression(); };
  Node key = at("]") ? make(Kind::tuple) : bound();
  if (accept(":")) {
    Node slice = make(Kind::slice, std::move(subject), std::move(key));
    add(slice, bound());
    add(slice, accept(":") ? bound() : make(Kind::constant));
    return slice;
  }
  if (at(",")) key = make(Kind::tuple, std::move(key));
  while (accept(",")) add(key, expression());
  return make(Kind::item, std::move(subject), std::move(key));
}

Value ExpressionParser::dotted_name() {
  std::string name = expect_name();
  while (accept(".")) name += "." + expect_name();
  return trusted(name);
}

Node ExpressionParser::filter(Node subject) {
  Node node = make(Kind::filter, std::move(subject));
  node.value = dotted_name();
  if (at("(")) add_arguments(node);
  return node;
}

Node ExpressionParser::test(Node subject) {
  const bool negated = accept("not");
  Node node = make(Kind::test, std::move(subject));
  node.value = dotted_name();
  if (at("(")) {
    add_arguments(node);
  } else if (peek().kind == Token::Kind::symbol ? at("[") || at("{")
                                                : !at("else") && !at("or") && !at("and")) {
    // One argument needs no parentheses.
    if (at("is")) fail_at(peek().line, "tests cannot be chained with `is`");
    add(node, postfix(primary()));
  }
  if (negated) return make(Kind::logical_not, std::move(node));
  return node;
}

Node ExpressionParser::call(Node callee) {
  Node node = make(Kind::call, std::move(callee));
  add_arguments(node);
  return node;
}

void ExpressionParser::add_arguments(Node& call) {
  expect("(");
  bool has_keyword = false;
  bool has_spread = false;
  while (!at(")")) {
    if (call.children.back().kind == Kind::spread_keywords) fail_expecting("`)`");
    if (accept("**")) {
      add(call, make(Kind::spread_keywords, expression()));
    } else if (!has_spread && accept("*")) {
      add(call, make(Kind::spread, expression()));
      has_spread = true;
    } else if (peek().kind == Token::Kind::name && at("=", 1)) {
      const Text name = trusted(advance().text);
      advance();
      add(call, make(Kind::keyword, expression()));
      call.children.back().value = name;
      has_keyword = true;
    } else {
      if (has_keyword || has_spread) fail_expecting("a keyword argument");
      add(call, expression());
    }
    if (!accept(",")) break;
  }
  expect(")");
}

}  // namespace wootz::jinja
