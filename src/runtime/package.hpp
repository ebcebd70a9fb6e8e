#pragma once

#include "base/file.hpp"
#include "runtime/program.hpp"

// A package is a Program in one file: a header, a FlatBuffer (package.fbs), then code and weights.
// It holds native code, so it is trusted like a shared library. The checks are against damage.

namespace wootz::runtime {

// Whether the bytes start as a package does.
bool is_package(const Bytes& file);

// The program's code and weights point into `file`, and the weights are not touched.
// Throws Error when the package is damaged or of another version.
Program read_package(const Bytes& file);

// Equal programs give equal bytes. The caller commits the file.
void write_package(const Program& program, AtomicFile& file);

}  // namespace wootz::runtime
