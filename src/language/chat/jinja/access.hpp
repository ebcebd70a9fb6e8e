#pragma once

#include <optional>

#include "language/chat/jinja/object.hpp"
#include "language/chat/jinja/value.hpp"

// Reaching into values, by the rules of Jinja's sandbox. What is not there is undefined.

namespace wootz::jinja {

// A method or attribute, but no item of a dict.
std::optional<Value> find_attribute(const Value& value, std::string_view name);
// `value.name`: an attribute, or else an item.
Value get_attribute(const Value& value, const Text& name);
// `value[key]`: an item, or else an attribute.
Value get_item(const Value& value, const Value& key);
// `value[start:stop:step]`, with None for what is left out.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

// Nothing if it has none.
std::optional<size_t> find_length(const Value& value);
size_t length(const Value& value);

bool is_iterable(const Value& value);
Iterator iterate(const Value& value);
List to_list(const Value& value);
// Throws an Error unless there are exactly so many items.
List unpack(const Value& value, size_t count);

Value call(const Value& callee, Arguments& arguments);

}  // namespace wootz::jinja
