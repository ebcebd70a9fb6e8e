#pragma once

#include "runtime/program.hpp"

namespace wootz::cli {

// The inputs that may be given without their names, in the order in which the model's function takes them.
// An export does not record where its keyword arguments stand.
std::vector<size_t> positional_inputs(const runtime::Entry& entry);

}  // namespace wootz::cli
