#pragma once

#include <cstdint>
#include <string_view>

namespace wootz {

// Takes "1048576", "512M" and "1.5GiB". kB, MB, GB and TB are powers of 1000, and the other units of 1024.
int64_t parse_byte_size(std::string_view text);

}  // namespace wootz
