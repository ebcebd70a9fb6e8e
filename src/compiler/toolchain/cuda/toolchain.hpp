#pragma once

#include "compiler/toolchain/toolchain.hpp"
#include "runtime/cuda/program.hpp"

namespace wootz::toolchain::cuda {

inline constexpr int oldest_chip = 80;

// The chip to compile for so that the code runs on this one: itself, or else the latest that NVRTC knows.
// Throws a Failure if it is too old.
int compilable_chip(int chip);

struct Modules {
  std::vector<runtime::cuda::Code> code;  // A cubin for each chip, and then the PTX of the latest.
  size_t compiled_units = 0;              // Those that the cache did not have.
};

// Compiles each translation unit for each chip, several at a time. The options' compiler plays no part.
Modules build_modules(const std::vector<std::string>& units, std::vector<int> chips,
                      const ToolchainOptions& options);

}  // namespace wootz::toolchain::cuda
