#pragma once

#include <string_view>

#include "language/chat/jinja/syntax.hpp"

namespace wootz::jinja {

// Gives the template's scope, whose names are not yet resolved. Throws an Error with the line.
Node parse(std::string_view source);

}  // namespace wootz::jinja
