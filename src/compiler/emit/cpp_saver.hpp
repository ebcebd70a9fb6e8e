#pragma once

#include "base/atomic_folder.hpp"
#include "compiler/compile.hpp"

namespace wootz::emit {

// Saves a model as a folder of C++ and weights, whole or not at all, and runs no C++ compiler. The folder's
// name goes into the names of its files, function and CMake targets.
class CppSaver {
 public:
  // Fails at once on a bad path. If the options name no target, the folder gets every named one.
  CppSaver(const std::string& path, compiler::Options options);

  // For the compile() whose result is to be saved.
  const compiler::Options& options() const { return options_; }
  void finish(const compiler::Compiled& compiled);

 private:
  compiler::Options options_;
  AtomicFolder folder_;
};

}  // namespace wootz::emit
