#include "runtime/staging.hpp"

#include "base/error.hpp"
#include "base/self_overlap.hpp"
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
  if (overlaps_itself(input.shape, input.strides))
    fail("the model writes to input '{}', but its elements share memory; pass a copy", escaped(port.name));
}

// The model was compiled for separate inputs, so it would miss a write through one that shows in another.
void check_unshared(const Entry& entry, std::span<const TensorView> inputs, size_t written,
                    std::vector<AddressRange>& runs) {
  for (size_t other = 0; other < inputs.size(); ++other) {
    if (other == written || !shares_memory(inputs[written], inputs[other], runs)) continue;
    fail("the model writes to input '{}', but it and input '{}' share memory; pass a copy of one",
         escaped(entry.inputs[written].name), escaped(entry.inputs[other].name));
  }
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

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (entry.inputs[i].mutated) {
      check_mutable(entry.inputs[i], inputs[i]);
      check_unshared(entry, inputs, i, runs_);
    }
    if (inputs[i].device == Device::cpu || gpu != nullptr) continue;
    fail("input '{}' is on a GPU, but the model is on the CPU; move the input, or choose the device 'cuda'",
         escaped(entry.inputs[i].name));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    addresses_[i] = inputs[i].data;
    if (is_dense(inputs[i]) && is_aligned(inputs[i])) continue;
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
