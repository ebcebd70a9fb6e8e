#pragma once

#include <atomic>
#include <functional>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "runtime/program.hpp"

// A package is a Program in one file, as docs/reference/package-format.md describes.
// It holds native code, so it is trusted like a shared library. The checks are against damage.

namespace wootz::runtime {

// Whether the bytes start as a package does.
bool is_package(const Bytes& file);

// Throws Error if the path, or a symbolic link that it leads through, is named like a file that is safe to
// open without trusting it, such as "model.gguf". No package is read or written under such a name.
void require_package_name(const std::string& path);

// How a package's file gets into memory.
enum class Loading : uint8_t {
  copy,  // Into private memory, which nothing that happens to the file can reach.
  map,   // Unrelated processes share it, so the file must not be written while it is loaded.
};

struct Package {
  Bytes bytes;
  Program program;  // Its bulk data points into `bytes`.
};

// Each of these checks every byte, on all threads. It throws Error, naming the part, if one is not as it was
// written, and also if the package needs a later release.
Package load_package(const ReadOnlyFile& file, Loading loading);
Program read_package(const Bytes& file);
void verify_package(const Bytes& file);

// Reads neither weights nor initial states. They have their sizes, but are zeros, so the program must not
// run.
Program read_package_without_weights(const ReadOnlyFile& file);

// Equal programs give equal bytes. The caller commits the file.
void write_package(const Program& program, AtomicFile& file);

// The same in two parts, so that the weights need not wait for the C++ compiler.
class PackageWriter {
 public:
  explicit PackageWriter(AtomicFile& file) : file_(file) {}

  // `outline` is the program, but the shared objects of its `code` may be empty. If there is a `next_weight`,
  // it gives each weight in turn, and only the sizes of the program's count.
  void write_weights(const Program& outline, const std::function<Bytes()>& next_weight = {});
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
