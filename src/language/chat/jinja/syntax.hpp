#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "language/chat/jinja/arguments.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

// Where a variable lives. The template has a frame of variables, and so has each call of a macro or a
// recursive loop.
struct Slot {
  int frames_up = 0;
  int index = 0;
};

// A variable of a scope, and what it holds when the scope is entered.
struct Variable {
  enum class Start : uint8_t { undefined, outer, global };

  Text name;
  int index;
  Start start;
  Slot outer;
};

struct Node {
  // The comments list the children.
  enum class Kind : uint8_t {
    constant,
    name,
    list,         // Items.
    tuple,        // Items.
    dict,         // Keys and values in turn.
    attribute,    // Subject.
    item,         // Subject, key.
    slice,        // Subject, start, stop, step.
    negate,       // Operand.
    positive,     // Operand.
    logical_not,  // Operand.
    logical_and,  // Left, right.
    logical_or,   // Left, right.
    arithmetic,   // Left, right.
    concatenate,  // Operands.
    compare,      // Operands. Each but the first is within a `comparand`.
    comparand,    // Operand.
    conditional,  // Condition, value if true, value if false.
    call,         // Callee, arguments.
    filter,       // Subject, arguments.
    test,         // Subject, arguments.
    macro,        // A scope: block, then a target for each parameter. A target's child is its default.
    capture,      // A scope: block, a target for what that prints, and an expression.

    // Arguments that are not plain expressions.
    keyword,          // Value.
    spread,           // What follows `*`.
    spread_keywords,  // What follows `**`.

    // What can be assigned to.
    target,
    attribute_target,  // Namespace.
    tuple_target,      // Targets.

    // Statements.
    block,         // Statements.
    scope,         // A scope: a block or an expression, then targets for its parameters.
    print,         // Value.
    print_string,  // Value, which must be a string.
    branch,        // Conditions and blocks in turn, then perhaps a block for `else`.
    loop,    // Iterable, scope of the body (item, `loop`), scope of `else`, perhaps a scope of the condition
             // (item).
    assign,  // Target, value.
    with,    // Scope, then a value for each of its parameters.
    break_loop,
    continue_loop,
  };

  // The name of a variable, attribute, keyword, filter, test or macro.
  std::string_view name() const { return value.text().bytes(); }
  const Node& operator[](size_t child) const { return children[child]; }

  Kind kind;
  int line;
  int height = 1;
  Value value;  // A constant, or a name.
  std::vector<Node> children;
  Operator op{};
  Comparison comparison{};
  bool recursive = false;  // Of a loop.

  // What `resolve_names` adds.
  Slot slot;                         // Of a name or a target.
  const Builtin* builtin = nullptr;  // Of a filter or a test, if there is such a one.
  std::vector<Variable> variables;   // Of a scope.
  int frame_size = 0;                // Of the template, a macro or a recursive loop.
  // Of a macro that reads these names, the indices of their slots.
  int caller = -1;
  int varargs = -1;
  int kwargs = -1;
};

struct Program {
  Node root;  // A scope.
};

}  // namespace wootz::jinja
