#pragma once

#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// torch.export drops a contiguous() that changed nothing for the example, so `y = x.contiguous(); y += 1`
// arrives as a write to `x`. Only the lines of `forward` in the stack traces can tell the two apart. This
// says whether they suggest it: one that uses the argument `input` makes it contiguous, or calls it something
// else.
bool may_hide_copy(const ExportedProgram& program, const std::string& input);

}  // namespace wootz::pt2
