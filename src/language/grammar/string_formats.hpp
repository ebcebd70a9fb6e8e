#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wootz::language {

// The regular expression for a schema's `format`. It matches valid values only, though not the rarest
// spellings. It is empty if any text is valid, and null if the format is not known.
//
// Where `max_length` is too high for an automaton, the expression itself matches nothing longer.
const std::string* pattern_of_format(std::string_view format, int64_t max_length);

}  // namespace wootz::language
