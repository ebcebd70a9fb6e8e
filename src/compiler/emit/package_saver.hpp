#pragma once

#include <future>

#include "compiler/compile.hpp"
#include "compiler/passes/pending_weights.hpp"
#include "runtime/package/package.hpp"

namespace wootz::emit {

// Saves a package, whose weights are packed and go to the disk, a few at a time, while its kernels are being
// compiled.
class PackageSaver {
 public:
  // Fails at once on a bad path.
  PackageSaver(const std::string& path, compiler::Options options);
  PackageSaver(const PackageSaver&) = delete;
  PackageSaver& operator=(const PackageSaver&) = delete;
  ~PackageSaver() { writer_.abandon(); }  // So that a failed compile does not wait for the weights.

  // For the one compile() or add_targets() that makes the program. It may leave placeholders for weights.
  const compiler::Options& options() const { return options_; }
  void write(const runtime::Program& program);
  // Gives the file its name, once it is on the disk.
  void commit() { file_.commit_durably(); }

 private:
  void write_weights(const runtime::Program& outline);

  passes::PendingWeights pending_;
  compiler::Options options_;
  AtomicFile file_;
  runtime::PackageWriter writer_{file_};
  std::future<void> weights_;  // Last, since destroying it waits for the thread that uses the rest.
};

}  // namespace wootz::emit
