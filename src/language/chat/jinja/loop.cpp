#include "language/chat/jinja/loop.hpp"

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/comparison.hpp"

namespace wootz::jinja {

Loop::Loop(const Value& iterable, int depth, Recurse recurse)
    : Object("loop"), state_(State{iterable, jinja::iterate(iterable), std::move(recurse)}), depth_(depth) {
  require(!iterable.object_as<Loop>(), "iterating over `loop` is not supported");
}

Loop::State& Loop::state() {
  require(state_.has_value(), "using `loop` after its loop has ended is not supported");
  return *state_;
}

const std::optional<Value>& Loop::peek() {
  if (!state().ahead) state_->ahead = state_->next();
  return state_->ahead;
}

std::optional<Value> Loop::advance() {
  if (!peek()) return {};
  ++index_;
  state_->previous = std::exchange(state_->current, std::exchange(state_->ahead, {}));
  return state_->current;
}

std::optional<size_t> Loop::length() {
  if (!state().length) state_->length = find_length(state_->iterable);
  if (!state_->length) {
    const List rest = to_list(state_->iterable);
    state_->next = jinja::iterate(rest);
    state_->length = index_ + 1 + state_->ahead.has_value() + rest.size();
  }
  return state_->length;
}

std::optional<Value> Loop::attribute(std::string_view name) {
  // Counting is the template's own doing, as in `<|image_{{ loop.index }}|>`.
  if (name == "index") return Value::integer(index_ + 1, Origin::trusted);
  if (name == "index0") return Value::integer(index_, Origin::trusted);
  if (name == "depth") return Value::integer(depth_ + 1, Origin::trusted);
  if (name == "depth0") return Value::integer(depth_, Origin::trusted);
  if (name == "first") return Value::boolean(index_ == 0);
  if (name == "last") return Value::boolean(!peek());
  if (name == "length") return Value::integer(static_cast<int64_t>(*length()));
  if (name == "revindex") return Value::integer(static_cast<int64_t>(*length()) - index_);
  if (name == "revindex0") return Value::integer(static_cast<int64_t>(*length()) - index_ - 1);
  if (name == "previtem")
    return state().previous ? state_->previous : Value::undefined_because("there is no previous item");
  if (name == "nextitem") return peek() ? peek() : Value::undefined_because("there is no next item");
  if (name == "cycle") return method("cycle", &Loop::cycle);
  if (name == "changed") return method("changed", &Loop::changed);
  return {};
}

Value Loop::method(std::string_view name, Value (Loop::*body)(const Arguments&)) {
  return make_function(name, nesting(), [this, body, alive = shared_from_this()](Arguments& arguments) {
    arguments.expect_no_keywords();
    return (this->*body)(arguments);
  });
}

Value Loop::cycle(const Arguments& arguments) {
  require(!arguments.positional.empty(), "`cycle` needs at least one item");
  return arguments.positional[index_ % arguments.positional.size()];
}

Value Loop::changed(const Arguments& arguments) {
  const bool same = state().last_changed && equal(*state_->last_changed, arguments.positional);
  if (!same) state_->last_changed = arguments.positional;
  return Value::boolean(!same);
}

Iterator Loop::iterate() {
  return []() -> std::optional<Value> { fail("iterating over `loop` is not supported"); };
}

Value Loop::call(Arguments& arguments) {
  require(state().recurse != nullptr, "`loop` can be called only in a loop that is marked `recursive`");
  arguments.callee = "loop";
  const auto [iterable] = arguments.bind({"iterable"});
  return state_->recurse(*iterable);
}

Text Loop::repr() { return untrusted(fmt::format("<LoopContext {}/{}>", index_ + 1, *length())); }

}  // namespace wootz::jinja
