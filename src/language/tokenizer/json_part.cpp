#include "language/tokenizer/json_part.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace wootz::language {

using nlohmann::json;

void JsonPart::parse(std::string_view text, const std::function<void(const JsonPart&)>& read) {
  json document;
  try {
    document = json::parse(text.data(), text.data() + text.size());
  } catch (const json::exception& error) {
    const std::string_view message = error.what();  // Starts with an identifier in brackets.
    fail("not valid JSON: {}", escaped(message.substr(message.find("] ") + 2, 300)));
  }
  read({&document, "the file"});
}

JsonPart::operator bool() const { return value_ != nullptr && !value_->is_null(); }
bool JsonPart::is_list() const { return value_ != nullptr && value_->is_array(); }
bool JsonPart::is_object() const { return value_ != nullptr && value_->is_object(); }
bool JsonPart::is_text() const { return value_ != nullptr && value_->is_string(); }
bool JsonPart::is_number() const { return value_ != nullptr && value_->is_number(); }

const json& JsonPart::expect(bool (json::*is_right)() const noexcept, std::string_view kind) const {
  if (value_ == nullptr) fail("the key '{}' is missing", escaped(key_.substr(0, 80)));
  if (!(value_->*is_right)())
    fail("'{}' has a value of type {} where {} belongs", escaped(key_.substr(0, 80)), value_->type_name(),
         kind);
  return *value_;
}

JsonPart JsonPart::operator[](std::string_view key) const {
  const json& object = expect(&json::is_object, "an object");
  const auto found = object.find(std::string(key));
  return {found == object.end() ? nullptr : &*found, key};
}

std::pair<JsonPart, JsonPart> JsonPart::pair() const {
  const json& list = expect(&json::is_array, "a list of two");
  if (list.size() != 2) fail("'{}' has a list of {} where a list of two belongs", escaped(key_), list.size());
  return {{&list[0], key_}, {&list[1], key_}};
}

void JsonPart::each_item(const std::function<void(const JsonPart&)>& take) const {
  for (const json& item : expect(&json::is_array, "a list")) take({&item, key_});
}

void JsonPart::each_member(const std::function<void(const JsonPart&)>& take) const {
  for (const auto& [key, value] : expect(&json::is_object, "an object").get_ref<const json::object_t&>())
    take({&value, key});
}

std::string_view JsonPart::text() const {
  return expect(&json::is_string, "text").get_ref<const std::string&>();
}

bool JsonPart::flag(bool usual) const {
  return *this ? expect(&json::is_boolean, "true or false").get<bool>() : usual;
}

double JsonPart::real() const { return expect(&json::is_number, "a number").get<double>(); }

int32_t JsonPart::count(int32_t most) const {
  const json& value = expect(&json::is_number, "a whole number");
  if (!value.is_number_unsigned())
    fail("'{}' has {} where a whole number with no sign or point belongs", escaped(key_.substr(0, 80)),
         value.dump());
  if (std::cmp_greater(value.get<uint64_t>(), most))
    fail("'{}' has {} where a number up to {} belongs", escaped(key_.substr(0, 80)), value.dump(), most);
  return value.get<int32_t>();
}

}  // namespace wootz::language
