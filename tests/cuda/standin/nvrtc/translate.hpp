#pragma once

#include <string>

namespace standin {

// Rewrites what macros cannot make C++ of: kernels, __shared__ variables and inline PTX. Lines keep their
// numbers. What it cannot translate becomes a failing static_assert that says why.
std::string translate(const std::string& cuda);

}  // namespace standin
