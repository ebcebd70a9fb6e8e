#pragma once

#include <cstdint>
#include <string_view>

namespace wootz {

// For tables whose keys come from a file. It differs in each process, so no file can be made to collide.
uint32_t salted_hash(std::string_view text);

}  // namespace wootz
