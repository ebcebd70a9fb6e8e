#pragma once

#include "device/abi.hpp"
#include "driver/context.hpp"
#include "driver/machine.hpp"

namespace standin {

struct Function {
  const Context* context;
  std::string name;
  const Kernel* kernel;  // Null once its module is unloaded.
  std::optional<size_t> opted_in_shared_bytes;
  unsigned runs = 0;
};

// It must be loaded, in the current context.
const std::shared_ptr<Function>& function_of(CUfunction handle);

}  // namespace standin
