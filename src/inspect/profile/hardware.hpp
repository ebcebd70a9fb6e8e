#pragma once

#include "runtime/model.hpp"

namespace wootz::inspect {

// What a measurement was taken on.
struct Hardware {
  std::string device = "cpu";  // Or "cuda:0".
  std::string gpu;             // Its name, or empty.

  static Hardware of(const runtime::Model& model);
  // "device   cuda:0 (NVIDIA H100)" and a newline, or nothing for the CPU.
  std::string line() const;
};

}  // namespace wootz::inspect
