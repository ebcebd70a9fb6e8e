#pragma once

#include "runtime/program.hpp"
#include "wootz/precision.hpp"

// A program names its precision in an attachment, for tools to show. The runtime has no use for it.

namespace wootz::compiler {

inline constexpr std::string_view precision_attachment = "precision";

void attach_precision(runtime::Program& program, Precision precision);
// Empty if it was compiled without one. A later release may write other names, so it is not escaped or
// parsed.
std::string_view attached_precision(const runtime::Program& program);

}  // namespace wootz::compiler
