#pragma once

#include <span>

#include "base/array.hpp"
#include "wootz/device.hpp"

namespace wootz {

// A tensor in someone else's memory, with any strides and any alignment.
struct TensorView {
  DType dtype = DType::f32;
  void* data = nullptr;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;  // In elements. Empty means dense and row-major.
  bool writable = false;
  Device device = Device::cpu;
  // False for bare values, such as made-up inputs, which stand for a tensor of whatever strides a model
  // needs.
  bool has_layout = true;

  static TensorView of(const Array& array) {
    return {array.dtype, array.bytes.mutable_data(), array.shape, {}, true, Device::cpu, false};
  }
};

// The size of a dense copy. Throws Error when that overflows.
size_t dense_bytes(const TensorView& view);
bool is_dense(const TensorView& view);

struct AddressRange {
  intptr_t begin = 0;
  intptr_t end = 0;

  bool overlaps(const AddressRange& other) const { return begin < other.end && other.begin < end; }
};

// From the lowest address of an element to just past the highest. Without elements, it overlaps nothing.
AddressRange address_range(const TensorView& view);
// Whether the lowest to the highest address of one reaches into that of the other.
bool may_overlap(const TensorView& a, const TensorView& b);
// Whether some byte is in both, which interleaved views may avoid. `runs` is working memory.
bool shares_memory(const TensorView& a, const TensorView& b, std::vector<AddressRange>& runs);

// Copies the elements to or from dense, row-major memory. Both are on the CPU.
void copy_to_dense(const TensorView& view, std::byte* dense);
void copy_from_dense(const std::byte* dense, const TensorView& view);

}  // namespace wootz
