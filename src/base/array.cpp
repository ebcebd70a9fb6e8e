#include "base/array.hpp"

#include "base/error.hpp"

namespace wootz {

Array Array::allocate(DType dtype, std::vector<int64_t> shape) {
  int64_t size = byte_size(dtype);
  for (const int64_t extent : shape) {
    require(extent >= 0, "a tensor cannot have the negative size {}", extent);
    require(!__builtin_mul_overflow(size, extent, &size), "a tensor of more than 2^63 bytes is too large");
  }
  return {dtype, std::move(shape), Bytes::allocate(static_cast<size_t>(size))};
}

}  // namespace wootz
