#pragma once

#include <cstdint>

namespace wootz {

// Where a step runs, or where a tensor's memory is.
enum class Device : uint8_t { cpu, cuda };

}  // namespace wootz
