#pragma once

#include <atomic>

#include "base/file.hpp"
#include "base/hash.hpp"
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

// The same in two parts, so that the weights need not wait for the C++ compiler.
class PackageWriter {
 public:
  explicit PackageWriter(AtomicFile& file) : file_(file) {}

  // `outline` is the program, but the shared objects of its `code` may be empty.
  void write_weights(const Program& outline);
  void write_rest(const Program& program);
  // Makes those fail at their next write. Any thread may call it.
  void abandon() { abandoned_ = true; }

 private:
  void write_at(uint64_t offset, std::string_view data);
  void write(std::string_view data);
  void write_out(std::string_view piece);

  AtomicFile& file_;
  std::atomic<bool> abandoned_ = false;
  std::string pending_;
  uint64_t written_ = 0;
  uint64_t segments_offset_ = 0;
  std::vector<Hash128> checksums_;  // Of the weights.
};

}  // namespace wootz::runtime
