#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

// What a parameter of a built-in function was given, if anything. It borrows from the Arguments.
class Argument {
 public:
  Argument() = default;
  explicit Argument(const Value* value) : value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_; }

  // Given, and not as None.
  bool is_set() const { return value_ && !value_->is_none(); }
  bool is_true() const;
  Value value_or(const Value& otherwise) const { return value_ ? *value_ : otherwise; }
  int64_t integer_or(int64_t otherwise) const { return value_ ? value_->as_integer() : otherwise; }
  std::optional<Text> text_if_set() const;

 private:
  const Value* value_ = nullptr;
};

struct Arguments {
  // Matches them to parameters, or throws an Error. A name that ends in `?` is optional.
  template <size_t N>
  std::array<Argument, N> bind(const std::string_view (&names)[N]) const {
    std::array<Argument, N> bound;
    bind(names, bound);
    return bound;
  }

  // The same, for the many functions of Python's that take no keywords.
  template <size_t N>
  std::array<Argument, N> bind_positional(const std::string_view (&names)[N]) const {
    expect_no_keywords();
    return bind(names);
  }

  void expect_none() const { bind({}, {}); }
  void expect_no_keywords() const;
  // Of the deepest.
  int nesting() const;

  std::string_view callee;  // For errors.
  List positional;
  Dict keywords;

 private:
  void bind(std::span<const std::string_view> names, std::span<Argument> bound) const;
};

// A filter, a test or a method.
struct Builtin {
  using Function = Value (*)(const Value& subject, const Arguments& arguments);

  Value operator()(const Value& subject, Arguments& arguments) const;

  std::string_view name;
  Function function;  // Null for one that Jinja has and we do not.
};

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);

}  // namespace wootz::jinja
