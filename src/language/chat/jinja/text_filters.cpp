#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/filters.hpp"
#include "language/chat/jinja/formatting.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

Value string(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return string_like(value, str(value));
}

Value safe(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::markup(str(value));
}

Value escape(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return Value::markup(escape_html(value));
}

Value force_escape(const Value& value, const Arguments& arguments) { return escape(str(value), arguments); }

template <Case wanted>
Value to_case(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return string_like(value, change_case(str(value), wanted));
}

Value capitalized(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  return string_like(value, capitalize(str(value)));
}

// Unlike Python's method, it starts a word only after a space, a hyphen or an opening bracket.
Value title(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Text text = str(value);
  Text out;
  size_t begin = 0;
  const auto add_word = [&](size_t end) {
    const Text word = text.part(begin, end);
    const size_t first = character_offset(word, 1);
    out += change_case(word.part(0, first), Case::upper);
    out += change_case(word.from(first), Case::lower);
    begin = end;
  };
  for (const Character c : Characters(text.bytes())) {
    if (is_space(c.code) || std::u32string_view(U"-({[<").find(c.code) != not_found) add_word(c.end);
  }
  add_word(text.size());
  return out;
}

Value trim(const Value& value, const Arguments& arguments) {
  const auto [characters] = arguments.bind({"chars?"});
  return string_like(value, strip(str(value), characters.text_if_set()));
}

Value center(const Value& value, const Arguments& arguments) {
  const auto [width] = arguments.bind({"width?"});
  return string_like(value, pad(str(value), width.integer_or(80), trusted(" "), Side::both));
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [old, replacement, most] = arguments.bind({"old", "new", "count?"});
  return replace(str(value), str(*old), str(*replacement), most.is_set() ? most->as_integer() : -1);
}

Value format_filter(const Value& value, const Arguments& arguments) {
  require(arguments.positional.empty() || arguments.keywords.empty(),
          "`format` takes positional arguments or keywords, but not both");
  return format_with_percent(string_like(value, str(value)), arguments.keywords.empty()
                                                                 ? Value::tuple(arguments.positional)
                                                                 : arguments.keywords);
}

Value indent(const Value& value, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind({"width?", "first?", "blank?"});
  const bool given_as_text = width && width->is_string();
  require(!given_as_text || !width->is_markup(),
          "`indent` with a string that is marked safe is not supported");
  const Text margin = given_as_text ? width->text() : repeat(trusted(" "), width.integer_or(4));
  const List lines = split_lines(value.text() + trusted("\n"));
  Text out;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.begin();
    if (!is_first) out.append("\n", Origin::untrusted);
    if (is_first ? first.is_true() : blank.is_true() || !line.text().empty()) out += margin;
    out += line.text();
  }
  return string_like(value, out);
}

Value truncate(const Value& value, const Arguments& arguments) {
  const auto [most, within_words, ending, leeway] =
      arguments.bind({"length?", "killwords?", "end?", "leeway?"});
  const Value end = ending.value_or(trusted("..."));
  const int64_t kept = checked_add(most.integer_or(255), -static_cast<int64_t>(length(end)));
  const int64_t slack = leeway.is_set() ? leeway->as_integer() : 5;
  require(kept >= 0 && slack >= 0, "`truncate` needs a length that holds its end, and no negative leeway");
  if (static_cast<int64_t>(length(value)) <= checked_add(most.integer_or(255), slack)) return value;
  Value cut = get_slice(value, {}, Value::integer(kept), {});
  if (!within_words.is_true())
    cut = string_like(cut, split(cut.text(), trusted(" "), 1, Side::right)[0].text());
  return apply(Operator::add, cut, end);
}

Value word_count(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  const Text text = str(value);
  int64_t words = 0;
  bool in_word = false;
  for (const Character c : Characters(text.bytes())) {
    const bool was_in_word = std::exchange(in_word, c.code == '_' || is_alphanumeric(c.code));
    words += in_word && !was_in_word;
  }
  return Value::integer(words);
}

Text url_quote(const Value& value) {
  return escape_characters(str(value), [](char32_t code) {
    std::string quoted;
    if (code < 0x80 && (is_alphanumeric(code) || std::u32string_view(U"_.-~/").find(code) != not_found))
      return quoted;
    for (const char byte : to_utf8(code)) quoted += fmt::format("%{:02X}", static_cast<uint8_t>(byte));
    return quoted;
  });
}

Value url_encode(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is_string() || !is_iterable(value)) return url_quote(value);
  const auto in_query = [](const Value& part) {
    return replace(replace(url_quote(part), untrusted("/"), untrusted("%2F")), untrusted("%20"),
                   untrusted("+"));
  };
  Text out;
  for (const Value& item :
       to_list(value.is_dict() ? Value(std::make_shared<DictView>(value, DictView::Part::items)) : value)) {
    const List pair = unpack(item, 2);
    if (!out.empty()) out += untrusted("&");
    out += in_query(pair[0]) + untrusted("=") + in_query(pair[1]);
  }
  return out;
}

Value xml_attributes(const Value& value, const Arguments& arguments) {
  const auto [leading_space] = arguments.bind({"autospace?"});
  Text out;
  for (const auto& [name, content] : value.dict()) {
    spend();
    if (content.is_none() || content.is_undefined()) continue;
    if (name.text().bytes().find_first_of(" \t\n\v\f\r/>=") != not_found) {
      fail("`{}` cannot be the name of an XML attribute", excerpt(name.text().bytes()));
    }
    if (!out.empty() || !leading_space || leading_space.is_true()) out += untrusted(" ");
    out += escape_html(name) + untrusted("=\"") + escape_html(content) + untrusted("\"");
  }
  return out;
}

constexpr Builtin filters[] = {
    {"capitalize", capitalized},
    {"center", center},
    {"e", escape},
    {"escape", escape},
    {"forceescape", force_escape},
    {"format", format_filter},
    {"indent", indent},
    {"lower", to_case<Case::lower>},
    {"pprint", nullptr},
    {"replace", replace_filter},
    {"safe", safe},
    {"string", string},
    {"striptags", nullptr},
    {"title", title},
    {"trim", trim},
    {"truncate", truncate},
    {"upper", to_case<Case::upper>},
    {"urlencode", url_encode},
    {"urlize", nullptr},
    {"wordcount", word_count},
    {"wordwrap", nullptr},
    {"xmlattr", xml_attributes},
};

}  // namespace

std::span<const Builtin> text_filters() { return filters; }

}  // namespace wootz::jinja
