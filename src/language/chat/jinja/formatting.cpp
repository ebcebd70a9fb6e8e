#include "language/chat/jinja/formatting.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

// How to write one value. Both kinds of pattern come down to this.
struct Specification {
  Text fill = untrusted(" ");
  char align = 0;
  char sign = 0;
  bool alternate = false;
  bool zero = false;
  int64_t width = 0;
  char grouping = 0;
  std::optional<int64_t> precision;
  char type = 0;
};

class Cursor {
 public:
  explicit Cursor(Text text) : rest(std::move(text)) {}

  // The next character if it is one of these, and otherwise 0.
  char take(std::string_view choices) {
    spend();
    if (rest.empty() || choices.find(rest.bytes()[0]) == not_found) return 0;
    return take_bytes(1).bytes()[0];
  }

  Text take_bytes(size_t count) {
    Text taken = rest.part(0, std::min(count, rest.size()));
    rest = rest.from(taken.size());
    spend(1 + taken.size() / 8);
    return taken;
  }

  Text take_until(std::string_view stops) { return take_bytes(rest.bytes().find_first_of(stops)); }

  std::optional<int64_t> take_number() {
    const Text digits = take_bytes(rest.bytes().find_first_not_of("0123456789"));
    return digits.empty() ? std::nullopt : parse_integer(digits.bytes(), 10);
  }

  // Up to the bracket that closes one that was just taken.
  Text take_bracketed(char open, char close) {
    const std::string_view bytes = rest.bytes();
    for (size_t i = 0, depth = 1; i < bytes.size(); ++i) {
      if (bytes[i] == open) ++depth;
      if (bytes[i] == close && --depth == 0) return take_bytes(i + 1).part(0, i);
    }
    fail("the format string lacks a `{}`", close);
  }

  Text rest;
};

bool is_one_of(char c, std::string_view choices) { return choices.find(c) != not_found; }

Text aligned(const Text& prefix, const Text& body, const Specification& spec, char align) {
  const auto length = static_cast<int64_t>(prefix.size() + count_characters(body));
  const int64_t margin = spec.width > length ? spec.width - length : 0;
  if (align == '=') return prefix + repeat(spec.fill, margin) + body;
  const int64_t left = align == '>' ? margin : align == '^' ? margin / 2 : 0;
  return repeat(spec.fill, left) + prefix + body + repeat(spec.fill, margin - left);
}

Text format_text(const Text& text, const Specification& spec) {
  const Text cut = spec.precision ? text.part(0, character_offset(text, *spec.precision)) : text;
  return aligned({}, cut, spec, spec.align ? spec.align : '<');
}

Text format_digits(bool negative, std::string prefix, std::string digits, const Specification& spec,
                   Origin origin) {
  const char align = spec.align ? spec.align : spec.zero ? '=' : '>';
  if (spec.grouping) {
    require(!is_one_of(spec.type, "boxX") && (align != '=' || spec.fill.bytes() != "0"),
            "grouping digits is supported only for decimal numbers that are not padded with zeros");
    size_t at = std::min(digits.find_first_not_of("0123456789"), digits.size());
    for (; at > 3; at -= 3) digits.insert(at - 3, 1, spec.grouping);
  }
  if (negative || is_one_of(spec.sign, "+ ")) prefix.insert(0, 1, negative ? '-' : spec.sign);
  const Text body(digits, origin);
  if (!is_one_of(spec.type, "XEFG")) return aligned({prefix, origin}, body, spec, align);
  return aligned(change_case({prefix, origin}, Case::upper), change_case(body, Case::upper), spec, align);
}

// Here the precision is the fewest digits.
Text format_integer(int64_t value, Origin origin, const Specification& spec) {
  const int base = spec.type == 'b' ? 2 : spec.type == 'o' ? 8 : is_one_of(spec.type, "xX") ? 16 : 10;
  char buffer[64];
  const uint64_t magnitude = value < 0 ? -static_cast<uint64_t>(value) : value;
  const Text digits = untrusted({buffer, std::to_chars(buffer, buffer + sizeof buffer, magnitude, base).ptr});
  const Text padded = pad(digits, spec.precision.value_or(0), untrusted("0"), Side::left);
  const std::string prefix = spec.alternate && base != 10 ? std::string{'0', spec.type} : "";
  // In other bases a number could spell a word.
  return format_digits(value < 0, prefix, std::string(padded.bytes()), spec,
                       base == 10 ? origin : Origin::untrusted);
}

Text format_float(double value, const Specification& spec) {
  require(!spec.alternate, "the flag `#` is not supported for floats");
  require(spec.type || !spec.precision,
          "a precision for a float is supported only with a type, such as `f` or `g`");
  const double magnitude = std::abs(value) * (spec.type == '%' ? 100 : 1);
  const char style = is_one_of(spec.type, "eE") ? 'e' : is_one_of(spec.type, "gG") ? 'g' : 'f';
  std::string digits = spec.type && std::isfinite(magnitude)
                           ? float_digits(magnitude, style, spec.precision.value_or(6))
                           : float_repr(magnitude);
  if (spec.type == '%') digits += '%';
  return format_digits(std::signbit(value) && !std::isnan(value), "", digits, spec, Origin::untrusted);
}

