#pragma once

#include "compiler/cpu/kernels/loops.hpp"
#include "compiler/cpu/kernels/tile_dot.hpp"

// The register tile under every matmul, convolution and attention. Its loops are compiled once for each
// target, from tile_loops.hpp; a model's own kernels only say where the operands are and what to do with the
// sums, which are float32 but for ByteQuad and WordOf. Each element type of the right operand has its own
// loops. The left operand is of that type too if it is Pair or CodeQuad, and otherwise float32.
namespace wootz::kernels {

// As many sums as leave registers for one row of the right operand and one element of the left.
inline constexpr int tile_rows = lanes == 4 && vector_registers == 16 ? 2 : tallest_tile;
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

// The right operand. Along the depth, it moves by `step` through all taps. Both strides count elements.
struct Panels {
  const void* data = nullptr;
  Index count = 0;
  Index stride = 0;
  Index step = panel_width;

  template <class T>
  WOOTZ_INLINE const T* start_of(Index panel) const {
    return static_cast<const T*>(data) + panel * stride;
  }
};

// Each step of depth prefetches this address, and then advances it.
struct Prefetch {
  const char* address;
  Index step_bytes;
};

// Tiles side by side, which share their rows. One call takes them all, since a shallow tile is quick.
struct Band {
  const void* left[tile_rows];
  Depth depth;
  Panels right;  // A whole number of tiles.
  f32* sums;     // Rows are block_width apart.
  bool accumulates;
  i32 zero_point;                     // Of codes.
  Prefetch prefetches[block_panels];  // One for each tile.
  // Unless this is null, narrow panels are copied here as they are widened, widened_panel_stride apart.
  f32* widened;
};

using TileLoop = void (*)(const Band& band);
template <class Right>
struct [[gnu::visibility("hidden")]] TileLoops {
  static const TileLoops all;

  TileLoop by_shape[tile_rows][block_panels];
};
extern template struct TileLoops<f32>;
extern template struct TileLoops<f16>;
extern template struct TileLoops<bf16>;
extern template struct TileLoops<i8>;
extern template struct TileLoops<u8>;
extern template struct TileLoops<Pair>;
extern template struct TileLoops<CodeQuad>;
extern template struct TileLoops<ByteQuad>;
extern template struct TileLoops<WordOf<i32>>;
extern template struct TileLoops<WordOf<i64>>;
extern template struct TileLoops<WordOf<f64>>;

// Spreads the prefetching of some panels evenly over a number of tiles, so that memory is never idle or
// swamped.
template <class T>
class PrefetchPlan {
 public:
  PrefetchPlan() = default;
  WOOTZ_INLINE PrefetchPlan(const Panels& next, Index next_depth, Index depth, Index tiles)
      : next_(next), parts_(greatest(tiles / greatest(next.count, 1), 1)) {
    part_bytes_ = ceil_divide(next_depth, parts_) * panel_width * Index{sizeof(T)};
    step_bytes_ = least(ceil_divide(part_bytes_, greatest(depth, 1)), panel_width * sizeof(f32));
  }

  // With nothing left, it prefetches `idle`.
  WOOTZ_INLINE Prefetch take(const f32* idle) {
    if (panel_ >= next_.count) return {reinterpret_cast<const char*>(idle), 0};
    const char* const address =
        reinterpret_cast<const char*>(next_.start_of<T>(panel_)) + part_ * part_bytes_;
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
  f32* widened = nullptr;  // For narrow panels: room for their float32 copy.
  i32 zero_point = 0;
  // Otherwise each band's sums take the place of the last one's, and so stay in the nearest cache.
  bool keeps_sums = true;
};

// Takes a block through its bands of rows. What is not inlined is compiled once and not for each kernel.
//
// A band widens narrow panels in registers, so few rows read only the narrow bytes. Where there are many
// rows, the first band also stores what it has widened, and the others multiply that copy.
template <class Right>
class Bands {
 public:
  // Heights differ by at most one, since a last band of one row would take as long as one of three.
  [[gnu::noinline]] void start(const Block& block) {
    const Index bands = greatest(ceil_divide(block.rows, tile_rows), 1);
    rows_ = block.rows;
    height_ = u32(block.rows + bands - 1) / u32(bands);
    tall_rows_ = (block.rows - (height_ - 1) * bands) * height_;
    top_ = 0;
    right_ = block.right;
    sums_ = block.sums;
    row_stride_ = block.keeps_sums ? block_width : 0;
    widest_ = tile_panels(greatest(height_, 1));
    plan_ = PrefetchPlan<Right>(block.next, block.next_depth, block.depth.run * block.depth.taps,
                                bands * (u32(block.right.count + widest_ - 1) / u32(widest_)));
    band_.depth = block.depth;
    band_.right = block.right;
    band_.accumulates = block.accumulates;
    band_.zero_point = block.zero_point;
    if constexpr (is_widened<Right>) widened_ = bands > most_bands_without_copy ? block.widened : nullptr;
  }

