#pragma once

#include "kernels/cpu/loops.hpp"

// The register tile under every matmul, convolution and attention. Its loops are compiled once for each
// target, from tile_loops.hpp; a model's own kernels only say where the operands are and what to do with the
// sums.
namespace wootz::kernels {

// As many sums as leave registers for one row of the right operand and one element of the left.
inline constexpr int tile_rows = lanes == 4 && vector_registers == 16 ? 2 : 6;
// A tile of few rows is wider, or its multiply-adds would wait for each other.
constexpr int tile_panels(Index rows) {
  if (lanes == panel_width) return block_panels;
  return lanes == 8 && rows <= 2 ? static_cast<int>(block_panels / rows) : 1;
}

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

// Each step of depth asks for this address, then moves it on.
struct Prefetch {
  const char* address;
  Index step_bytes;
};

// Tiles side by side, which share their rows. One call takes them all, since a shallow tile is quick.
struct Band {
  const f32* left[tile_rows];
  Depth depth;
  Panels right;  // A whole number of tiles.
  f32* sums;     // Rows are block_width apart.
  bool accumulates;
  Prefetch prefetches[block_panels];  // One for each tile.
};

using TileLoop = void (*)(const Band& band);
struct TileLoops {
  TileLoop by_shape[tile_rows][block_panels];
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

  // With nothing left, it asks for `idle`.
  WOOTZ_INLINE Prefetch take(const f32* idle) {
    if (panel_ >= next_.count) return {reinterpret_cast<const char*>(idle), 0};
    const char* const address =
        reinterpret_cast<const char*>(next_.data + panel_ * next_.stride) + part_ * part_bytes_;
    if (++part_ == parts_) {
      part_ = 0;
      ++panel_;
    }
    return {address, step_bytes_};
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

// Takes left(row) for the start of each row. Calls before(first row, rows) ahead of each band of rows, and
// after(...) while its sums are still in the nearest cache.
template <class Left, class Before, class After>
WOOTZ_INLINE void multiply_block(const Block& block, Left left, Before before, After after) {
  // Heights differ by at most one, since a last band of one row would take as long as one of three.
  const Index bands = ceil_divide(block.rows, tile_rows);
  if (bands == 0) return;
  const Index short_height = u32(block.rows) / u32(bands);
  const Index tall_bands = block.rows - short_height * bands;
  const Index widest = tile_panels(ceil_divide(block.rows, bands));
  PrefetchPlan plan(block.next, block.next_depth, block.depth.run * block.depth.taps,
                    bands * ceil_divide(block.right.count, widest));
  Band band;
  band.depth = block.depth;
  band.right = block.right;
  band.accumulates = block.accumulates;
  for (Index index = 0, row = 0; index < bands; ++index) {
    const Index height = short_height + (index < tall_bands ? 1 : 0);
#pragma GCC unroll 1
    for (Index i = 0; i < height; ++i) band.left[i] = left(row + i);
    before(row, height);
#pragma GCC unroll 1
    for (Index panel = 0; panel < block.right.count; panel += band.right.count) {
      const Index width = least(widest, block.right.count - panel);
      band.right.data = block.right.data + panel * block.right.stride;
      band.sums = block.sums + row * block_width + panel * panel_width;
      band.right.count = 0;
#pragma GCC unroll 1
      for (Index tile = 0; panel + band.right.count + width <= block.right.count; band.right.count += width)
        band.prefetches[tile++] = plan.take(band.sums);
      tile_loops.by_shape[height - 1][width - 1](band);
    }
    after(row, height);
    row += height;
  }
}

}  // namespace wootz::kernels
