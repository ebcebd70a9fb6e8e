#pragma once

#include "base/file.hpp"
#include "runtime/program.hpp"

// A package is a Program in one file, as docs/package-format.md describes.
// It holds native code, so it is trusted like a shared library. The checks are against damage.

namespace wootz::runtime {

// Whether the bytes start as a package does.
bool is_package(const Bytes& file);

// The program's bulk data points into `file`. Only the metadata and the code are read, and checked.
// Throws Error when the package is damaged or needs a later release.
Program read_package(const Bytes& file);

// Reads every byte. Throws Error, naming the part, if one is not as it was written.
void verify_package(const Bytes& file);

// Equal programs give equal bytes. The caller commits the file.
void write_package(const Program& program, AtomicFile& file);

}  // namespace wootz::runtime
