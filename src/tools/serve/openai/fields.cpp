#include "tools/serve/openai/fields.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/nearest.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/messages.hpp"
#include "tools/serve/limits.hpp"

namespace wootz::serve {
namespace {

using jinja::Value;

// An empty object can ask for something, as "web_search_options" does.
bool says_nothing(const Value& value) {
  return value.is_none() || (value.is_string() && value.text().empty()) ||
         (value.is_list() && value.items().empty());
}

// Before anything is allocated. What is not JSON is left for the parser to find.
void require_modest_shape(std::string_view json) {
  size_t values = 0;
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (in_string) {
      i += c == '\\';
      in_string = c != '"';
      continue;
    }
    in_string = c == '"';
    values += c == ',' || c == ':' || c == '[' || c == '{';
    depth += c == '[' || c == '{';
    depth -= (c == ']' || c == '}') && depth > 0;
    if (depth > limits::request_nesting)
      throw Refusal(
          400, fmt::format("the body nests deeper than the limit of {} levels", limits::request_nesting));
  }
  if (values > limits::request_values)
    throw Refusal(413, fmt::format("the body is over the limit of {} JSON values", limits::request_values));
}

}  // namespace

void Field::refuse(std::string_view complaint, std::string code) const {
  throw Refusal(400, fmt::format("'{}' {}", path_, complaint), path_, std::move(code));
}

void Field::expect(bool holds, std::string_view wanted) const {
  if (!holds) refuse(fmt::format("must be {}", wanted), "invalid_type");
}

bool Field::flag() const {
  expect(value_.kind() == Value::Kind::boolean, "true or false");
  return value_.as_integer() != 0;
}

int64_t Field::integer(int64_t least, int64_t most) const {
  std::optional<int64_t> whole;
  if (value_.kind() == Value::Kind::integer) whole = value_.as_integer();
  // Some languages write every number as 16.0.
  if (value_.kind() == Value::Kind::floating) {
    const double real = value_.as_double();
    if (real == std::trunc(real) && std::abs(real) < 0x1p53) whole = static_cast<int64_t>(real);
  }
  if (!whole || *whole < least || *whole > most)
    refuse(fmt::format("must be an integer from {} to {}", least, most));
  return *whole;
}

double Field::number(double least, double most) const {
  const bool is_number = value_.is_number() && value_.kind() != Value::Kind::boolean;
  if (!is_number || value_.as_double() < least || value_.as_double() > most)
    refuse(fmt::format("must be a number from {} to {}", least, most));
  return value_.as_double();
}

std::string Field::text(size_t most_bytes) const {
  expect(value_.is_string(), "a string");
  if (value_.text().bytes().size() > most_bytes)
    refuse(fmt::format("is over the limit of {} bytes", most_bytes));
  return std::string(value_.text().bytes());
}

std::string Field::one_of(std::initializer_list<std::string_view> names) const {
  std::string given = text();
  if (std::ranges::count(names, given) == 0)
    refuse(
        fmt::format("is '{}', which is not supported; use '{}'", excerpt(given), fmt::join(names, "' or '")),
        "unsupported_value");
  return given;
}

std::vector<Field> Field::items(size_t most) const {
  expect(value_.is_list(), "a list");
  if (value_.items().size() > most) refuse(fmt::format("is over the limit of {} items", most));
  std::vector<Field> fields;
  for (const Value& item : value_.items())
    fields.emplace_back(item, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

const jinja::Dict& Field::dict(size_t most) const {
  expect(value_.is_dict(), "an object");
  if (value_.dict().size() > most) refuse(fmt::format("is over the limit of {} entries", most));
  return value_.dict();
}

std::string Field::json() const { return std::string(jinja::to_json(value_).bytes()); }

Fields::Fields(Field object) : object_(std::move(object)) { object_.dict(); }

Field Fields::member(std::string_view name, Value value) const {
  return {std::move(value),
          fmt::format("{}{}{}", object_.path_, object_.path_.empty() ? "" : ".", excerpt(name))};
}

std::optional<Field> Fields::find(std::string_view name) {
  known_.push_back(name);
  const Value* value = language::field(object_.value(), name);
  return value == nullptr ? std::nullopt : std::optional(member(name, *value));
}

Field Fields::at(std::string_view name) {
  std::optional<Field> field = find(name);
  if (!field) member(name, {}).refuse("is missing", "missing_required_parameter");
  return std::move(*field);
}

bool Fields::flag(std::string_view name, bool otherwise) {
  const std::optional<Field> field = find(name);
  return field ? field->flag() : otherwise;
}

void Fields::ignore(std::initializer_list<std::string_view> names) { known_.insert(known_.end(), names); }

void Fields::allow_only(std::string_view name, std::string_view json) {
  const std::optional<Field> field = find(name);
  if (field && field->json() != json && field->json() != fmt::format("{}.0", json))
    field->refuse(fmt::format("is not supported, unless it is {}", json), "unsupported_value");
}

void Fields::finish() const {
  constexpr size_t longest_typo = 40;
  for (const auto& [key, value] : object_.dict()) {
    const std::string_view name = key.text().bytes();
    if (says_nothing(value) || std::ranges::count(known_, name) > 0) continue;
    const std::string_view like = name.size() <= longest_typo ? nearest(name, known_) : "";
    const bool may_be_typo = !like.empty() && like.substr(0, 3) == name.substr(0, 3);
    member(name, value)
        .refuse(may_be_typo ? fmt::format("is not supported; leave it out, or did you mean '{}'?", like)
                            : "is not supported; leave it out",
                "unsupported_parameter");
  }
}

Fields parse_body(std::string_view body) {
  require_modest_shape(body);
  Value value = language::parse_json(body, "the body");
  require(value.is_dict(), "the body must be a JSON object");
  return Fields({std::move(value), ""});
}

}  // namespace wootz::serve
