#pragma once

#include "compiler/cpu/kernels/regions.hpp"
#include "compiler/cpu/kernels/tile.hpp"

// Matmul and convolution. A convolution is a matmul whose rows are windows of the image, read where they lie.
namespace wootz::kernels {

// The depth of a product. Its rows and columns are a Grid.
struct Contraction {
  // A row of the left operand is `passes` such stretches.
  Depth depth;
  Index passes = 1;
  Index pass_stride = 0;
  i32 zero_point = 0;  // Of a left operand that is codes.
};

// Cuts the depth so that a block of panels and the one being prefetched both stay in the second-level cache.
class DepthBlocks {
 public:
  WOOTZ_INLINE explicit DepthBlocks(const Contraction& shape) : shape_(shape) {
    const Depth& depth = shape.depth;
    run_blocks_ = greatest(ceil_divide(depth.run, block_depth), 1);
    run_ = ceil_divide(depth.run, run_blocks_);
    tap_blocks_ = ceil_divide(depth.taps, greatest(block_depth / greatest(depth.run, 1), 1));
    taps_ = ceil_divide(depth.taps, tap_blocks_);
    count_ = shape.passes * tap_blocks_ * run_blocks_;
  }

  WOOTZ_INLINE Index count() const { return count_; }

  struct Stretch {
    Depth depth;
    Index left_offset;
  };
  WOOTZ_INLINE Stretch operator[](Index index) const {
    const Depth& depth = shape_.depth;
    const Index start = index % run_blocks_ * run_;
    const Index tap = index / run_blocks_ % tap_blocks_ * taps_;
    const Index pass = index / run_blocks_ / tap_blocks_;
    return {{least(run_, depth.run - start), depth.step, least(taps_, depth.taps - tap), depth.tap_stride},
            pass * shape_.pass_stride + tap * depth.tap_stride + start * depth.step};
  }

 private:
  const Contraction& shape_;
  Index run_blocks_;
  Index run_;
  Index tap_blocks_;
  Index taps_;
  Index count_;
};

// Hands out the blocks of one region, along the depth. Like Bands, it is compiled once and not for each
// kernel.
template <class Right>
class RegionBlocks {
 public:
  [[gnu::noinline]] RegionBlocks(const Call& call, const Regions& regions, const Contraction& shape,
                                 f32* widened)
      : regions_(regions),
        upcoming_(regions.is_last() ? call.upcoming : nullptr),
        stretches_(shape),
        panel_stride_(shape.passes * shape.depth.taps * shape.depth.run * panel_width),
        block_{.rows = regions.own().rows,
               .sums = static_cast<f32*>(call.scratch),
               .widened = widened,
               .zero_point = shape.zero_point} {}

  WOOTZ_INLINE bool done() const { return taken_ == stretches_.count(); }
  // Where the last block that was taken starts within a row.
  WOOTZ_INLINE Index left_offset() const { return left_offset_; }

  // Takes where the right operands of this region and of the next start.
  [[gnu::noinline]] const Block& take(const Right* own_right, const Right* next_right) {
    const DepthBlocks::Stretch stretch = stretches_[taken_];
    left_offset_ = stretch.left_offset;
    block_.depth = stretch.depth;
    block_.accumulates = taken_ > 0;
    block_.right = taken_ > 0 ? block_.next : panels_of(regions_.own(), own_right);
    block_.next = block_.right;
    block_.next.data = block_.right.start_of<Right>(0) + stretch.depth.taps * stretch.depth.run * panel_width;
    ++taken_;

    const Depth next_depth = stretches_.count() == 1 ? stretch.depth : stretches_[done() ? 0 : taken_].depth;
    block_.next_depth = next_depth.taps * next_depth.run;
    if (done()) {
      block_.next = upcoming_ != nullptr ? Panels{upcoming_, block_panels, block_.next_depth * panel_width}
                                         : panels_of(regions_.next(), next_right);
    }
    return block_;
  }

 private:
  WOOTZ_INLINE Panels panels_of(const Region& region, const Right* right) const {
    return {right + region.first_panel * panel_stride_, region.panels, panel_stride_};
  }

