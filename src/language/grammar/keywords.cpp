#include "language/grammar/keywords.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/split.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/object.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"
#include "language/grammar/string_formats.hpp"

namespace wootz::language {
namespace {

using jinja::Value;

constexpr std::pair<std::string_view, Types> type_names[] = {
    {"null", json_type::null},     {"boolean", json_type::boolean}, {"integer", json_type::integer},
    {"number", json_type::number}, {"string", json_type::string},   {"array", json_type::array},
    {"object", json_type::object}};

// By the types that they are about. JSON Schema makes any keyword that is in neither table an annotation.
constexpr std::pair<Types, std::string_view> enforced_keywords[] = {
    {json_type::number, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"},
    {json_type::string, "minLength maxLength pattern format"},
    {json_type::array, "items prefixItems additionalItems minItems maxItems"},
    {json_type::object,
     "properties required additionalProperties propertyNames minProperties maxProperties"}};
constexpr std::pair<Types, std::string_view> unsupported_keywords[] = {
    {json_type::any, "not if $dynamicRef $recursiveRef"},
    {json_type::array, "uniqueItems contains unevaluatedItems"},
    {json_type::object,
     "patternProperties dependencies dependentRequired dependentSchemas unevaluatedProperties"}};

Types types_listed_with(std::span<const std::pair<Types, std::string_view>> table, std::string_view keyword) {
  for (const auto& [types, keywords] : table)
    if (std::ranges::count(split_words(keywords), keyword) > 0) return types;
  return 0;
}

std::string shown(const Value& value) { return escaped(jinja::to_json(value).bytes().substr(0, 60)); }

void require_value(bool is_right, std::string_view keyword, std::string_view wanted, const Value& value) {
  if (!is_right) fail("in the schema, '{}' must be {}, not {}", keyword, wanted, shown(value));
}

Decimal decimal_of(std::string_view keyword, const Value& value) {
  require_value((type_of(value) & json_type::number) != 0, keyword, "a number", value);
  char digits[400];
  if (value.kind() == Value::Kind::floating)
    return Decimal(
        {digits, std::to_chars(digits, std::end(digits), value.as_double(), std::chars_format::fixed).ptr});
  const jinja::Text text = jinja::to_json(value);
  require_value(text.size() < sizeof digits, keyword, "a number of under 400 digits", value);
  return Decimal(text.bytes());
}

int64_t count_of(std::string_view keyword, const Value& value) {
  require_value(type_of(value) == json_type::integer && !decimal_of(keyword, value).is_negative, keyword,
                "a whole number, 0 or more", value);
  return value.is_number() && value.as_double() < 1e15 ? static_cast<int64_t>(value.as_double()) : unbounded;
}

Types types_named(const Value& value) {
  for (const auto& [name, types] : type_names)
    if (value.is_string() && value.text().bytes() == name) return types;
  fail("in the schema, {} is not a type; JSON has null, boolean, integer, number, string, array and object",
       shown(value));
}

// Undoes the escapes of a URI, and then those of a JSON pointer.
std::string unescaped_step(std::string_view step) {
  std::string name;
  for (size_t i = 0; i < step.size(); ++i) {
    uint8_t byte = step[i];
    if (byte == '%' && i + 2 < step.size() &&
        std::from_chars(&step[i + 1], &step[i + 2] + 1, byte, 16).ec == std::errc())
      i += 2;
    name += static_cast<char>(byte);
  }
  for (size_t at = 0; (at = name.find('~', at)) != std::string::npos; ++at)
    name.replace(at, 2, name[at + 1] == '1' ? "/" : "~");
  return name;
}

const Value& resolve(const Value& document, const Value& reference) {
  const std::string_view pointer = reference.is_string() ? reference.text().bytes() : "";
  require_value(pointer == "#" || pointer.starts_with("#/"), "$ref",
                "a place in the same schema, such as #/$defs/name", reference);
  take_step(std::ssize(pointer));
  const Value* place = &document;
  const std::vector<std::string_view> steps = split(pointer, '/');
  for (const std::string_view step : std::span(steps).subspan(1)) {
    const std::string name = unescaped_step(step);
    size_t index = SIZE_MAX;
    std::from_chars(name.data(), name.data() + name.size(), index);
    place = place->is_dict()                                    ? place->dict().find(name)
            : place->is_list() && index < place->items().size() ? &place->items()[index]
                                                                : nullptr;
    if (place == nullptr) fail("the schema has nothing at the $ref {}", shown(reference));
  }
  return *place;
}

}  // namespace

Types type_of(const Value& value) {
  if (value.is_none()) return json_type::null;
  if (value.is_string()) return json_type::string;
  if (value.is_list()) return json_type::array;
  if (value.is_dict()) return json_type::object;
  if (value.kind() == Value::Kind::boolean) return json_type::boolean;
  const bool has_fraction = value.is_number() && value.as_double() != std::floor(value.as_double());
  return has_fraction ? json_type::fraction : json_type::integer;
}

void gather_schemas(const Value& document, const Value& schema, Schemas& all) {
  for (Schemas waiting{&schema}; !waiting.empty();) {
    const Value& next = *waiting.back();
    waiting.pop_back();
    take_step(1 + std::ssize(all));
    if (type_of(next) == json_type::boolean && next.as_integer() != 0) continue;
    if (std::ranges::count(all, &next) > 0) continue;
    all.push_back(&next);
    if (type_of(next) == json_type::boolean) continue;
    if (!next.is_dict()) fail("a schema must be an object, true or false, not {}", shown(next));
    if (const Value* parts = next.dict().find("allOf")) {
      require_value(parts->is_list(), "allOf", "a list", *parts);
      for (size_t i = parts->items().size(); i-- > 0;) waiting.push_back(&parts->items()[i]);
    }
    if (const Value* reference = next.dict().find("$ref")) waiting.push_back(&resolve(document, *reference));
  }
}

Keywords::Keywords(const Schemas& schemas) {
  for (const Value* schema : schemas) {
    if (!schema->is_dict()) {
      types = 0;
      continue;
    }
    for (const auto& [name, value] : schema->dict()) read(name.text().bytes(), value);
  }
  for (const Value* format : formats_) {
    if (const std::string* pattern = pattern_of_format(format->text().bytes(), length.most)) {
      add_pattern(*pattern, "format", *format);
    } else {
      unsupported.emplace_back("the format " + shown(*format), json_type::string);
    }
  }
}

void Keywords::add_pattern(std::string_view pattern, std::string_view keyword, const Value& value) {
  if (patterns.empty()) pattern_name = fmt::format("the schema's {} {}", keyword, shown(value));
  take_step(std::ssize(patterns) + std::ssize(pattern));
  if (!pattern.empty() && std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
}

void Keywords::read_values(const jinja::List& listed) {
  std::map<std::string, Value> kept;
  for (const Value& value : listed) {
    // 1.0 is the same value as 1.
    const std::string json =
        type_of(value) == json_type::integer
            ? (value.is_number() && value.as_double() < 0 ? "-" : "") + decimal_of("enum", value).whole
            : std::string(jinja::to_json(value, {.sort_keys = true}).bytes());
    take_step(std::ssize(json));
    if (!values || values->contains(json)) kept.emplace(json, value);
  }
  values = std::move(kept);
}

void Keywords::read(std::string_view name, const Value& value) {
  take_step(20);
  const auto expect = [&](bool is_right, std::string_view wanted) {
    require_value(is_right, name, wanted, value);
  };
  mentioned |= types_listed_with(enforced_keywords, name);
  if (const Types about = types_listed_with(unsupported_keywords, name)) {
    if (name != "uniqueItems" || !value.is_integral() || value.as_integer() != 0)
      unsupported.emplace_back(fmt::format("'{}'", name), about);
  } else if (name == "type") {
    Types named = 0;
    for (const Value& type : value.is_list() ? value.items() : jinja::List{value}) named |= types_named(type);
    types &= named;
  } else if (name == "const") {
    read_values({value});
  } else if (name == "enum") {
    expect(value.is_list(), "a list");
    read_values(value.items());
  } else if (name == "anyOf" || name == "oneOf" || name == "prefixItems") {
    expect(value.is_list(), "a list");
  } else if (name == "properties") {
    expect(value.is_dict(), "an object");
  } else if (name == "required") {
    expect(value.is_list() && std::ranges::all_of(value.items(), &Value::is_string), "a list of names");
    take_step(std::ssize(value.items()));
    for (const Value& item : value.items()) required.push_back(item.text().bytes());
  } else if (name == "minimum" || name == "exclusiveMinimum") {
    numbers.raise_low({decimal_of(name, value), name != "minimum"});
  } else if (name == "maximum" || name == "exclusiveMaximum") {
    numbers.lower_high({decimal_of(name, value), name != "maximum"});
  } else if (name == "multipleOf") {
    expect(decimal_of(name, value) > Decimal("0"), "more than 0");
    if (!numbers.require_multiple(decimal_of(name, value)))
      unsupported.emplace_back(
          fmt::format("a 'multipleOf' whose digits make a number above {}", limits::schema_multiple),
          json_type::number);
  } else if (name == "pattern") {
    expect(value.is_string(), "a string");
    add_pattern(value.text().bytes(), name, value);
  } else if (name == "format") {
    expect(value.is_string(), "a string");
    formats_.push_back(&value);
  } else if (const std::string_view counted = name.substr(std::min<size_t>(3, name.size()));
             counted == "Length" || counted == "Items" || counted == "Properties") {
    Count& count = counted == "Length" ? length : counted == "Items" ? items : properties;
    if (name.starts_with("min")) count.least = std::max(count.least, count_of(name, value));
    if (name.starts_with("max")) count.most = std::min(count.most, count_of(name, value));
  }
}

bool Keywords::admits(const Value& value) const {
  const Types type = type_of(value);
  if ((type & types) == 0) return false;
  if ((type & json_type::number) != 0) return numbers.admits(decimal_of("enum", value));
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return type != json_type::string ||
         length.admits(std::ranges::count_if(value.text().bytes(), starts_character));
}

}  // namespace wootz::language
