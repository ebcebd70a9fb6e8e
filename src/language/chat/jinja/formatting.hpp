#pragma once

#include <string>

#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

// `pattern % values`.
Value format_with_percent(const Value& pattern, const Value& values);
// `pattern.format(*positional, **named)`.
Value format_with_braces(const Value& pattern, const List& positional, const Dict& named);

// The digits of a finite number, in the style 'e', 'f' or 'g' of printf.
std::string float_digits(double value, char style, int64_t precision);

}  // namespace wootz::jinja
