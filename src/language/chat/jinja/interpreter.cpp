#include "language/chat/jinja/interpreter.hpp"

#include "base/failure.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/filters.hpp"
#include "language/chat/jinja/globals.hpp"
#include "language/chat/jinja/lexer.hpp"
#include "language/chat/jinja/loop.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

using Kind = Node::Kind;

struct Frame : std::enable_shared_from_this<Frame> {
  Frame(const Node& owner, Frame* outer)
      : allocation(sizeof(Frame) + owner.frame_size * sizeof(Value)), outer(outer), slots(owner.frame_size) {
    spend(4 + owner.frame_size);
  }

  Value& operator[](Slot slot) {
    return slot.frames_up == 0 ? slots[slot.index] : (*outer)[{slot.frames_up - 1, slot.index}];
  }

  Allocation allocation;
  Frame* outer;  // Where its macro or loop is written.
  std::vector<Value> slots;
  bool is_kept = false;
};

class Interpreter {
 public:
  Interpreter(const Dict& variables, std::chrono::system_clock::time_point now)
      : variables_(variables), globals_(now) {}

  Text run(const Node& root) {
    const auto frame = std::make_shared<Frame>(root, nullptr);
    Text out;
    enter(root, *frame);
    execute(root[0], *frame, out);
    return out;
  }

  Value call_macro(const Node& macro, Frame& outer, const Arguments& arguments);
  int line() const { return line_; }

 private:
  // A `break` or `continue` on its way out to its loop.
  enum class Jump : uint8_t { none, break_loop, continue_loop };

  void enter(const Node& scope, Frame& frame);
  static void leave(const Node& scope, Frame& frame);
  void assign(const Node& target, const Value& value, Frame& frame);

  void execute(const Node& node, Frame& frame, Text& out);
  void execute_branch(const Node& node, Frame& frame, Text& out);
  void execute_with(const Node& node, Frame& frame, Text& out);
  void execute_loop(const Node& node, const Value& iterable, Frame& frame, Text& out, int depth);
  Value recurse(const Node& loop, const Value& iterable, Frame& outer, int depth);
  Value passing_items(const Node& condition, const Value& iterable, Frame& frame);

  Value evaluate(const Node& node, Frame& frame);
  Value evaluate_operator(const Node& node, Frame& frame);
  List evaluate_children(const Node& node, Frame& frame);
  Value evaluate_dict(const Node& node, Frame& frame);
  Value evaluate_comparisons(const Node& node, Frame& frame);
  Value evaluate_call(const Node& node, Frame& frame);
  Value evaluate_capture(const Node& node, Frame& frame);
  Value make_macro(const Node& node, Frame& frame);

  const Dict& variables_;
  Globals globals_;
  // Those that a macro was defined in. It may be called at any later time, and often lies in the frame
  // itself.
  std::vector<std::shared_ptr<Frame>> kept_frames_;
  Jump jump_ = Jump::none;
  int line_ = 1;
};

class Macro : public Object {
 public:
  Macro(Interpreter& interpreter, const Node& node, Frame& frame)
      : Object("macro"), interpreter_(interpreter), node_(node), frame_(frame) {}

  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override { return interpreter_.call_macro(node_, frame_, arguments); }

  std::optional<Value> attribute(std::string_view name) override {
    if (name == "name") return is_anonymous() ? Value() : node_.value;
    if (name == "caller") return Value::boolean(node_.caller >= 0);
    if (name == "catch_varargs") return Value::boolean(node_.varargs >= 0);
    if (name == "catch_kwargs") return Value::boolean(node_.kwargs >= 0);
    if (name != "arguments") return {};
    List names;
    for (size_t i = 1; i < node_.children.size(); ++i) names.push_back(node_[i].value);
    return Value::tuple(names);
  }

  Text repr() override {
    return untrusted("<Macro ") + (is_anonymous() ? untrusted("anonymous") : jinja::repr(node_.value)) +
           untrusted(">");
  }

 private:
  bool is_anonymous() const { return node_.name() == "caller"; }

  Interpreter& interpreter_;
  const Node& node_;
  Frame& frame_;
};

