#pragma once

#include <cstring>

// Loads and stores at any address, whatever type the memory there has.

namespace wootz {

template <class T>
T load_unaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store_unaligned(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace wootz