// Never trusted, or numbers could be turned into any text.
Text character_of(const Value& value) {
  require(value.as_integer() >= 0 && value.as_integer() <= 0x10ffff, "{} is not a character",
          value.as_integer());
  return untrusted(to_utf8(value.as_integer()));
}

// By 's', 'r' or 'a'.
Text converted(const Value& value, char conversion) {
  if (conversion != 'a') return conversion == 's' ? str(value) : repr(value);
  return escape_characters(repr(value),
                           [](char32_t code) { return code < 0x80 ? "" : backslash_escape(code); });
}

Text percent_field(const Value& value, Specification spec, bool markup) {
  require(!markup || is_one_of(spec.type, "sr") || (value.is_number() && !is_one_of(spec.type, "coxX")),
          "`%{}` of {} is not supported in a string that is marked safe", spec.type, value.type_name());
  if (is_one_of(spec.type, "srac")) {
    if (spec.align != '<') spec.align = '>';
    if (spec.type == 'c') {
      require(!value.is_string() || length(value) == 1, "`%c` takes an int or one character");
      return aligned({}, value.is_string() ? value.text() : character_of(value), spec, spec.align);
    }
    const Value text = spec.type == 's' && value.is_string() ? value : converted(value, spec.type);
    return format_text(markup ? escape_html(text) : text.text(), spec);
  }
  if (spec.zero && spec.align != '<') spec.fill = untrusted("0");
  if (is_one_of(spec.type, "eEfFgG")) return format_float(value.as_double(), spec);
  const bool truncates = value.kind() == Value::Kind::floating && is_one_of(spec.type, "diu");
  return format_integer(truncates ? to_integer(value.as_double()) : value.as_integer(),
                        value.integer_origin(), spec);
}

Specification read_specification(const Text& text) {
  Specification spec;
  Cursor cursor(text);
  const size_t fill_size = character_offset(text, 1);
  const bool has_fill = fill_size < text.size() && is_one_of(text.bytes()[fill_size], "<>^=");
  if (has_fill) spec.fill = cursor.take_bytes(fill_size);
  spec.align = cursor.take("<>^=");
  spec.sign = cursor.take("+- ");
  spec.alternate = cursor.take("#");
  spec.zero = !has_fill && cursor.take("0");
  if (spec.zero) spec.fill = untrusted("0");
  spec.width = cursor.take_number().value_or(0);
  spec.grouping = cursor.take(",_");
  const bool has_precision = cursor.take(".");
  if (has_precision) spec.precision = cursor.take_number();
  spec.type = cursor.take("sbcdoxXeEfFgG%");
  if (!cursor.rest.empty() || has_precision != spec.precision.has_value()) {
    fail("the format `{}` is not supported", excerpt(text.bytes()));
  }
  return spec;
}

// Python's `format`.
Text format_value(const Value& value, const Text& format) {
  if (format.empty()) return str(value);
  const Specification spec = read_specification(format);
  const bool is_plain = !spec.sign && !spec.alternate && !spec.grouping;
  if (value.is_string() && is_plain && spec.align != '=' && (!spec.type || spec.type == 's')) {
    return format_text(value.text(), spec);
  }
  if (value.is_integral() && !spec.precision) {
    if (spec.type == 'c' && is_plain)
      return aligned({}, character_of(value), spec, spec.align ? spec.align : '>');
    if (!spec.type || is_one_of(spec.type, "bdoxX")) {
      return format_integer(value.as_integer(), value.integer_origin(), spec);
    }
  }
  if (value.is_number() && (spec.type ? is_one_of(spec.type, "eEfFgG%") : !value.is_integral())) {
    return format_float(value.as_double(), spec);
  }
  fail("the format `{}` does not apply to {}", excerpt(format.bytes()), value.type_name());
}

class BraceFormatter {
 public:
  BraceFormatter(const List& positional, const Dict& named, bool markup)
      : positional_(positional), named_(named), markup_(markup) {}

  Text format(const Text& pattern, int depth) {
    require(depth <= 2, "the fields of a format string nest too deeply");
    Text out;
    for (Cursor cursor(pattern);;) {
      out += cursor.take_until("{}");
      if (cursor.rest.empty()) return out;
      const Text brace = cursor.take_bytes(1);
      if (cursor.take(brace.bytes())) {
        out += brace;
      } else {
        require(brace.bytes() == "{", "the format string has a single `}}`");
        out += field(Cursor(cursor.take_bracketed('{', '}')), depth);
      }
    }
  }

