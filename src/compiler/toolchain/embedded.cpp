#include "compiler/toolchain/embedded.hpp"

namespace wootz::kernels {

std::span<const Header> embedded_headers() {
  static constexpr Header headers[] = {
#include "embedded_headers.inc"
  };
  return headers;
}

}  // namespace wootz::kernels
