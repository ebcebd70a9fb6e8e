#include "language/chat/jinja/printing.hpp"

#include <cmath>

#include "base/error.hpp"
#include "language/chat/jinja/object.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

std::string escape_in_double_quotes(char32_t code) {
  switch (code) {
    case '\\': return "\\\\";
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return is_printable(code) ? "" : backslash_escape(code);
  }
}

std::string escape_in_single_quotes(char32_t code) {
  return code == '\'' ? "\\'" : escape_in_double_quotes(code);
}

class Printer {
 public:
  void print(const Value& value) {
    const Recursion recursion;
    switch (value.kind()) {
      case Value::Kind::undefined: return write("Undefined");
      case Value::Kind::none: return write("None");
      case Value::Kind::boolean: return write(value.as_integer() ? "True" : "False");
      case Value::Kind::integer:
        return out.append(std::to_string(value.as_integer()), value.integer_origin());
      case Value::Kind::floating: return write(float_repr(value.as_double()));
      case Value::Kind::string: return print_string(value);
      case Value::Kind::list: return print_items("[", value.items(), "]");
      case Value::Kind::tuple: return print_items("(", value.items(), value.items().size() == 1 ? ",)" : ")");
      case Value::Kind::dict: return print_dict(value.dict());
      case Value::Kind::object: out += value.object()->repr();
    }
  }

  Text out;

 private:
  void write(std::string_view bytes) { out.append(bytes, Origin::untrusted); }

  void print_string(const Value& value) {
    const std::string_view bytes = value.text().bytes();
    const bool double_quotes = bytes.find('\'') != not_found && bytes.find('"') == not_found;
    if (value.is_markup()) write("Markup(");
    write(double_quotes ? "\"" : "'");
    out += escape_characters(value.text(), double_quotes ? escape_in_double_quotes : escape_in_single_quotes);
    write(double_quotes ? "\"" : "'");
    if (value.is_markup()) write(")");
  }

  void print_items(std::string_view open, const List& items, std::string_view close) {
    write(open);
    for (const Value& item : items) {
      if (&item != items.begin()) write(", ");
      print(item);
    }
    write(close);
  }

  void print_dict(const Dict& dict) {
    write("{");
    for (const Dict::Entry& entry : dict) {
      if (&entry != dict.begin()) write(", ");
      print(entry.first);
      write(": ");
      print(entry.second);
    }
    write("}");
  }
};

}  // namespace

Text str(const Value& value) {
  if (value.is_string()) return value.text();
  return value.is_undefined() ? Text() : repr(value);
}

Text repr(const Value& value) {
  Printer printer;
  printer.print(value);
  return printer.out;
}

std::string float_repr(double value) {
  if (std::isnan(value)) return "nan";
  spend(4);
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".en") == not_found ? digits + ".0" : digits;
}

std::string excerpt(std::string_view text) {
  constexpr size_t most = 60;
  return text.size() <= most ? escaped(text) : escaped(text.substr(0, most)) + "...";
}

}  // namespace wootz::jinja
