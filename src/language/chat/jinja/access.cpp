#include "language/chat/jinja/access.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/arithmetic.hpp"
#include "language/chat/jinja/comparison.hpp"
#include "language/chat/jinja/methods.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

bool is_indexed(const Value& value) {
  return value.is_string() || value.is_list_or_tuple() || value.object_as<Range>();
}

std::optional<Value> find_item(const Value& value, const Value& key) {
  if (value.is_dict()) {
    const Value* found = is_hashable(key) ? value.dict().find(key) : nullptr;
    return found ? std::optional(*found) : std::nullopt;
  }
  if (!key.is_integral() || !is_indexed(value)) return {};
  const auto size = static_cast<int64_t>(length(value));
  const int64_t index = key.as_integer() + (key.as_integer() < 0 ? size : 0);
  if (index < 0 || index >= size) return {};
  if (value.is_string()) return string_like(value, pick_characters(value.text(), index, 1, 1));
  return value.is_list_or_tuple() ? value.items()[index] : value.object_as<Range>()->at(index);
}

}  // namespace

std::optional<Value> find_attribute(const Value& value, std::string_view name) {
  value.require_defined();
  if (Object* object = value.object()) return object->attribute(name);
  if (value.is_group() && (name == "grouper" || name == "list")) return value.items()[name == "list"];
  return find_method(value, name);
}

Value get_attribute(const Value& value, const Text& name) {
  if (std::optional<Value> found = find_attribute(value, name.bytes())) return std::move(*found);
  const Value* item = value.is_dict() ? value.dict().find(name.bytes()) : nullptr;
  return item ? *item : Value::undefined(name);
}

Value get_item(const Value& value, const Value& key) {
  value.require_defined();
  if (std::optional<Value> found = find_item(value, key)) return std::move(*found);
  if (key.is_string())
    return find_attribute(value, key.text().bytes()).value_or(Value::undefined(key.text()));
  const std::string which = key.is_integral() ? std::to_string(key.as_integer()) : "with that key";
  return Value::undefined_because(fmt::format("the {} has no item {}", value.type_name(), which));
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  value.require_defined();
  require(is_indexed(value), "{} cannot be sliced", value.type_name());
  const auto size = static_cast<int64_t>(length(value));
  const int64_t stride = step.is_none() ? 1 : step.as_integer();
  const int64_t lowest = stride < 0 ? -1 : 0;
  const int64_t highest = size + lowest;
  const auto bound = [&](const Value& index, int64_t otherwise) {
    if (index.is_none()) return otherwise;
    return std::clamp(index.as_integer() + (index.as_integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t first = bound(start, stride < 0 ? highest : lowest);
  const int64_t last = bound(stop, stride < 0 ? lowest : highest);
  const size_t count = count_steps(first, last, stride);

  if (value.is_string()) return string_like(value, pick_characters(value.text(), first, stride, count));
  if (const Range* range = value.object_as<Range>()) return range->slice(first, last, stride);
  List items;
  if (stride == 1) {
    items = value.items().part(first, first + count);
  } else {
    for (size_t i = 0; i < count; ++i) items.push_back(value.items()[first + i * stride]);
  }
  return value.is_list() ? Value(std::move(items)) : Value::tuple(std::move(items));
}

std::optional<size_t> find_length(const Value& value) {
  if (value.is_undefined()) return 0;
  if (value.is_string()) return count_characters(value.text());
  if (value.is_list_or_tuple()) return value.items().size();
  if (value.is_dict()) return value.dict().size();
  return value.object() ? value.object()->length() : std::nullopt;
}

size_t length(const Value& value) {
  const std::optional<size_t> found = find_length(value);
  require(found.has_value(), "{} has no length", value.type_name());
  return *found;
}

bool is_iterable(const Value& value) {
  return value.object() ? value.object()->iterate() != nullptr : !value.is_none() && !value.is_number();
}

Iterator iterate(const Value& value) {
  spend(2);
  require(is_iterable(value), "{} is not iterable", value.type_name());
  if (value.object()) return value.object()->iterate();
  if (value.is_dict()) return DictView(value, DictView::Part::keys).iterate();
  if (value.is_string()) {
    return [text = value.text(), at = size_t{0}]() mutable -> std::optional<Value> {
      spend();
      if (at == text.size()) return {};
      const size_t begin = std::exchange(at, character_at(text.bytes(), at).end);
      return text.part(begin, at);
    };
  }
  return [items = value.is_undefined() ? List() : value.items(),
          at = size_t{0}]() mutable -> std::optional<Value> {
    spend();
    if (at == items.size()) return {};
    return items[at++];
  };
}

List to_list(const Value& value) {
  if (value.is_list_or_tuple()) return value.items();
  List items;
  for (const Iterator next = iterate(value); std::optional<Value> item = next();)
    items.push_back(std::move(*item));
  return items;
}

List unpack(const Value& value, size_t count) {
  List items = to_list(value);
  require(items.size() == count, "expected {} values to unpack, but got {}", count, items.size());
  return items;
}

Value call(const Value& callee, Arguments& arguments) {
  callee.require_defined();
  require(callee.object(), "{} cannot be called", callee.type_name());
  return callee.object()->call(arguments);
}

}  // namespace wootz::jinja
