#include "language/chat/jinja/filters.hpp"

#include <cmath>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/formatting.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

Value absolute(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return std::signbit(value.as_double()) ? negate(value) : positive(value);
}

Value attribute(const Value& value, const Arguments& arguments) {
  const auto [name] = arguments.bind({"name"});
  return find_attribute(value, name->text().bytes()).value_or(Value::undefined(name->text()));
}

Value with_default(const Value& value, const Arguments& arguments) {
  const auto [otherwise, if_false] = arguments.bind({"default_value?", "boolean?"});
  return value.is_undefined() || (if_false.is_true() && !is_true(value)) ? otherwise.value_or(Text()) : value;
}

std::optional<double> float_of(const Value& value) {
  value.require_defined();
  if (value.is_string()) return parse_float(value.text().bytes());
  if (value.object_as<LongInteger>()) return parse_float(repr(value).bytes());
  return value.is_number() ? std::optional(value.as_double()) : std::nullopt;
}

Value to_float(const Value& value, const Arguments& arguments) {
  const auto [otherwise] = arguments.bind({"default?"});
  const std::optional<double> number = float_of(value);
  return number ? Value::floating(*number) : otherwise.value_or(Value::floating(0));
}

Value to_int(const Value& value, const Arguments& arguments) {
  const auto [otherwise, base] = arguments.bind({"default?", "base?"});
  if (value.is_integral()) return positive(value);
  if (value.object_as<LongInteger>()) return value;
  if (value.is_string() && (!base || base->is_integral())) {
    if (const auto number = parse_integer(value.text().bytes(), base.integer_or(10)))
      return Value::integer(*number);
  }
  const std::optional<double> number = float_of(value);
  if (!number || std::isnan(*number) || (value.is_string() && std::isinf(*number))) {
    return otherwise.value_or(Value::integer(0));
  }
  return Value::integer(to_integer(*number));
}

// To the nearest, and ties to even.
Value round_to_nearest(const Value& value, const Value& precision) {
  const double number = value.as_double();
  if (precision.is_none())
    return value.is_integral() ? positive(value) : Value::integer(to_integer(std::nearbyint(number)));
  const int64_t digits = precision.as_integer();
  require(digits >= 0, "`round` with a negative precision is not supported");
  if (value.is_integral() || !std::isfinite(number)) return positive(value);
  return Value::floating(*parse_float(float_digits(number, 'f', digits)));
}

Value rounded(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({"precision?", "method?"});
  const Value digits = precision.value_or(Value::integer(0));
  const std::string_view how = method ? method->text().bytes() : "common";
  if (how == "common") return round_to_nearest(value, digits);
  require(how == "ceil" || how == "floor", "the method of `round` must be common, ceil or floor");
  const Value scale = apply(Operator::power, Value::integer(10), digits);
  const double scaled = apply(Operator::multiply, value, scale).as_double();
  const int64_t whole = to_integer(how == "ceil" ? std::ceil(scaled) : std::floor(scaled));
  return apply(Operator::divide, Value::integer(whole), scale);
}

Value file_size(const Value& value, const Arguments& arguments) {
  const auto [binary] = arguments.bind({"binary?"});
  const std::optional<double> bytes = float_of(value);
  require(bytes && std::isfinite(*bytes), "`filesizeformat` takes a finite number");
  const double base = binary.is_true() ? 1024 : 1000;
  if (*bytes < base) return untrusted(*bytes == 1 ? "1 Byte" : fmt::format("{} Bytes", to_integer(*bytes)));
  const std::string_view prefixes = binary.is_true() ? "KMGTPEZY" : "kMGTPEZY";
  size_t prefix = 0;
  double unit = base * base;
  for (; *bytes >= unit && prefix + 1 < prefixes.size(); ++prefix) unit *= base;
  return untrusted(fmt::format("{} {}{}", float_digits(base * *bytes / unit, 'f', 1), prefixes[prefix],
                               binary.is_true() ? "iB" : "B"));
}

// The one that `transformers` puts in place of Jinja's.
Value json(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind({"ensure_ascii?", "indent?", "separators?", "sort_keys?"});
  JsonStyle style{.ensure_ascii = ensure_ascii.is_true(), .sort_keys = sort_keys.is_true()};
  if (indent.is_set() && !value.is_string()) {
    style.indent = indent->is_string() ? indent->text() : repeat(untrusted(" "), indent->as_integer());
    style.item_separator = untrusted(",");
  }
  if (separators.is_set()) {
    const List pair = unpack(*separators, 2);
    style.item_separator = pair[0].text();
    style.key_separator = pair[1].text();
  }
  return to_json(value, style);
}

constexpr Builtin value_filters[] = {
    {"abs", absolute},
    {"attr", attribute},
    {"d", with_default},
    {"default", with_default},
    {"filesizeformat", file_size},
    {"float", to_float},
    {"int", to_int},
    {"round", rounded},
    {"tojson", json},
};

}  // namespace

const Builtin* find_filter(std::string_view name) {
  for (const auto table : {std::span<const Builtin>(value_filters), text_filters(), sequence_filters()}) {
    if (const Builtin* filter = find_builtin(table, name)) return filter;
  }
  return nullptr;
}

const Builtin& filter_named(std::string_view name) {
  const Builtin* filter = find_filter(name);
  if (!filter) fail("there is no filter `{}`", excerpt(name));
  return *filter;
}

}  // namespace wootz::jinja
