#pragma once

#include <cstdint>

namespace wootz::language {

using Token = int32_t;

}  // namespace wootz::language
