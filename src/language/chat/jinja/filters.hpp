#pragma once

#include <span>
#include <string_view>

#include "language/chat/jinja/arguments.hpp"

namespace wootz::jinja {

// Jinja's filters and tests. Null if it has none of that name.
const Builtin* find_filter(std::string_view name);
const Builtin* find_test(std::string_view name);

// The same, but throw an Error.
const Builtin& filter_named(std::string_view name);
const Builtin& test_named(std::string_view name);

std::span<const Builtin> text_filters();
std::span<const Builtin> sequence_filters();

}  // namespace wootz::jinja