  const Regions& regions_;
  const void* upcoming_;
  DepthBlocks stretches_;
  Index panel_stride_;
  Block block_;
  Index taken_ = 0;
  Index left_offset_ = 0;
};

// Copies a stretch of a narrow row to dense float32.
template <class T>
[[gnu::noinline]] const f32* widen_stretch(f32* destination, const T* row, const Depth& depth) {
#pragma GCC unroll 1
  for (Index tap = 0; tap < depth.taps; ++tap)
    widen_row(destination + tap * depth.run, row + tap * depth.tap_stride, depth.step, depth.run);
  return destination;
}

// A right operand that is not in panels yet packs each block as it comes.
template <class FindRight>
WOOTZ_INLINE const Block& with_panels(FindRight& right, const Block& block, const Region& own) {
  if constexpr (requires { right.with_panels(block, own); }) {
    return right.with_panels(block, own);
  } else {
    return block;  // NOLINT(bugprone-return-const-ref-from-parameter): it is the task's own.
  }
}

// Only for decltype.
template <class T>
T element_of(const T* address);

// See contract().
template <class FindLeft, class FindRight, class Prepare, class Epilogue>
WOOTZ_INLINE void contract_region(const Call& call, const Grid& grid, const Regions& regions,
                                  const Contraction& shape, FindLeft& left, FindRight& right, Prepare prepare,
                                  Epilogue epilogue) {
  using Left = decltype(element_of(left(0, 0)));
  using Right = decltype(element_of(right(0)));
  constexpr bool makes_rows = same_type<Right, CodeQuad>;  // See QuantizedRows.
  const bool has_whole_vectors = grid.columns % lanes == 0;
  const Region own = regions.own();
  const Index first_column = own.first_panel * panel_width;
  const Index columns = least(own.panels * panel_width, grid.columns - first_column);
  f32* const sums = static_cast<f32*>(call.scratch);
  f32* const widened = sums + grid.rows_per_task * block_width;
  RegionBlocks<Right> work(call, regions, shape, widened);
  if constexpr (makes_rows) left.start(own);
  if constexpr (requires { right.start(); }) right.start();

  while (!work.done()) {
    Block block = with_panels(right, work.take(right(own.batch), right(regions.next().batch)), own);
    const bool last = work.done();
    block.keeps_sums = block.accumulates || !last;
    if constexpr (requires { left.aim_prefetches(block, own); }) left.aim_prefetches(block, own);
    const auto row_start = [&](Index row) WOOTZ_INLINE_LAMBDA {
      return left(own.batch, own.first_row + row) + work.left_offset();
    };
    const auto before = [&](Index top, Index height) WOOTZ_INLINE_LAMBDA {
      if constexpr (makes_rows) left.make(own.first_row + top, height);
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
#pragma GCC unroll 4
        for (Index column = 0; column < block_width; column += panel_width)
          if (column < columns) prepare(own.batch, own.first_row + row, first_column + column);
      }
    };
    const auto after = [&](Index top, Index height) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
        const f32* const row_sums = sums + (block.keeps_sums ? row : row - top) * block_width;
        const auto finish = [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
          epilogue(own.batch, own.first_row + row, first_column + column, load(row_sums + column, All{}), n);
        };
        Index column = 0;
#pragma GCC unroll 1
        for (; column + lanes <= columns; column += lanes) finish(column, All{});
        if (!has_whole_vectors && column < columns) finish(column, Some{static_cast<int>(columns - column)});
      }
    };
    if constexpr (is_widened<Left>) {
      // The tile broadcasts single elements of its rows, so these are widened first, a band at a time.
      f32* const band = widened + (is_widened<Right> ? block_panels * widened_panel_stride : 0);
      const auto widened_start = [&](Index row) WOOTZ_INLINE_LAMBDA {
        return widen_stretch(band + row % tile_rows * widened_row_stride, row_start(row), block.depth);
      };
      Block dense = block;
      dense.depth = {block.depth.taps * block.depth.run};
      multiply_block<Right>(dense, widened_start, before, after);
    } else {
      multiply_block<Right>(block, row_start, before, after);
    }
  }
}

// left(batch, row) and right(batch) locate the operands. epilogue(batch, row, column, sums, count) takes each
// vector of the product, and a band's time earlier, prepare(batch, row, column) prefetches the memory that it
// will touch. Scratch holds rows_per_task * block_width sums, then block_panels widened panels if the right
// operand is narrow, and then tallest_tile widened rows if the left one is.
template <class FindLeft, class FindRight, class Prepare, class Epilogue>
WOOTZ_INLINE void contract(const Call& call, Index task, const Grid& grid, const Contraction& shape,
                           FindLeft left, FindRight& right, Prepare prepare, Epilogue epilogue) {
  for (Regions regions(grid, call.parts, task); regions.advance();)
    contract_region(call, grid, regions, shape, left, right, prepare, epilogue);
}

}  // namespace wootz::kernels
