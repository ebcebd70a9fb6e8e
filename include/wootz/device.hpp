#pragma once

#include <cstdint>

namespace wootz {

// Where a step runs. Packages store these numbers.
enum class Device : uint8_t { cpu };

}  // namespace wootz
