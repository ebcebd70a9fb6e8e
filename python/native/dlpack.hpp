#pragma once

#include <nanobind/ndarray.h>

#include "arrays.hpp"

// DLPack, by which any library can hand over its arrays.

namespace wootz::python::dlpack {

using Description = nb::dlpack::dltensor;

// The layout of DLManagedTensorVersioned.
struct Managed {
  static constexpr uint64_t read_only = 1;
  static constexpr uint64_t copied = 2;

  uint32_t major_version = 1;
  uint32_t minor_version = 0;
  void* context = nullptr;
  void (*deleter)(Managed*) = nullptr;
  uint64_t flags = 0;
  Description tensor;
};

// Valid while the tensor lives.
Description description_of(const Tensor& tensor);
// Undefined unless it is on the CPU or on a CUDA GPU, with a dtype that we have.
BorrowedArray borrow(const Description& description, bool is_writable, nb::handle owner);
// Through __dlpack__. Before version 1 that could not say whether an array may be written to.
BorrowedArray borrow(nb::handle array, bool is_known_writable);
// From what that gives.
BorrowedArray borrow_capsule(nb::handle capsule, bool is_known_writable);
// An object with __dlpack__, which knows nothing of streams.
nb::object give(const Tensor& tensor);

}  // namespace wootz::python::dlpack