void Interpreter::enter(const Node& scope, Frame& frame) {
  spend(scope.variables.size());
  for (const Variable& variable : scope.variables) {
    const Value* value = variable.start == Variable::Start::outer ? &frame[variable.outer] : nullptr;
    if (variable.start == Variable::Start::global) {
      value = variables_.find(variable.name.bytes());
      if (!value) value = globals_.find(variable.name.bytes());
    }
    frame.slots[variable.index] = value ? *value : Value::undefined(variable.name);
  }
}

void Interpreter::leave(const Node& scope, Frame& frame) {
  spend(scope.variables.size());
  for (const Variable& variable : scope.variables)
    frame.slots[variable.index] = Value::undefined(variable.name);
}

void Interpreter::assign(const Node& target, const Value& value, Frame& frame) {
  spend();
  if (target.kind == Kind::target) {
    frame[target.slot] = value;
  } else if (target.kind == Kind::tuple_target) {
    const List items = unpack(value, target.children.size());
    for (size_t i = 0; i < items.size(); ++i) assign(target[i], items[i], frame);
  } else {
    auto* space = frame[target[0].slot].object_as<Namespace>();
    if (!space) fail("`{}` is not a namespace, so its attributes cannot be set", excerpt(target[0].name()));
    space->set(target.value, value);
  }
}

void Interpreter::execute(const Node& node, Frame& frame, Text& out) {
  const Recursion recursion;
  spend();
  switch (node.kind) {
    case Kind::block:
      for (size_t i = 0; i < node.children.size() && jump_ == Jump::none; ++i) execute(node[i], frame, out);
      return;
    case Kind::print: out += str(evaluate(node[0], frame)); return;
    case Kind::print_string: out += evaluate(node[0], frame).text(); return;
    case Kind::assign: {
      const Value value = evaluate(node[1], frame);
      if (jump_ == Jump::none) assign(node[0], value, frame);
      return;
    }
    case Kind::branch: return execute_branch(node, frame, out);
    case Kind::with: return execute_with(node, frame, out);
    case Kind::loop:
      if (!node.recursive) return execute_loop(node, evaluate(node[0], frame), frame, out, 0);
      out += recurse(node, evaluate(node[0], frame), frame, 0).text();
      return;
    case Kind::break_loop: jump_ = Jump::break_loop; return;
    case Kind::continue_loop: jump_ = Jump::continue_loop; return;
    default: unreachable();
  }
}

void Interpreter::execute_branch(const Node& node, Frame& frame, Text& out) {
  size_t i = 0;
  for (; i + 1 < node.children.size(); i += 2) {
    if (is_true(evaluate(node[i], frame))) return execute(node[i + 1], frame, out);
  }
  if (i < node.children.size()) execute(node[i], frame, out);
}

void Interpreter::execute_with(const Node& node, Frame& frame, Text& out) {
  const Node& scope = node[0];
  enter(scope, frame);
  for (size_t i = 1; i < node.children.size(); ++i) assign(scope[i], evaluate(node[i], frame), frame);
  execute(scope[0], frame, out);
  leave(scope, frame);
}

void Interpreter::execute_loop(const Node& node, const Value& iterable, Frame& frame, Text& out, int depth) {
  const Node& body = node[1];
  const Node& otherwise = node[2];
  Loop::Recurse again;
  if (node.recursive)
    again = [&](const Value& inner) { return recurse(node, inner, *frame.outer, depth + 1); };
  const bool has_condition = node.children.size() > 3;
  const auto loop = std::make_shared<Loop>(has_condition ? passing_items(node[3], iterable, frame) : iterable,
                                           depth, std::move(again));
  const std::unique_ptr<Loop, void (*)(Loop*)> finisher(loop.get(), [](Loop* x) { x->finish(); });

  // In Jinja, a pass that ends in `break` or `continue` does not keep `else` from running.
  bool completed_a_pass = false;
  while (const std::optional<Value> item = loop->advance()) {
    enter(body, frame);
    assign(body[1], *item, frame);
    assign(body[2], Value(loop), frame);
    execute(body[0], frame, out);
    const Jump jump = std::exchange(jump_, Jump::none);
    if (jump == Jump::break_loop) break;
    completed_a_pass |= jump == Jump::none;
  }
  leave(body, frame);
  if (completed_a_pass) return;
  enter(otherwise, frame);
  execute(otherwise[0], frame, out);
  leave(otherwise, frame);
}

