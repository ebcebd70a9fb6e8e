// The input is a .npy file.

#include "formats/npy/npy.hpp"

#include "fuzz/target.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const Array array = npy::parse_npy(input).array;
  expect(static_cast<int64_t>(array.bytes.size()) == array.element_count() * byte_size(array.dtype),
         "the array's shape does not match its bytes");
}
