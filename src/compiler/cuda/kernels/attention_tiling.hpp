#pragma once

// The sizes that the kernels of attention and their schedule agree on.
namespace wootz::kernels::attention_tiling {

inline constexpr int threads = 256;

// Many queries. The threads form a square, and a tile of keys or of columns has four for each along a side.
inline constexpr int side = 16;
inline constexpr int tile = 4 * side;
// Of rows in shared memory. Four more floats spread a column over all banks.
inline constexpr int pitch = tile + 4;

// One token. In scoring, each team of threads takes this many keys at a time.
inline constexpr int keys_per_team = 4;
// Each has a warp for its softmax.
inline constexpr int most_heads = 8;

}  // namespace wootz::kernels::attention_tiling
