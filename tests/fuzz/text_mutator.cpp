// Most changes to a byte break the syntax of a text, so most mutations change a whole word or number instead.

#include "support/mutation.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  return wootz::test::mutated({data, data + size}, seed).copy(reinterpret_cast<char*>(data), capacity);
}
// NOLINTEND(readability-identifier-naming)