  WOOTZ_INLINE bool done() const { return top_ == rows_; }
  WOOTZ_INLINE Index top() const { return top_; }
  WOOTZ_INLINE Index height() const { return height_; }
  WOOTZ_INLINE void set_left(Index i, const typename Dot<Right>::Left* row) { band_.left[i] = row; }

  // Multiplies this band, and goes on to the next.
  [[gnu::noinline]] void multiply() {
    if (is_widened<Right> && top_ > 0 && widened_ != nullptr) {
      right_ = band_.right = {widened_, right_.count, widened_panel_stride};
      if constexpr (is_widened<Right>) multiply_tiles<f32>();
    } else {
      multiply_tiles<Right>();
    }
    top_ += height_;
    sums_ += height_ * row_stride_;
    if (top_ == tall_rows_) --height_;
  }

 private:
  // Storing the copy costs about as much as widening once more.
  static constexpr Index most_bands_without_copy = 2;

  template <class T>
  WOOTZ_INLINE void multiply_tiles() {
    if constexpr (tile_panels(tile_rows) == block_panels) {
      band_.sums = sums_;
      if constexpr (is_widened<T>) band_.widened = widened_;
      band_.prefetches[0] = plan_.take(sums_);
      if (right_.count > 0) TileLoops<T>::all.by_shape[height_ - 1][right_.count - 1](band_);
    } else {
      multiply_narrow_tiles<T>();
    }
  }

  template <class T>
  WOOTZ_INLINE void multiply_narrow_tiles() {
    Panels& taken = band_.right;
#pragma GCC unroll 1
    for (Index panel = 0; panel < right_.count; panel += taken.count) {
      const Index width = least(widest_, right_.count - panel);
      taken.data = right_.start_of<T>(panel);
      taken.count = 0;
      band_.sums = sums_ + panel * panel_width;
      if constexpr (is_widened<T>)
        band_.widened = widened_ == nullptr ? nullptr : widened_ + panel * widened_panel_stride;
#pragma GCC unroll 1
      for (Index tile = 0; panel + taken.count + width <= right_.count; taken.count += width)
        band_.prefetches[tile++] = plan_.take(band_.sums);
      TileLoops<T>::all.by_shape[height_ - 1][width - 1](band_);
    }
  }

  Band band_;
  PrefetchPlan<Right> plan_;
  Panels right_;
  f32* sums_;  // Of this band.
  Index row_stride_;
  Index rows_;
  Index tall_rows_;  // Those of the first bands, which are one row taller than the rest.
  Index widest_;     // The panels of a tile.
  Index top_;
  Index height_;
  f32* widened_;
};

// Takes left(row) for the start of each row. Calls before(first row, rows) ahead of each band of rows, and
// after(...) while its sums are still in the nearest cache.
template <class Right = f32, class Left, class Before, class After>
WOOTZ_INLINE void multiply_block(const Block& block, Left left, Before before, After after) {
  Bands<Right> bands;
  for (bands.start(block); !bands.done();) {
    const Index top = bands.top();
    const Index height = bands.height();
#pragma GCC unroll 1
    for (Index i = 0; i < height; ++i) bands.set_left(i, left(top + i));
    before(top, height);
    bands.multiply();
    after(top, height);
  }
}

}  // namespace wootz::kernels
