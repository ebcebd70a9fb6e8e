#pragma once

#include "base/block_layout.hpp"

// The sizes that the kernels for packed weights and their schedule agree on.
namespace wootz::kernels::blocks {

// Depth is taken in stretches of eight runs. A run is the depth of one tensor-core instruction: 32 codes or
// 8 floats. Only the last stretch of a panel may be short.
inline constexpr int stretch_runs = 8;
constexpr int run_steps(BlockFormat format) { return format.is_float() ? 8 : BlockLayout::run; }
constexpr int stretch_steps(BlockFormat format) { return stretch_runs * run_steps(format); }
constexpr int stretch_bytes(BlockFormat format) {
  return stretch_steps(format) / format.block_weights() * BlockLayout(format).bytes;
}

// A record is one stretch of one row, ready for the tensor cores: 32 bytes for each run, and then each run's
// scale. Its size also puts neighbouring rows in different banks of shared memory.
inline constexpr int record_run_bytes = 32;
inline constexpr int record_scales = stretch_runs * record_run_bytes;
inline constexpr int record_bytes = record_scales + stretch_runs * 4;

// A tile has one warp for each panel, and its height is a multiple of the rows of an instruction.
inline constexpr int tile_panels = 4;
inline constexpr int band_rows = 8;
// A tile is copied in one stretch ahead, so shared memory has two of these.
constexpr int stage_bytes(BlockFormat format, int height) {
  return height * record_bytes + tile_panels * stretch_bytes(format);
}

}  // namespace wootz::kernels::blocks
