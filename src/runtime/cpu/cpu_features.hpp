#pragma once

#include "runtime/cpu/target.hpp"

namespace wootz::runtime {

// What this CPU or its operating system lacks for a target of its own family, as in "AVX2" and "FMA".
std::vector<std::string_view> missing_features(Target target);

// For abi::Call.
bool likes_one_stream();

}  // namespace wootz::runtime
