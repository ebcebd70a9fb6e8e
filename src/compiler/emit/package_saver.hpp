#pragma once

#include <future>

#include "compiler/compile.hpp"
#include "runtime/package/package.hpp"

namespace wootz::emit {

// Saves a package, whose weights go to the disk while its kernels are being compiled.
class PackageSaver {
 public:
  // Fails at once on a bad path.
  PackageSaver(const std::string& path, compiler::Options options);
  PackageSaver(const PackageSaver&) = delete;
  PackageSaver& operator=(const PackageSaver&) = delete;
  ~PackageSaver() { writer_.abandon(); }  // So that a failed compile does not wait for the weights.

  // For the one compile() or add_targets() that makes the program.
  const compiler::Options& options() const { return options_; }
  void finish(const runtime::Program& program);

 private:
  compiler::Options options_;
  AtomicFile file_;
  runtime::PackageWriter writer_{file_};
  std::future<void> weights_;  // Last, since destroying it waits for the thread that uses the rest.
};

}  // namespace wootz::emit
