#pragma once

#include <optional>

#include "language/chat/jinja/value.hpp"
#include "tools/serve/refusal.hpp"

namespace wootz::serve {

// A value in a request, which knows where it stands. Whatever finds it wrong throws a Refusal that names it.
class Field {
 public:
  Field(jinja::Value value, std::string path) : value_(std::move(value)), path_(std::move(path)) {}

  const jinja::Value& value() const { return value_; }
  bool is(std::string_view text) const { return value_.is_string() && value_.text().bytes() == text; }

  bool flag() const;
  int64_t integer(int64_t least, int64_t most) const;
  double number(double least, double most) const;
  std::string text(size_t most_bytes = SIZE_MAX) const;
  // The text, which must be one of these.
  std::string one_of(std::initializer_list<std::string_view> names) const;
  std::vector<Field> items(size_t most = SIZE_MAX) const;
  const jinja::Dict& dict(size_t most = SIZE_MAX) const;
  std::string json() const;

  // The message is the quoted path and then `complaint`.
  [[noreturn]] void refuse(std::string_view complaint, std::string code = "invalid_value") const;

 private:
  friend class Fields;
  void expect(bool holds, std::string_view wanted) const;

  jinja::Value value_;
  std::string path_;
};

// An object in a request. It remembers which names were asked for, so that none is passed over in silence.
class Fields {
 public:
  explicit Fields(Field object);

  // Empty if it is absent or null. The name must outlive this.
  std::optional<Field> find(std::string_view name);
  Field at(std::string_view name);
  bool flag(std::string_view name, bool otherwise);
  // For what cannot change the result.
  void ignore(std::initializer_list<std::string_view> names);
  // For what is not supported, but for the value that asks for nothing. That is given as JSON.
  void allow_only(std::string_view name, std::string_view json);
  // Refuses any other name, unless its value is null, "" or [].
  void finish() const;

 private:
  Field member(std::string_view name, jinja::Value value) const;

  Field object_;
  std::vector<std::string_view> known_;
};

// Throws Refusal unless it is a JSON object within the limits.
Fields parse_body(std::string_view body);

}  // namespace wootz::serve
