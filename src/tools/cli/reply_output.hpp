#pragma once

#include "language/engine/engine.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {

// The text as it is, unless `descriptor` is a terminal: a model can be led to write anything, and must not
// command one.
std::string safe_for(int descriptor, std::string_view text);

// Prints the text as it comes, or each whole reply as JSON, as the arguments ask. Gives the first reply. An
// Interruption only ends it early, and leaves it with no ending.
Reply print_replies(language::Generation generation, const Arguments& arguments);

}  // namespace wootz::cli
