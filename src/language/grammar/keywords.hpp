#pragma once

#include "language/chat/jinja/value.hpp"
#include "language/grammar/number_range.hpp"

// Reads the keywords of a JSON schema.

namespace wootz::language {

// Schemas that one value must all satisfy. They point into one document.
using Schemas = std::vector<const jinja::Value*>;

// A set of JSON's types.
using Types = uint8_t;
namespace json_type {
inline constexpr Types null = 1, boolean = 2, integer = 4, fraction = 8, string = 16, array = 32, object = 64;
inline constexpr Types number = integer | fraction, any = 127;
}  // namespace json_type

Types type_of(const jinja::Value& value);

// Adds the schema to `all`, and with it those that its $ref and allOf name within `document`.
void gather_schemas(const jinja::Value& document, const jinja::Value& schema, Schemas& all);

// What the keywords of some schemas ask for together, apart from those that hold further schemas.
struct Keywords {
  // Throws Error for a keyword with a wrong value.
  explicit Keywords(const Schemas& schemas);

  Types types = json_type::any;
  Types mentioned = 0;  // The types that some keyword is about.
  // From enum and const, by their JSON.
  std::optional<std::map<std::string, jinja::Value>> values;
  NumberRange numbers;
  Count length, items, properties;
  std::vector<std::string_view> patterns;  // A format is one too.
  std::string pattern_name;                // Of the first, for messages.
  std::vector<std::string_view> required;
  // What no grammar here can enforce, and the types that it is about.
  std::vector<std::pair<std::string, Types>> unsupported;

  // By type, range and length alone.
  bool admits(const jinja::Value& value) const;

 private:
  void read(std::string_view name, const jinja::Value& value);
  void read_values(const jinja::List& listed);
  void add_pattern(std::string_view pattern, std::string_view keyword, const jinja::Value& value);

  std::vector<const jinja::Value*> formats_;
};

}  // namespace wootz::language
