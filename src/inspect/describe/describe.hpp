#pragma once

#include "inspect/describe/placement.hpp"

// Programs in words and as JSON (see docs/reference/command.md). Each result ends with a newline and is safe
// to show on a terminal.

namespace wootz::inspect {

std::string describe(const runtime::Program& program);
std::string describe_as_json(const runtime::Program& program, const std::optional<Placement>& placement = {});

// "forward(x: float32[s0, 3]) -> (y: float32[s0])"
std::string signature_text(const runtime::Entry& entry);

}  // namespace wootz::inspect