 private:
  Text field(Cursor cursor, int depth) {
    const Text name = cursor.take_until(".[!:");
    Value value =
        argument(name, cursor.rest.bytes().starts_with('.') || cursor.rest.bytes().starts_with('['));
    while (const char access = cursor.take(".[")) {
      const Text key = access == '.' ? cursor.take_until(".[!:") : cursor.take_bracketed('[', ']');
      require(!key.empty(), "the format string has an empty attribute");
      value = access == '.' ? get_attribute(value, key) : get_item(value, key_of(key));
    }
    if (cursor.take("!")) {
      const char conversion = cursor.take("sra");
      require(conversion, "a conversion in a format string must be `!s`, `!r` or `!a`");
      value = converted(value, conversion);
    }
    require(cursor.rest.empty() || cursor.take(":"), "expected `:` in a field of the format string");
    const Text specification = format(cursor.rest, depth + 1);
    if (!markup_) return format_value(value, specification);
    require(!value.is_markup() || specification.empty(), "a string that is marked safe takes no format");
    return value.is_markup() ? value.text() : escape_html(format_value(value, specification));
  }

  static Value key_of(const Text& text) {
    Cursor cursor(text);
    const std::optional<int64_t> index = cursor.take_number();
    return index && cursor.rest.empty() ? Value::integer(*index) : text;
  }

  // As in Python's string.Formatter, a field that goes on with an attribute is not counted as numbered.
  Value argument(const Text& name, bool goes_on) {
    Value key = key_of(name);
    if (!goes_on && name.empty()) key = Value::integer(automatic_++);
    numbered_ |= !goes_on && !name.empty() && key.is_integral();
    require(!numbered_ || automatic_ == 0, "the format string mixes numbered fields with automatic ones");
    if (key.is_integral()) {
      require(static_cast<size_t>(key.as_integer()) < positional_.size(),
              "the format string has too few arguments");
      return positional_[key.as_integer()];
    }
    const Value* value = named_.find(key);
    if (!value) fail("the format string has no argument `{}`", excerpt(name.bytes()));
    return *value;
  }

  const List& positional_;
  const Dict& named_;
  bool markup_;
  int64_t automatic_ = 0;
  bool numbered_ = false;
};

}  // namespace

Value format_with_percent(const Value& pattern, const Value& values) {
  List remaining = values.kind() == Value::Kind::tuple ? values.items() : List{values};
  const auto next = [&] {
    require(!remaining.empty(), "the format string has too few arguments");
    const Value value = remaining[0];
    remaining = remaining.part(1, remaining.size());
    return value;
  };

  Text out;
  for (Cursor cursor(pattern.text());;) {
    out += cursor.take_until("%");
    if (!cursor.take("%")) break;
    if (cursor.rest.bytes().starts_with('%')) {
      out += cursor.take_bytes(1);
      continue;
    }
    if (cursor.take("(")) {
      const Text key = cursor.take_bracketed('(', ')');
      const Value* value = values.dict().find(key.bytes());
      if (!value) fail("the format string has no argument `{}`", excerpt(key.bytes()));
      remaining = {*value};
    }
    Specification spec;
    while (const char flag = cursor.take("-+ #0")) {
      if (flag == '-') spec.align = '<';
      if (flag == '+' || (flag == ' ' && !spec.sign)) spec.sign = flag;
      spec.alternate |= flag == '#';
      spec.zero |= flag == '0';
    }
    spec.width = cursor.take("*") ? next().as_integer() : cursor.take_number().value_or(0);
    if (spec.width < 0) {
      spec.align = '<';
      spec.width = checked_multiply(spec.width, -1);
    }
    if (cursor.take(".")) {
      spec.precision =
          std::max<int64_t>(0, cursor.take("*") ? next().as_integer() : cursor.take_number().value_or(0));
    }
    cursor.take("hlL");
    spec.type = cursor.take("sracdiuoxXeEfFgG");
    require(spec.type, "a `%` in the format string is not followed by a known type");
    out += percent_field(next(), std::move(spec), pattern.is_markup());
  }
  // Python takes whatever has items for a mapping, which need not be used.
  const bool is_mapping =
      values.is_dict() || values.is_list() || values.is_undefined() || values.object_as<Range>();
  require(remaining.empty() || is_mapping, "the format string has too many arguments");
  return string_like(pattern, std::move(out));
}

Value format_with_braces(const Value& pattern, const List& positional, const Dict& named) {
  return string_like(pattern,
                     BraceFormatter(positional, named, pattern.is_markup()).format(pattern.text(), 0));
}

std::string float_digits(double value, char style, int64_t precision) {
  char buffer[1400];  // The largest float has 309 digits before the point.
  require(precision <= 1000, "a precision beyond 1000 digits is not supported");
  spend(16 + precision / 4);
  using enum std::chars_format;
  const std::chars_format format = style == 'e' ? scientific : style == 'f' ? fixed : general;
  return {buffer,
          std::to_chars(buffer, buffer + sizeof buffer, value, format, static_cast<int>(precision)).ptr};
}

}  // namespace wootz::jinja
