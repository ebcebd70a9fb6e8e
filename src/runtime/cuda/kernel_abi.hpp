#pragma once

// What the executor and generated CUDA code agree on. Generated code includes this file, so it includes
// nothing.

namespace wootz::abi {

// Raise it with any change to this file.
inline constexpr int cuda_version = 1;

// NVRTC has no __INT64_TYPE__.
using CudaIndex = long long;  // NOLINT(google-runtime-int)

// A failed check of the first kernel that had one. Kernels carry on with harmless values.
struct CudaFault {
  CudaIndex site = 0;  // CudaCall::site, or zero.
  CudaIndex check = 0;
  CudaIndex value = 0;
  CudaIndex limit = 0;
};

// The first argument of every kernel.
struct CudaCall {
  void* scratch;  // The step's own, aligned to 256 bytes.
  CudaFault* fault;
  CudaIndex site;  // Tells the launches of a call apart. Never zero.
};

// Every buffer starts at a multiple of this many bytes.
inline constexpr int cuda_alignment = 16;

// The argument of the kernel that copies a tensor with any strides to or from dense memory.
struct StridedCopy {
  static constexpr int most_axes = 16;
  char* strided;
  char* dense;
  CudaIndex elements;
  int element_bytes;
  int axes;
  bool to_dense;
  CudaIndex extents[most_axes];
  CudaIndex strides[most_axes];  // In elements.
};

}  // namespace wootz::abi
