#pragma once

#include "runtime/kernel_abi.hpp"
#include "runtime/program.hpp"

namespace wootz::runtime {

// What went wrong, without where.
std::string check_text(const Check& check, const abi::Fault& fault);

}  // namespace wootz::runtime
