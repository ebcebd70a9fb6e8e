#pragma once

#include <unordered_map>

#include "codegen/generated_kernel.hpp"

namespace wootz::codegen::cpu {

// The distinct kernels of a program, so that sixty equal layers cost what one does.
class KernelSet {
 public:
  // The index of this kernel, or of an equal one.
  uint32_t add(const GeneratedKernel& kernel);

  // Takes the names of the model's modules and files out of symbols and comments.
  void strip();

  bool multiplies_bytes() const { return multiplies_bytes_; }
  std::vector<std::string> symbols() const;
  // Translation units that define every kernel. How they are cut does not depend on the machine, so that a
  // cache can be shared.
  std::vector<std::string> units() const;

 private:
  struct Entry {
    std::string symbol;
    std::string header;
    std::string body;
    std::string comment;
    size_t uses = 0;
  };
  std::vector<Entry> entries_;
  std::unordered_map<std::string, uint32_t> by_body_;
  bool multiplies_bytes_ = false;
};

}  // namespace wootz::codegen::cpu
