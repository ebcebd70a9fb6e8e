#pragma once

#include <string_view>
#include <vector>

#include "language/chat/jinja/lexer.hpp"
#include "language/chat/jinja/syntax.hpp"

namespace wootz::jinja {

// Reads tokens and expressions, for the parser of statements.
class ExpressionParser {
 protected:
  using Kind = Node::Kind;

  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  // Counts as one level of the parser's own recursion while it lives.
  class Nested {
   public:
    explicit Nested(ExpressionParser& parser);
    ~Nested() { --depth_; }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;

   private:
    int& depth_;
  };

  const Token& peek(size_t ahead = 0) const;
  const Token& advance();
  // Whether the token is this symbol or name.
  bool at(std::string_view text, size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const std::string& expect_name();
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  // A node on the line of the last token that was read.
  Node make(Kind kind, Value value = {}) const;
  Node make(Kind kind, Node first) const;
  Node make(Kind kind, Node first, Node second) const;
  static void add(Node& parent, Node child);

  // Where `if` starts something else, a conditional expression needs parentheses.
  Node expression(bool conditional = true);
  // One expression, or several with commas.
  Node expressions(bool conditional = true);
  // From the filter's name on.
  Node filter(Node subject);

 private:
  Node binary(int lowest_precedence);
  Node comparisons(Node first);
  Node unary(bool with_filters);
  Node primary();
  Node constant();
  Node collection(Kind kind, std::string_view closing);
  Node postfix(Node subject);
  Node subscript(Node subject);
  Node test(Node subject);
  Node call(Node callee);
  Value dotted_name();
  void add_arguments(Node& call);

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace wootz::jinja
