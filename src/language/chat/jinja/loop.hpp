#pragma once

#include <functional>
#include <optional>

#include "language/chat/jinja/object.hpp"

namespace wootz::jinja {

// The variable `loop`. It reads ahead only when asked to, since the body may change what a loop's condition
// sees.
class Loop : public Object {
 public:
  using Recurse = std::function<Value(const Value& iterable)>;

  // `recurse` is null unless the loop is recursive.
  Loop(const Value& iterable, int depth, Recurse recurse);

  // Moves on to the next item.
  std::optional<Value> advance();
  // Releases all that it holds. A template may keep the variable, but it borrows from the running loop.
  void finish() { state_.reset(); }

  std::optional<Value> attribute(std::string_view name) override;
  std::optional<size_t> length() override;
  Iterator iterate() override;
  bool is_callable() const override { return true; }
  Value call(Arguments& arguments) override;
  Text repr() override;

 private:
  struct State {
    Value iterable;
    Iterator next;
    Recurse recurse;
    std::optional<size_t> length;
    std::optional<Value> previous;
    std::optional<Value> current;
    std::optional<Value> ahead;
    std::optional<Value> last_changed;
  };

  State& state();
  const std::optional<Value>& peek();
  Value method(std::string_view name, Value (Loop::*body)(const Arguments&));
  Value cycle(const Arguments& arguments);
  Value changed(const Arguments& arguments);

  std::optional<State> state_;
  int64_t index_ = -1;
  int depth_;
};

}  // namespace wootz::jinja
