#pragma once

#include <optional>

#include "runtime/library.hpp"
#include "runtime/program.hpp"

namespace wootz::runtime {

// A program with its code loaded. It never changes, so any number of contexts and threads may share it.
class Model {
 public:
  // Loads the code for `target`, or else the fastest that this CPU runs. Throws Error when there is none.
  explicit Model(Program program, std::optional<Target> target = {});

  const Program& program() const { return program_; }
  abi::Kernel kernel(uint32_t index) const { return kernels_[index]; }

 private:
  Program program_;
  std::optional<Library> library_;  // A model that only passes values through has no kernels.
  std::vector<abi::Kernel> kernels_;
};

}  // namespace wootz::runtime
