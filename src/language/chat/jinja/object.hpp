#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "language/chat/jinja/arguments.hpp"
#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

// Gives the next item, and nothing after the last.
using Iterator = std::function<std::optional<Value>()>;

// A value that is not plain data. By default it can do nothing.
class Object : public std::enable_shared_from_this<Object> {
 public:
  // `nesting` is that of the deepest value that it holds. Whoever changes what an object holds must also
  // release that before the rendering ends, since it may form a cycle or a chain of any length.
  explicit Object(std::string_view type_name, int nesting = 0)
      : type_name_(type_name), nesting_(nesting + 1) {}
  virtual ~Object() = default;

  std::string_view type_name() const { return type_name_; }
  int nesting() const { return nesting_; }

  virtual std::optional<Value> attribute(std::string_view /*name*/) { return {}; }
  virtual std::optional<size_t> length() { return {}; }
  // Null if it is not iterable.
  virtual Iterator iterate() { return nullptr; }
  virtual bool is_callable() const { return false; }
  virtual Value call(Arguments& arguments);
  // Most of Python's objects print their address, so the default is an error.
  virtual Text repr();
  virtual bool equals(Object& other) { return this == &other; }

 private:
  Allocation allocation_{256};
  std::string_view type_name_;
  int nesting_;
};

// A function that is written in C++. `nesting` is that of the deepest value that `body` holds.
Value make_function(std::string_view name, int nesting, std::function<Value(Arguments&)> body);

// What `map`, `select` and their like give. As in Python it is lazy, is read only once, has no length, and
// is true even if it is empty.
Value make_generator(int nesting, Iterator next);

class Range : public Object {
 public:
  Range(int64_t start, int64_t stop, int64_t step, Origin origin);

  Value at(size_t index) const;
  // From indices that are already within it, as `slice.indices` gives them.
  Value slice(int64_t start, int64_t stop, int64_t step) const;

  std::optional<Value> attribute(std::string_view name) override;
  std::optional<size_t> length() override { return length_; }
  Iterator iterate() override;
  Text repr() override;
  bool equals(Object& other) override;

 private:
  int64_t start_;
  int64_t stop_;
  int64_t step_;
  size_t length_;
  Origin origin_;
};

// The keys, values or items of a dict.
class DictView : public Object {
 public:
  enum class Part { keys, values, items };
  DictView(const Value& dict, Part part);

  // The dict, if these are its keys.
  const Dict* keys_of() const { return part_ == Part::keys ? &dict_.dict() : nullptr; }

  std::optional<size_t> length() override { return dict_.dict().size(); }
  Iterator iterate() override;
  Text repr() override;
  bool equals(Object& other) override;

 private:
  Value dict_;
  Part part_;
};

// An integer in JSON that does not fit 64 bits, such as a bound in a tool's schema. It can only be printed.
class LongInteger : public Object {
 public:
  explicit LongInteger(std::string_view digits) : Object("int beyond 64 bits"), digits_(untrusted(digits)) {}

  Text repr() override { return digits_; }
  bool equals(Object& other) override;

 private:
  Text digits_;
};

class Namespace : public Object {
 public:
  Namespace() : Object("namespace") {}

  void set(const Value& name, Value value);
  void clear() { attributes_.emplace(); }

  std::optional<Value> attribute(std::string_view name) override;
  Text repr() override;

 private:
  std::optional<Dict> attributes_{std::in_place};
};

}  // namespace wootz::jinja
