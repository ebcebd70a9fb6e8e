#pragma once

#include "runtime/program.hpp"

namespace wootz::runtime {

// Throws Error unless every index and enumerator in the program is in range. The executor relies on this.
void validate(const Program& program);

}  // namespace wootz::runtime
