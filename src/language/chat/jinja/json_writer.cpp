#include <cmath>

#include "base/error.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/object.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

std::string utf16_escape(uint32_t code) {
  if (code <= 0xffff) return fmt::format("\\u{:04x}", code);
  return utf16_escape(0xd800 + ((code - 0x10000) >> 10)) + utf16_escape(0xdc00 + (code & 0x3ff));
}

std::string escape_controls(char32_t code) {
  switch (code) {
    case '"': return "\\\"";
    case '\\': return "\\\\";
    case '\b': return "\\b";
    case '\f': return "\\f";
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return code < ' ' ? utf16_escape(code) : "";
  }
}

std::string escape_to_ascii(char32_t code) { return code > '~' ? utf16_escape(code) : escape_controls(code); }

// Of anything but a string or a container.
Text scalar_json(const Value& value) {
  if (value.is_none()) return untrusted("null");
  if (value.kind() == Value::Kind::boolean) return untrusted(value.as_integer() ? "true" : "false");
  if (value.is_number() && !std::isfinite(value.as_double())) {
    return untrusted(std::isnan(value.as_double()) ? "NaN"
                     : value.as_double() < 0       ? "-Infinity"
                                                   : "Infinity");
  }
  value.require_defined();
  require(value.is_number() || value.object_as<LongInteger>(), "{} cannot be written as JSON",
          value.type_name());
  return repr(value);
}

class Writer {
 public:
  explicit Writer(const JsonStyle& style) : style_(style) {}

  void write(const Value& value) {
    const Recursion recursion;
    if (value.is_string()) {
      write_string(value.text());
    } else if (value.is_list_or_tuple()) {
      write_container("[", value.items(), &Writer::write, "]");
    } else if (value.is_dict()) {
      write_container("{", entries(value.dict()), &Writer::write_entry, "}");
    } else {
      out += scalar_json(value);
    }
  }

  Text out;

 private:
  void write_string(const Text& text) {
    out.append("\"", Origin::untrusted);
    out += escape_characters(text, style_.ensure_ascii ? escape_to_ascii : escape_controls);
    out.append("\"", Origin::untrusted);
  }

  List entries(const Dict& dict) const {
    List pairs;
    List keys;
    for (const auto& [key, value] : dict) {
      pairs.push_back(Value::tuple({key, value}));
      if (style_.sort_keys) keys.push_back(key);
    }
    return style_.sort_keys ? sorted(pairs, keys) : pairs;
  }

  void write_entry(const Value& pair) {
    const Value& key = pair.items()[0];
    write_string(key.is_string() ? key.text() : scalar_json(key));
    out += style_.key_separator;
    write(pair.items()[1]);
  }

  void write_container(std::string_view open, const List& items, void (Writer::*write_item)(const Value&),
                       std::string_view close) {
    out.append(open, Origin::untrusted);
    ++depth_;
    for (const Value& item : items) {
      if (&item != items.begin()) out += style_.item_separator;
      break_line();
      (this->*write_item)(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    out.append(close, Origin::untrusted);
  }

  void break_line() {
    if (!style_.indent) return;
    out.append("\n", Origin::untrusted);
    out += repeat(*style_.indent, depth_);
  }

  const JsonStyle& style_;
  int depth_ = 0;
};

}  // namespace

Text to_json(const Value& value, const JsonStyle& style) {
  Writer writer(style);
  writer.write(value);
  return writer.out;
}

}  // namespace wootz::jinja
