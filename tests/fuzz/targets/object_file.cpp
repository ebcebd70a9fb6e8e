// The input is an ELF object file, as from a C++ compiler.

#include "base/error.hpp"
#include "compiler/toolchain/link_alone.hpp"
#include "fuzz/target.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const std::optional<std::string> linked = toolchain::link_alone(input.text());
  require(linked.has_value(), "it is left to the linker");
  expect(linked->starts_with("\177ELF"), "the result has lost its header");
}
