#pragma once

#include "frontends/trace/executable.hpp"

// Why a trace had to be compiled, in words.

namespace wootz::trace {

// How it differs from the most alike of the cached traces that start at its line or have its structure.
std::string explain_miss(const Recording& recording, const std::vector<const Executable*>& cached);
std::string explain_eviction(size_t capacity);
// To add to those, for a trace whose sizes keep changing.
std::string_view explain_generality(const Executable& executable);

}  // namespace wootz::trace
