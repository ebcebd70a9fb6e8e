#include "language/chat/jinja/methods.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/object.hpp"

namespace wootz::jinja {
namespace {

Value copy(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return self.is_dict() ? Value(self.dict()) : self;
}

Value count(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind_positional({"value"});
  int64_t found = 0;
  for (const Value& item : self.items()) found += equal(item, *wanted);
  return Value::integer(found);
}

Value index(const Value& self, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind_positional({"value", "start?", "stop?"});
  const auto size = static_cast<int64_t>(self.items().size());
  const auto bound = [&](int64_t at) { return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size); };
  for (int64_t i = bound(start.integer_or(0)), end = bound(stop.integer_or(size)); i < end; ++i) {
    if (equal(self.items()[i], *wanted)) return Value::integer(i);
  }
  fail("`index` did not find the value");
}

Value get(const Value& self, const Arguments& arguments) {
  const auto [key, otherwise] = arguments.bind_positional({"key", "default?"});
  const Value* found = self.dict().find(*key);
  return found ? *found : otherwise.value_or({});
}

template <DictView::Part part>
Value view(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value(std::make_shared<DictView>(self, part));
}

constexpr Builtin tuple_methods[] = {{"count", count}, {"index", index}};
constexpr Builtin list_methods[] = {{"copy", copy}, {"count", count}, {"index", index}};
constexpr Builtin dict_methods[] = {
    {"copy", copy},
    {"fromkeys", from_keys},
    {"get", get},
    {"items", view<DictView::Part::items>},
    {"keys", view<DictView::Part::keys>},
    {"values", view<DictView::Part::values>},
};

constexpr std::string_view list_mutators[] = {"append", "clear",  "extend",  "insert",
                                              "pop",    "remove", "reverse", "sort"};
constexpr std::string_view dict_mutators[] = {"clear", "pop", "popitem", "setdefault", "update"};
constexpr std::string_view number_attributes[] = {
    "as_integer_ratio", "bit_count", "bit_length", "conjugate", "denominator",
    "from_bytes",       "fromhex",   "hex",        "imag",      "is_integer",
    "numerator",        "real",      "to_bytes"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::span<const Builtin> methods_of(const Value& value) {
  if (value.is_string()) return string_methods();
  if (value.is_dict()) return dict_methods;
  if (value.is_list()) return list_methods;
  if (value.is_list_or_tuple()) return tuple_methods;
  return {};
}

}  // namespace

Value from_keys(const Value&, const Arguments& arguments) {
  const auto [keys, value] = arguments.bind_positional({"iterable", "value?"});
  Dict dict;
  for (const Value& key : to_list(*keys)) dict.set(key, value.value_or({}));
  return dict;
}

std::optional<Value> find_method(const Value& value, std::string_view name) {
  if (const Builtin* method = find_builtin(methods_of(value), name)) {
    return make_function(method->name, value.nesting(),
                         [method, value](Arguments& arguments) { return (*method)(value, arguments); });
  }
  if ((value.is_list() && is_among(list_mutators, name)) ||
      (value.is_dict() && is_among(dict_mutators, name))) {
    return Value::undefined_because(
        fmt::format("`{}` would change a {}, which a template may not do", name, value.type_name()));
  }
  require(!value.is_number() || !is_among(number_attributes, name), "`{}` of a number is not supported",
          name);
  return {};
}

}  // namespace wootz::jinja
