#pragma once

#include <string>
#include <string_view>

namespace wootz::language {

// The regular expression for a schema's `format`. It matches valid values only, though not the rarest
// spellings. It is empty if any text is valid, and null if the format is not known.
//
// With `is_bounded` it matches nothing longer than the usual maxLength, 254 for an email address and 2048 for
// a URI, so that such a length needs no automaton.
const std::string* pattern_of_format(std::string_view format, bool is_bounded);

}  // namespace wootz::language
