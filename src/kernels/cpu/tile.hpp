#pragma once

#include "kernels/cpu/loops.hpp"

// The register tile under every matmul, convolution and attention. Its loops are compiled once for each
// target, from tile_loops.hpp; a model's own kernels only say where the operands are and what to do with the
// sums.
namespace wootz::kernels {

// As many accumulators as leave registers for one row of the right operand and one element of the left.
inline constexpr int tile_panels = lanes == panel_width ? block_panels : 1;
inline constexpr int tile_rows = lanes == 4 && vector_registers == 16 ? 2 : 6;

// A stretch of depth in a row of the left operand: `taps` runs of `run` elements.
struct Depth {
  Index run = 0;
  Index step = 1;
  Index taps = 1;
  Index tap_stride = 0;
};

// The right operand. Along the depth, it moves by `step` through all taps.
struct Panels {
  const f32* data = nullptr;
  Index count = 0;
  Index stride = 0;
  Index step = panel_width;
};

struct Tile {
  const f32* left[tile_rows];
  Depth depth;
  Panels right;
  f32* sums;  // Rows are block_width apart.
  bool accumulates;
  // Each step of depth asks for this address, then moves it on.
  const char* prefetch;
  Index prefetch_step_bytes;
};

using TileLoop = void (*)(const Tile& tile);
struct TileLoops {
  TileLoop by_shape[tile_rows][tile_panels];
};
[[gnu::visibility("hidden")]] extern const TileLoops tile_loops;

// Spreads the prefetching of some panels evenly over a number of tiles, so that memory is never idle or
// swamped.
class PrefetchPlan {
 public:
  WOOTZ_INLINE PrefetchPlan(const Panels& next, Index next_depth, Index depth, Index tiles)
      : next_(next), parts_(greatest(tiles / greatest(next.count, 1), 1)) {
    part_bytes_ = ceil_divide(next_depth, parts_) * panel_width * Index{sizeof(f32)};
    step_bytes_ = least(ceil_divide(part_bytes_, greatest(depth, 1)), panel_width * sizeof(f32));
  }

  WOOTZ_INLINE void assign(Tile& tile) {
    const bool more = panel_ < next_.count;
    const f32* panel = more ? next_.data + panel_ * next_.stride : tile.sums;
    tile.prefetch = reinterpret_cast<const char*>(panel) + part_ * part_bytes_;
    tile.prefetch_step_bytes = more ? step_bytes_ : 0;
    if (!more || ++part_ < parts_) return;
    part_ = 0;
    ++panel_;
  }

 private:
  Panels next_;
  Index parts_;
  Index part_bytes_;
  Index step_bytes_;
  Index panel_ = 0;
  Index part_ = 0;
};

// The product of some rows of the left operand with up to block_panels panels.
struct Block {
  Index rows = 0;
  Depth depth;
  Panels right;
  f32* sums = nullptr;
  bool accumulates = false;
  // What the next block will read.
  Panels next;
  Index next_depth = 0;
};

// Takes left(row) for the start of each row. Calls before(first row, rows, first column, columns) ahead of
// each tile, and after(...) while its sums are still in the nearest cache.
template <class Left, class Before, class After>
WOOTZ_INLINE void multiply_block(const Block& block, Left left, Before before, After after) {
  // Heights differ by at most one, since a last tile of one row would take as long as one of three.
  const Index tiles = ceil_divide(block.rows, tile_rows);
  if (tiles == 0) return;
  const Index short_height = block.rows / tiles;
  const Index tall_tiles = block.rows % tiles;
  PrefetchPlan plan(block.next, block.next_depth, block.depth.run * block.depth.taps,
                    tiles * ceil_divide(block.right.count, tile_panels));
  Tile tile;
  tile.depth = block.depth;
  tile.right = block.right;
  tile.accumulates = block.accumulates;
  for (Index panel = 0; panel < block.right.count; panel += tile_panels) {
    const Index panels = least(tile_panels, block.right.count - panel);
    tile.right.data = block.right.data + panel * block.right.stride;
    for (Index index = 0, row = 0; index < tiles; ++index) {
      const Index height = short_height + (index < tall_tiles ? 1 : 0);
#pragma GCC unroll 1
      for (Index i = 0; i < height; ++i) tile.left[i] = left(row + i);
      tile.sums = block.sums + row * block_width + panel * panel_width;
      plan.assign(tile);
      before(row, height, panel * panel_width, panels * panel_width);
      tile_loops.by_shape[height - 1][panels - 1](tile);
      after(row, height, panel * panel_width, panels * panel_width);
      row += height;
    }
  }
}

}  // namespace wootz::kernels
