#pragma once

#include <cstdint>

namespace wootz {

// What a compile keeps for people to read.
enum class KeepIntermediate : uint8_t {
  none,
  pipeline,  // The input, the IR after each pipeline, the generated source and the compiler's commands.
  pass,      // Also the IR after every pass.
  changed,   // The same, but only after passes that changed it.
};

}  // namespace wootz
