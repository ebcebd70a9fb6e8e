#pragma once

#include <span>
#include <string>

#include "compiler/toolchain/embedded.hpp"

namespace wootz::toolchain {

// Gives `unit` as one file, in which each #include of one of the `headers` is replaced by those of its
// declarations that the unit may need. A small kernel needs a fifth of its headers, and parsing the rest
// would take as long as compiling it. Messages still have the original files and lines.
//
// A declaration at namespace scope is needed if the unit or a needed declaration has its name. So overloads
// and specialisations stay or go together, and the code comes out the same. Operators, `extern "C"` functions
// and whatever else has no plain name always stay. A declaration must not introduce two names, as `int a, b;`
// does.
std::string amalgamate(const Header& unit, std::span<const Header> headers);

}  // namespace wootz::toolchain
