#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "language/chat/jinja/budget.hpp"
#include "language/chat/jinja/text.hpp"

namespace wootz::jinja {

class Dict;
class Object;
class Value;

// The items of a list or a tuple. As with Text, copies and parts share them, and appending is cheap.
class List {
 public:
  List() = default;
  List(std::initializer_list<Value> items);

  const Value* begin() const;
  const Value* end() const;
  const Value& operator[](size_t index) const;
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int nesting() const;

  List part(size_t begin, size_t end) const;
  void push_back(Value item);

 private:
  struct Buffer;
  std::shared_ptr<Buffer> buffer_;
  uint32_t begin_ = 0;
  uint32_t size_ = 0;
};

// What a template computes with: a value of Python's. It is cheap to copy, and one that is made outside a
// rendering never changes, so threads may share it.
class Value {
 public:
  enum class Kind : uint8_t {
    undefined,
    none,
    boolean,
    integer,
    floating,
    string,
    list,
    tuple,
    dict,
    object
  };

  Value() = default;  // None.
  Value(Text text);   // NOLINT(google-explicit-constructor)
  Value(List items);  // NOLINT(google-explicit-constructor)
  Value(Dict dict);   // NOLINT(google-explicit-constructor)
  explicit Value(std::shared_ptr<Object> object);
  static Value boolean(bool value);
  // The origin is that of its digits, when it is printed.
  static Value integer(int64_t value, Origin origin = Origin::untrusted);
  static Value floating(double value);
  static Value tuple(List items);
  // What `groupby` gives: a tuple whose items are also the attributes `grouper` and `list`.
  static Value group(Value grouper, List items);
  // What `safe` gives: a string that escapes for HTML whatever is joined to it.
  static Value markup(Text text);
  // Using it is an error, which says that `name` is undefined.
  static Value undefined(Text name);
  // The same, but the error gives this reason.
  static Value undefined_because(std::string_view reason);

  Kind kind() const { return kind_; }
  bool is_undefined() const { return kind_ == Kind::undefined; }
  bool is_none() const { return kind_ == Kind::none; }
  bool is_string() const { return kind_ == Kind::string; }
  bool is_dict() const { return kind_ == Kind::dict; }
  bool is_list() const { return kind_ == Kind::list; }
  bool is_list_or_tuple() const { return is_list() || kind_ == Kind::tuple; }
  // As in Python, a bool counts as an int.
  bool is_integral() const { return kind_ == Kind::boolean || kind_ == Kind::integer; }
  bool is_number() const { return is_integral() || kind_ == Kind::floating; }
  bool is_markup() const { return is_string() && special_; }
  bool is_group() const { return kind_ == Kind::tuple && special_; }

  // Each of these throws an Error for a value of another type.
  int64_t as_integer() const;
  double as_double() const;  // Of any number.
  const Text& text() const;
  const List& items() const;
  const Dict& dict() const;

  // Null unless it is one.
  Object* object() const;
  template <class T>
  T* object_as() const {
    return dynamic_cast<T*>(object());
  }

  Origin integer_origin() const { return origin_; }
  // Python's name for its type.
  std::string_view type_name() const;
  // How many containers deep it goes.
  int nesting() const;
  // Throws the Error of an undefined value, if it is one.
  void require_defined() const;

 private:
  using Data =
      std::variant<int64_t, double, Text, List, std::shared_ptr<const Dict>, std::shared_ptr<Object>>;
  Value(Kind kind, Data data, bool special = false);
  [[noreturn]] void fail_as(std::string_view wanted) const;

  Data data_;
  Kind kind_ = Kind::none;
  bool special_ = false;  // Markup, a group, or undefined with a reason.
  Origin origin_ = Origin::untrusted;
};

// Keeps its keys in the order in which they were first set.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  Dict() = default;
  Dict(const Dict& other);
  Dict(Dict&&) = default;

  const Entry* begin() const { return entries_.data(); }
  const Entry* end() const { return entries_.data() + entries_.size(); }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  int nesting() const { return nesting_; }

  // Null if there is no such key.
  const Value* find(const Value& key) const;
  const Value* find(std::string_view key) const;
  void set(Value key, Value value);
  // The key is untrusted.
  void set(std::string_view key, Value value) { set(untrusted(key), std::move(value)); }

 private:
  Allocation allocation_;
  std::vector<Entry> entries_;
  std::multimap<size_t, size_t> positions_;  // By hash. Empty while there are few entries.
  int nesting_ = 1;
};

}  // namespace wootz::jinja
