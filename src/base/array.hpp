#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "base/dtype.hpp"

namespace wootz {

// Concrete tensor data in host memory, dense and row-major. Copies share the elements.
struct Array {
  DType dtype = DType::f32;
  std::vector<int64_t> shape;
  Bytes bytes;

  // Uninitialised. Throws Error when the shape is negative or too large.
  static Array allocate(DType dtype, std::vector<int64_t> shape);

  int64_t element_count() const { return static_cast<int64_t>(bytes.size()) / byte_size(dtype); }

  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  std::span<T> mutable_elements() const {
    return {reinterpret_cast<T*>(bytes.mutable_data()), bytes.size() / sizeof(T)};
  }
};

}  // namespace wootz
