#pragma once

#include <cstdint>

namespace wootz::generation {

using Token = int32_t;

}  // namespace wootz::generation
