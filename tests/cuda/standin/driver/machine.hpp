#pragma once

#include <cstddef>

#include "standin.hpp"

namespace standin {

inline Machine& machine() { return *standin_machine(); }
inline Counts& counts() { return *standin_counts(); }

// The limits of NVIDIA's programming guide.
inline constexpr unsigned max_block_threads = 1024;
inline constexpr unsigned max_block_depth = 64;
inline constexpr unsigned max_grid_width = 0x7fffffff;
inline constexpr unsigned max_grid_height = 65535;  // And depth.
inline constexpr size_t max_parameter_bytes = 4096;
inline constexpr size_t default_shared_bytes = 48 << 10;
inline constexpr size_t most_shared_bytes = 227 << 10;  // On any chip.

// What a block can have on this chip by opting in.
size_t max_shared_bytes();

}  // namespace standin
