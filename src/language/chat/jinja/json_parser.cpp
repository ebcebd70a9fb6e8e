#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/jinja/limits.hpp"
#include "language/chat/jinja/object.hpp"

namespace wootz::jinja {
namespace {

using Json = nlohmann::json;

// Receives the events of nlohmann's parser.
class ValueBuilder {
 public:
  bool null() { return add({}); }
  bool boolean(bool value) { return add(Value::boolean(value)); }
  bool number_integer(int64_t value) { return add(Value::integer(value)); }
  bool number_unsigned(uint64_t value) {
    return value <= INT64_MAX ? number_integer(static_cast<int64_t>(value))
                              : long_integer(std::to_string(value));
  }
  bool number_float(double value, const std::string& source) {
    const bool is_integer = source.find_first_not_of("-0123456789") == std::string::npos;
    return is_integer ? long_integer(source) : add(Value::floating(value));
  }
  bool string(const std::string& value) { return add(untrusted(value)); }
  bool key(const std::string& name) { return string(name); }
  bool binary(const Json::binary_t&) { unreachable(); }

  bool start_array(size_t) {
    require(open_.size() <= limits::template_value_nesting,
            "the JSON nests deeper than the limit of {} levels", limits::template_value_nesting);
    open_.emplace_back();
    return true;
  }
  bool end_array() { return add(close()); }

  bool start_object(size_t size) { return start_array(size); }
  bool end_object() {
    const List keys_and_values = close();
    Dict dict;
    for (size_t i = 0; i < keys_and_values.size(); i += 2)
      dict.set(keys_and_values[i], keys_and_values[i + 1]);
    return add(std::move(dict));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    const std::string_view message = error.what();  // Starts with an identifier in brackets.
    fail("not valid JSON: {}", escaped(message.substr(message.find("] ") + 2, 300)));
  }

  const Value& result() const { return open_[0][0]; }

 private:
  bool add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  bool long_integer(std::string_view digits) { return add(Value(std::make_shared<LongInteger>(digits))); }

  List close() {
    List items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::vector<List> open_{1};  // The document, and each array or object that has not ended.
};

}  // namespace

Value parse_json(std::string_view json) {
  ValueBuilder builder;
  // The parser would take a zero byte for the end.
  require(json.find('\0') == std::string_view::npos, "not valid JSON: it holds a zero byte");
  Json::sax_parse(json.data(), json.data() + json.size(), &builder);
  return builder.result();
}

}  // namespace wootz::jinja
