#pragma once

#include <memory>
#include <string>

#include "base/file.hpp"
#include "runtime/cpu/kernel_abi.hpp"

namespace wootz::runtime {

// A shared object loaded from memory. Its symbols stay local, so libraries with equal names coexist.
class Library {
 public:
  explicit Library(const Bytes& shared_object);

  // Valid while this object lives. Throws Error when the symbol is missing.
  abi::Kernel kernel(const std::string& symbol) const;

 private:
  Descriptor file_;  // Held open so that its path names this code alone, and debuggers can read it.
  std::shared_ptr<void> handle_;
};

}  // namespace wootz::runtime
