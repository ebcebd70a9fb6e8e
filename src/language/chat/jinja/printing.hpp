#pragma once

#include <string>
#include <string_view>

#include "language/chat/jinja/value.hpp"

// Python's str and repr. The brackets and quotes that they add follow from the data, so they are untrusted.

namespace wootz::jinja {

Text str(const Value& value);
Text repr(const Value& value);
// The fewest digits that read back as the same number.
std::string float_repr(double value);

// The start of a text, made safe for an error message.
std::string excerpt(std::string_view text);

}  // namespace wootz::jinja
