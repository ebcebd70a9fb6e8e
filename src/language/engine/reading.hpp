#pragma once

#include "language/engine/engine.hpp"

// Ways to read generations to their end. Each polls before it passes anything on.

namespace wootz::language {

// Runs them together, and passes on the parts of one after those of another. A part's `choice` counts through
// the replies of all.
void read_parts(std::span<Generation> generations, const std::function<void(const Reply& part)>& on_part,
                const Poll& poll);

// Passes on the text of a generation's only reply, and then its tool calls as tool_call_lines() has them.
Ending read_text(Generation generation, const std::function<void(const std::string& text)>& on_text,
                 const Poll& poll);

}  // namespace wootz::language
