#pragma once

#include "runtime/program.hpp"
#include "runtime/tensor_view.hpp"

namespace wootz::runtime {

// Makes `block` at least `size` bytes long, dropping its contents if it has to grow.
void grow(Bytes& block, size_t size);

// Kernels take inputs that are dense, aligned to their element size, and changed through no other input.
// This gives them a copy of each input that is not.
class Staging {
 public:
  // Returns the address that kernels get for each input, valid until the next call.
  std::span<void* const> stage(const Entry& entry, std::span<const TensorView> inputs);
  // Writes the copies of mutated inputs back.
  void unstage(const Entry& entry, std::span<const TensorView> inputs) const;

 private:
  std::vector<void*> addresses_;
  std::vector<Bytes> copies_;
};

}  // namespace wootz::runtime