Value Interpreter::recurse(const Node& loop, const Value& iterable, Frame& outer, int depth) {
  const Recursion recursion;
  const auto frame = std::make_shared<Frame>(loop, &outer);
  Text out;
  execute_loop(loop, iterable, *frame, out, depth);
  return out;
}

Value Interpreter::passing_items(const Node& condition, const Value& iterable, Frame& frame) {
  enter(condition, frame);
  return make_generator(iterable.nesting(),
                        [this, &condition, &frame, next = iterate(iterable)]() -> std::optional<Value> {
                          while (const std::optional<Value> item = next()) {
                            assign(condition[1], *item, frame);
                            if (is_true(evaluate(condition[0], frame))) return evaluate(condition[1], frame);
                          }
                          return {};
                        });
}

Value Interpreter::evaluate(const Node& node, Frame& frame) {
  const Recursion recursion;
  spend();
  line_ = node.line;
  switch (node.kind) {
    case Kind::constant: return node.value;
    case Kind::name:
    case Kind::target: return frame[node.slot];
    case Kind::list: return evaluate_children(node, frame);
    case Kind::tuple:
    case Kind::tuple_target: return Value::tuple(evaluate_children(node, frame));
    case Kind::dict: return evaluate_dict(node, frame);
    case Kind::compare: return evaluate_comparisons(node, frame);
    case Kind::call:
    case Kind::filter:
    case Kind::test: return evaluate_call(node, frame);
    case Kind::macro: return make_macro(node, frame);
    case Kind::capture: return evaluate_capture(node, frame);
    default: return evaluate_operator(node, frame);
  }
}

Value Interpreter::evaluate_operator(const Node& node, Frame& frame) {
  Value first = evaluate(node[0], frame);
  switch (node.kind) {
    case Kind::attribute: return get_attribute(first, node.value.text());
    case Kind::item: return get_item(first, evaluate(node[1], frame));
    case Kind::slice: {
      const Value bounds[] = {evaluate(node[1], frame), evaluate(node[2], frame), evaluate(node[3], frame)};
      return get_slice(first, bounds[0], bounds[1], bounds[2]);
    }
    case Kind::negate: return negate(first);
    case Kind::positive: return positive(first);
    case Kind::logical_not: return Value::boolean(!is_true(first));
    case Kind::logical_and: return is_true(first) ? evaluate(node[1], frame) : first;
    case Kind::logical_or: return is_true(first) ? first : evaluate(node[1], frame);
    case Kind::conditional: return evaluate(node[is_true(first) ? 1 : 2], frame);
    case Kind::arithmetic: return apply(node.op, first, evaluate(node[1], frame));
    case Kind::concatenate: {
      Text text = str(first);
      for (size_t i = 1; i < node.children.size(); ++i) text += str(evaluate(node[i], frame));
      return text;
    }
    default: unreachable();
  }
}

List Interpreter::evaluate_children(const Node& node, Frame& frame) {
  List items;
  for (const Node& child : node.children) items.push_back(evaluate(child, frame));
  return items;
}

Value Interpreter::evaluate_dict(const Node& node, Frame& frame) {
  const List keys_and_values = evaluate_children(node, frame);
  Dict dict;
  for (size_t i = 0; i < keys_and_values.size(); i += 2) dict.set(keys_and_values[i], keys_and_values[i + 1]);
  return dict;
}

