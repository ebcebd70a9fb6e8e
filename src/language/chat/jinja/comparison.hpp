#pragma once

#include <cstdint>
#include <string_view>

#include "language/chat/jinja/value.hpp"

// Python's truth, equality and order.

namespace wootz::jinja {

enum class Comparison : uint8_t { equal, not_equal, less, less_equal, greater, greater_equal, in, not_in };

bool is_true(const Value& value);
bool equal(const Value& a, const Value& b);
bool contains(const Value& container, const Value& item);
// Throws an Error for values that have no order.
bool compare(Comparison comparison, const Value& a, const Value& b);

// `items` in the order of their `keys`, and otherwise as they were.
List sorted(const List& items, const List& keys, bool reverse = false);

// Whether it can be a key of a dict.
bool is_hashable(const Value& value);
// Equal values have equal hashes. Throws an Error for one that is not hashable.
size_t hash(const Value& value);
size_t hash(std::string_view string);

}  // namespace wootz::jinja
