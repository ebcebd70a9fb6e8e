#include "runtime/staging.hpp"

#include "base/error.hpp"
#include "runtime/cuda/kernel_abi.hpp"

namespace wootz::runtime {
namespace {

void check_mutable(const Port& port, const TensorView& input) {
  if (!input.writable)
    fail("the model writes to input '{}', but it is read-only; pass a copy", escaped(port.name));
  if (is_dense(input)) return;
  for (size_t axis = 0; axis < input.strides.size(); ++axis) {
    if (input.strides[axis] != 0 || input.shape[axis] == 1) continue;
    fail("the model writes to input '{}', but it is broadcast along axis {}; pass a copy", escaped(port.name),
         axis);
  }
}

bool overlaps_mutated_input(const Entry& entry, std::span<const TensorView> inputs, size_t index) {
  const TensorView& input = inputs[index];
  bool overlaps = false;
  for (size_t other = 0; other < inputs.size(); ++other) {
    if (other == index || !entry.inputs[other].mutated || !may_overlap(input, inputs[other])) continue;
    // Strided views can interleave without sharing an element.
    const bool shares_elements =
        input.data == inputs[other].data || (is_dense(input) && is_dense(inputs[other]));
    if (entry.inputs[index].mutated && shares_elements) {
      fail("the model writes to inputs '{}' and '{}', but they share memory; pass a copy of one",
           escaped(entry.inputs[index].name), escaped(entry.inputs[other].name));
    }
    overlaps = true;
  }
  return overlaps;
}

bool is_aligned(const TensorView& input) {
  const int64_t alignment = input.device == Device::cpu ? byte_size(input.dtype) : abi::cuda_alignment;
  return (reinterpret_cast<intptr_t>(input.data) & (alignment - 1)) == 0;
}

}  // namespace

void grow(Bytes& block, size_t size) {
  if (block.data() != nullptr && block.size() >= size) return;
  block = {};  // So that the old and the new block are never held together.
  block = Bytes::allocate(size);
}

std::span<void* const> Staging::stage(const Entry& entry, std::span<const TensorView> inputs,
                                      GpuStaging* gpu) {
  addresses_.resize(inputs.size());
  if (copies_.size() < inputs.size()) copies_.resize(inputs.size());

  bool any_mutated = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (entry.inputs[i].mutated) check_mutable(entry.inputs[i], inputs[i]);
    any_mutated |= entry.inputs[i].mutated;
    if (inputs[i].device == Device::cpu || gpu != nullptr) continue;
    fail("input '{}' is on a GPU, but the model is on the CPU; move the input, or choose the device 'cuda'",
         escaped(entry.inputs[i].name));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    addresses_[i] = inputs[i].data;
    const bool overlaps = any_mutated && overlaps_mutated_input(entry, inputs, i);
    if (!overlaps && is_dense(inputs[i]) && is_aligned(inputs[i])) continue;
    if (gpu != nullptr && inputs[i].device == Device::cuda) {
      copies_on_gpu_.resize(copies_.size());
      gpu->copy_to_dense(inputs[i], copies_on_gpu_[i]);
      addresses_[i] = copies_on_gpu_[i].mutable_data();
      continue;
    }
    grow(copies_[i], dense_bytes(inputs[i]));
    copy_to_dense(inputs[i], copies_[i].mutable_data());
    addresses_[i] = copies_[i].mutable_data();
  }
  return addresses_;
}

void Staging::unstage(const Entry& entry, std::span<const TensorView> inputs, GpuStaging* gpu) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!entry.inputs[i].mutated || addresses_[i] == inputs[i].data) continue;
    if (gpu != nullptr && inputs[i].device == Device::cuda) {
      gpu->copy_from_dense(copies_on_gpu_[i], inputs[i]);
    } else {
      copy_from_dense(copies_[i].data(), inputs[i]);
    }
  }
}

}  // namespace wootz::runtime
