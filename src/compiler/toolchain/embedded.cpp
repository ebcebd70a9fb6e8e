#include "compiler/toolchain/embedded.hpp"

namespace wootz::toolchain {

std::span<const Header> embedded_headers() {
  static constexpr Header headers[] = {
#include "embedded_headers.inc"
  };
  return headers;
}

}  // namespace wootz::toolchain
