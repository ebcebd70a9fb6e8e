#pragma once

#include "base/tensor_view.hpp"
#include "runtime/program.hpp"

namespace wootz::runtime {

// Makes `block` at least `size` bytes long, dropping its contents if it has to grow.
void grow(Bytes& block, size_t size);

// The same copies as tensor_view.hpp makes, within a GPU.
class GpuStaging {
 public:
  // `dense` grows as needed.
  virtual void copy_to_dense(const TensorView& view, Bytes& dense) = 0;
  virtual void copy_from_dense(const Bytes& dense, const TensorView& view) = 0;

 protected:
  ~GpuStaging() = default;
};

// Kernels take inputs that are dense and aligned. This gives them a copy of each input that is not, and
// refuses one that would change through another.
class Staging {
 public:
  // Returns the address that kernels get for each input, valid until the next call.
  std::span<void* const> stage(const Entry& entry, std::span<const TensorView> inputs,
                               GpuStaging* gpu = nullptr);
  // Writes the copies of mutated inputs back.
  void unstage(const Entry& entry, std::span<const TensorView> inputs, GpuStaging* gpu = nullptr) const;

 private:
  std::vector<void*> addresses_;
  std::vector<AddressRange> runs_;
  std::vector<Bytes> copies_;
  std::vector<Bytes> copies_on_gpu_;
};

}  // namespace wootz::runtime