Value Interpreter::evaluate_comparisons(const Node& node, Frame& frame) {
  Value left = evaluate(node[0], frame);
  for (size_t i = 1; i < node.children.size(); ++i) {
    Value right = evaluate(node[i][0], frame);
    if (!compare(node[i].comparison, left, right)) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

void add_keyword(Arguments& arguments, const Value& name, const Value& value) {
  const std::string_view text = name.text().bytes();
  if (arguments.keywords.find(text)) fail("the keyword `{}` is given twice", excerpt(text));
  arguments.keywords.set(name, value);
}

Value Interpreter::evaluate_call(const Node& node, Frame& frame) {
  const Recursion recursion;  // The arguments take as much stack as another level.
  const Value subject = evaluate(node[0], frame);
  Arguments arguments;
  for (size_t i = 1; i < node.children.size(); ++i) {
    const Node& argument = node[i];
    if (argument.kind == Kind::keyword) {
      add_keyword(arguments, argument.value, evaluate(argument[0], frame));
    } else if (argument.kind == Kind::spread) {
      for (const Value& item : to_list(evaluate(argument[0], frame))) arguments.positional.push_back(item);
    } else if (argument.kind == Kind::spread_keywords) {
      const Value keywords = evaluate(argument[0], frame);
      for (const auto& [name, value] : keywords.dict()) add_keyword(arguments, name, value);
    } else {
      arguments.positional.push_back(evaluate(argument, frame));
    }
  }
  line_ = node.line;
  if (node.builtin) return (*node.builtin)(subject, arguments);
  if (node.kind == Kind::filter) return filter_named(node.name())(subject, arguments);
  if (node.kind == Kind::test) return test_named(node.name())(subject, arguments);
  Value result = call(subject, arguments);
  line_ = node.line;
  return result;
}

Value Interpreter::evaluate_capture(const Node& node, Frame& frame) {
  Text printed;
  enter(node, frame);
  execute(node[0], frame, printed);
  assign(node[1], printed, frame);
  Value result = jump_ == Jump::none ? evaluate(node[2], frame) : Text();
  leave(node, frame);
  return result;
}

Value Interpreter::make_macro(const Node& node, Frame& frame) {
  for (Frame* kept = &frame; kept && !kept->is_kept; kept = kept->outer) {
    kept->is_kept = true;
    kept_frames_.push_back(kept->shared_from_this());
  }
  spend(2);
  return Value(std::make_shared<Macro>(*this, node, frame));
}

Value Interpreter::call_macro(const Node& macro, Frame& outer, const Arguments& arguments) {
  const Recursion recursion;
  const auto frame = std::make_shared<Frame>(macro, &outer);
  enter(macro, *frame);

  const List& positional = arguments.positional;
  const size_t count = macro.children.size() - 1;
  const size_t given = std::min(count, positional.size());
  if (macro.varargs >= 0) {
    frame->slots[macro.varargs] = Value::tuple(positional.part(given, positional.size()));
  } else if (positional.size() > count) {
    fail("the macro `{}` takes at most {} arguments, but got {}", excerpt(macro.name()), count,
         positional.size());
  }
  for (size_t i = 0; i < given; ++i) assign(macro[i + 1], positional[i], *frame);

  Dict others;
  for (const auto& [name, value] : arguments.keywords) {
    size_t i = given;
    while (i < count && !equal(macro[i + 1].value, name)) ++i;
    if (i < count) {
      assign(macro[i + 1], value, *frame);
    } else if (macro.caller >= 0 && name.text().bytes() == "caller") {
      if (!value.is_none()) frame->slots[macro.caller] = value;
    } else if (macro.kwargs >= 0) {
      others.set(name, value);
    } else {
      fail("the macro `{}` has no use for the keyword `{}`", excerpt(macro.name()),
           excerpt(name.text().bytes()));
    }
  }
  if (macro.kwargs >= 0) frame->slots[macro.kwargs] = std::move(others);

  for (size_t i = given; i < count; ++i) {
    const Node& parameter = macro[i + 1];
    if (parameter.children.empty() || arguments.keywords.find(parameter.name())) continue;
    assign(parameter, evaluate(parameter[0], *frame), *frame);
  }
  Text out;
  execute(macro[0], *frame, out);
  return out;
}

}  // namespace

Text interpret(const Node& root, const Dict& variables, std::chrono::system_clock::time_point now) {
  Interpreter interpreter(variables, now);
  try {
    return interpreter.run(root);
  } catch (const Failure&) {
    throw;  // Not the template's doing.
  } catch (const Error& error) {
    fail_at(interpreter.line(), error.what());
  }
}

}  // namespace wootz::jinja
