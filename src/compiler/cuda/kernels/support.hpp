#pragma once

#include "compiler/cuda/kernels/types.hpp"

// The kernels that the executor launches by itself. They are the same for every model.
namespace wootz::kernels {

template <class Element>
WOOTZ_INLINE void copy_element(const abi::StridedCopy& copy, Index strided, Index dense) {
  Element& outside = reinterpret_cast<Element*>(copy.strided)[strided];
  Element& inside = reinterpret_cast<Element*>(copy.dense)[dense];
  (copy.to_dense ? inside : outside) = copy.to_dense ? outside : inside;
}

extern "C" __global__ void __launch_bounds__(256)
    wootz_copy_strided(const __grid_constant__ abi::StridedCopy copy) {
  const Index step = static_cast<Index>(gridDim.x) * blockDim.x;
  for (Index i = static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; i < copy.elements; i += step) {
    Index position = 0;
    Index rest = i;
    for (int axis = copy.axes - 1; axis >= 0; rest /= copy.extents[axis--])
      position += rest % copy.extents[axis] * copy.strides[axis];
    if (copy.element_bytes == 1) copy_element<u8>(copy, position, i);
    if (copy.element_bytes == 2) copy_element<u16>(copy, position, i);
    if (copy.element_bytes == 4) copy_element<u32>(copy, position, i);
    if (copy.element_bytes == 8) copy_element<u64>(copy, position, i);
  }
}

}  // namespace wootz::kernels
