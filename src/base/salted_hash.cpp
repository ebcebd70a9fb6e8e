#include "base/salted_hash.hpp"

#include <random>

#include "base/hash.hpp"

namespace wootz {

uint32_t salted_hash(std::string_view text) {
  static const uint64_t salt = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random() | 1;
  }();
  return hash128(text).low * salt >> 32;
}

}  // namespace wootz
