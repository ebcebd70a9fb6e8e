#pragma once

#include "language/chat/jinja/syntax.hpp"

namespace wootz::jinja {

// Gives each variable its slot, and finds filters and tests. Throws an Error with the line.
//
// Jinja's scopes are static. A scope owns each name that it assigns, starting from the outer scope's value,
// so an assignment in a loop is gone by the next pass. `if` makes no scope.
void resolve_names(Node& root);

}  // namespace wootz::jinja
