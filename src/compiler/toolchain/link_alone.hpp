#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wootz::toolchain {

// Makes an ELF shared object of one object file for x86-64 or aarch64, as `ld -shared -Bsymbolic` would, but
// without the milliseconds that it takes to start one. The symbols and unwind tables stay, for profilers.
//
// That takes only a layout, as long as every reference is to the object itself and relative to the program
// counter. For anything else it gives nothing, and the job is the linker's: an undefined symbol, a table of
// pointers, a constructor, debug information, or a damaged file.
std::optional<std::string> link_alone(std::string_view object);

}  // namespace wootz::toolchain
