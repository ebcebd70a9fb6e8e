#pragma once

#include <algorithm>
#include <numeric>

#include "base/array.hpp"
#include "base/error.hpp"

namespace wootz::test {

template <class T>
Array array_of(DType dtype, std::vector<int64_t> shape, const std::vector<T>& values) {
  Array array = Array::allocate(dtype, std::move(shape));
  invariant(array.bytes.size() == values.size() * sizeof(T), "the values fill the shape");
  std::ranges::copy(values, array.mutable_elements<T>().begin());
  return array;
}

inline Array floats(std::vector<int64_t> shape, const std::vector<float>& values) {
  return array_of(DType::f32, std::move(shape), values);
}

inline Array int64s(std::vector<int64_t> shape, const std::vector<int64_t>& values) {
  return array_of(DType::i64, std::move(shape), values);
}

// float32 0, 1, 2 and so on.
inline Array counting(std::vector<int64_t> shape) {
  Array array = Array::allocate(DType::f32, std::move(shape));
  const std::span<float> elements = array.mutable_elements<float>();
  std::iota(elements.begin(), elements.end(), 0.0F);
  return array;
}

template <class T = float>
std::vector<T> values_of(const Array& array) {
  return {array.elements<T>().begin(), array.elements<T>().end()};
}

}  // namespace wootz::test
