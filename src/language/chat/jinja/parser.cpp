#include "language/chat/jinja/parser.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/expression_parser.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

class Parser : ExpressionParser {
 public:
  explicit Parser(std::string_view source) : ExpressionParser(tokenize(source)) {}

  Node run() { return make(Kind::scope, statements({})); }

 private:
  using Names = std::initializer_list<std::string_view>;

  // Up to the name in a tag that is one of `ends`, or without any, to the end of the template.
  Node statements(Names ends) {
    const Nested nested(*this);
    Node block = make(Kind::block);
    while (peek().kind != Token::Kind::end) {
      if (peek().kind == Token::Kind::text) {
        add(block, make(Kind::print, make(Kind::constant, trusted(advance().text))));
      } else if (accept("{{")) {
        add(block, make(Kind::print, expressions()));
        expect("}}");
      } else {
        expect("{%");
        if (std::any_of(ends.begin(), ends.end(), [&](std::string_view end) { return at(end); }))
          return block;
        add(block, statement(ends));
        expect("%}");
      }
    }
    if (ends.size() > 0) fail_expecting(fmt::format("`{}`", *ends.begin()));
    return block;
  }

  // From the end of a statement's first tag.
  Node body(Names ends) {
    accept(":");
    expect("%}");
    return statements(ends);
  }

  Node whole_body(std::string_view end) {
    Node block = body({end});
    advance();
    return block;
  }

  Node statement(Names ends) {
    if (accept("if")) return branch();
    if (accept("for")) return loop();
    if (accept("set")) return assignment();
    if (accept("with")) return with();
    if (accept("macro")) return macro_definition();
    if (accept("call")) return call_block();
    if (accept("filter")) return make(Kind::print_string, capture(true, "endfilter"));
    if (accept("generation")) return make(Kind::print_string, make(Kind::call, macro({}, "endgeneration")));
    if (accept("break")) return make(Kind::break_loop);
    if (accept("continue")) return make(Kind::continue_loop);
    if (accept("print")) return print();

    const int line = peek().line;
    const std::string name = excerpt(expect_name());
    if (name == "include" || name == "import" || name == "from" || name == "extends") {
      fail_at(line, fmt::format("`{}` is refused, since a chat template cannot read files", name));
    }
    if (name == "block" || name == "autoescape") fail_at(line, fmt::format("`{}` is not supported", name));
    const std::string open = ends.size() > 0 ? fmt::format(" before `{}`", *ends.begin()) : "";
    fail_at(line, fmt::format("unexpected tag `{}`{}", name, open));
  }

  Node print() {
    Node block = make(Kind::block);
    while (!at("%}")) {
      if (!block.children.empty()) expect(",");
      add(block, make(Kind::print, expression()));
    }
    return block;
  }

  Node branch() {
    Node node = make(Kind::branch);
    do {
      add(node, expressions(false));
      add(node, body({"endif", "elif", "else"}));
    } while (accept("elif"));
    if (accept("else")) add(node, body({"endif"}));
    advance();
    return node;
  }

  Node loop() {
    ++loops_;
    const Node item = targets(false);
    expect("in");
    Node node = make(Kind::loop, expressions(false));
    std::optional<Node> condition;
    if (accept("if")) condition = make(Kind::scope, expression(), item);
    node.recursive = accept("recursive");

    Node scope = make(Kind::scope, body({"endfor", "else"}), item);
    add(scope, make(Kind::target, trusted("loop")));
    add(node, std::move(scope));
    add(node, make(Kind::scope, accept("else") ? body({"endfor"}) : make(Kind::block)));
    advance();
    if (condition) add(node, std::move(*condition));
    --loops_;
    return node;
  }

  Node name_target() {
    for (const std::string_view constant : {"true", "True", "false", "False", "none", "None"}) {
      if (at(constant)) fail_expecting("a variable");
    }
    return make(Kind::target, trusted(expect_name()));
  }

  Node target(bool with_namespaces) {
    const Nested nested(*this);
    if (accept("(")) {
      Node node = at(")") ? make(Kind::tuple_target) : targets(false);
      expect(")");
      return node;
    }
    Node node = name_target();
    if (with_namespaces && accept(".")) {
      node.kind = Kind::name;
      node = make(Kind::attribute_target, std::move(node));
      node.value = trusted(expect_name());
    } else if (loops_ > 0 && node.name() == "loop") {
      fail_at(node.line, "`loop` cannot be assigned within a loop");
    }
    return node;
  }

  Node targets(bool with_namespaces) {
    Node first = target(with_namespaces);
    if (!at(",")) return first;
    Node tuple = make(Kind::tuple_target, std::move(first));
    while (accept(",") && !at(")") && !at("%}")) add(tuple, target(with_namespaces));
    return tuple;
  }

  Node assignment() {
    Node node = make(Kind::assign, targets(true));
    add(node, accept("=") ? expressions() : capture(accept("|"), "endset"));
    return node;
  }

  // The filters of a tag, applied to what its body prints.
  Node capture(bool has_filter, std::string_view end) {
    const Text name = trusted("<block>");
    Node value = make(Kind::name, name);
    for (; has_filter; has_filter = accept("|")) value = filter(std::move(value));
    Node node = make(Kind::capture, whole_body(end), make(Kind::target, name));
    add(node, std::move(value));
    return node;
  }

  Node with() {
    std::vector<std::pair<Node, Node>> assignments;
    while (!at("%}")) {
      if (!assignments.empty()) expect(",");
      Node parameter = targets(false);
      expect("=");
      assignments.emplace_back(std::move(parameter), expression());
    }
    Node scope = make(Kind::scope, whole_body("endwith"));
    for (auto& [parameter, value] : assignments) add(scope, std::move(parameter));
    Node node = make(Kind::with, std::move(scope));
    for (auto& [parameter, value] : assignments) add(node, std::move(value));
    return node;
  }

  std::vector<Node> parameters() {
    std::vector<Node> list;
    expect("(");
    while (!accept(")")) {
      if (!list.empty()) expect(",");
      const bool needs_default = !list.empty() && !list.back().children.empty();
      list.push_back(name_target());
      if (needs_default && !at("=")) fail_expecting("a default value");
      if (accept("=")) add(list.back(), expression());
    }
    return list;
  }

  // It is named `caller`, unless a definition renames it.
  Node macro(std::vector<Node> parameters, std::string_view end) {
    Node node = make(Kind::macro, trusted("caller"));
    add(node, whole_body(end));
    for (Node& parameter : parameters) add(node, std::move(parameter));
    return node;
  }

  Node macro_definition() {
    Node node = make(Kind::assign, name_target());
    add(node, macro(parameters(), "endmacro"));
    node.children[1].value = node[0].value;
    return node;
  }

  // A call that gets the body as the keyword `caller`.
  Node call_block() {
    std::vector<Node> caller_parameters = at("(") ? parameters() : std::vector<Node>();
    Node call = expression();
    if (call.kind != Kind::call) fail_at(call.line, "`call` must be followed by a call");
    add(call, make(Kind::keyword, macro(std::move(caller_parameters), "endcall")));
    call.children.back().value = trusted("caller");
    return make(Kind::print_string, std::move(call));
  }

  int loops_ = 0;
};

}  // namespace

Node parse(std::string_view source) { return Parser(source).run(); }

}  // namespace wootz::jinja
