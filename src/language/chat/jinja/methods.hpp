#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "language/chat/jinja/arguments.hpp"

namespace wootz::jinja {

// Python's method of a string, list, tuple or dict, bound to it. As in Jinja's immutable sandbox, one that
// would change its value is undefined.
std::optional<Value> find_method(const Value& value, std::string_view name);

std::span<const Builtin> string_methods();
// `dict.fromkeys`, which ignores its subject.
Value from_keys(const Value& subject, const Arguments& arguments);

}  // namespace wootz::jinja
