#pragma once

#include <span>
#include <string_view>

namespace wootz::toolchain {

struct Header {
  std::string_view path;  // As generated code includes it: "compiler/cpu/kernels/vector.hpp".
  std::string_view text;
};

// Every header that generated code can include, as it was when Wootz was built.
std::span<const Header> embedded_headers();

}  // namespace wootz::toolchain
