#pragma once

#include "kernels/cpu/tile.hpp"

// Matmul and convolution. A convolution is a matmul whose rows are windows of the image, read where they lie.
namespace wootz::kernels {

// One of a batch of products. A task is a block of its rows and block_width of its columns.
struct Contraction {
  Index rows = 0;
  Index columns = 0;
  Index rows_per_task = 1;
  // A row of the left operand is `passes` such stretches.
  Depth depth;
  Index passes = 1;
  Index pass_stride = 0;
};

// Cuts the depth so that a block of panels and the one being prefetched both stay in the second-level cache.
class DepthBlocks {
 public:
  WOOTZ_INLINE explicit DepthBlocks(const Contraction& shape) : shape_(shape) {
    const Depth& depth = shape.depth;
    run_blocks_ = greatest(ceil_divide(depth.run, longest), 1);
    run_ = ceil_divide(depth.run, run_blocks_);
    tap_blocks_ = ceil_divide(depth.taps, greatest(longest / greatest(depth.run, 1), 1));
    taps_ = ceil_divide(depth.taps, tap_blocks_);
  }

  WOOTZ_INLINE Index count() const { return shape_.passes * tap_blocks_ * run_blocks_; }

  struct Part {
    Depth depth;
    Index left_offset;
  };
  WOOTZ_INLINE Part operator[](Index index) const {
    const Depth& depth = shape_.depth;
    const Index start = index % run_blocks_ * run_;
    const Index tap = index / run_blocks_ % tap_blocks_ * taps_;
    const Index pass = index / run_blocks_ / tap_blocks_;
    return {{least(run_, depth.run - start), depth.step, least(taps_, depth.taps - tap), depth.tap_stride},
            pass * shape_.pass_stride + tap * depth.tap_stride + start * depth.step};
  }

 private:
  static constexpr Index longest = 768;
  const Contraction& shape_;
  Index run_blocks_;
  Index run_;
  Index tap_blocks_;
  Index taps_;
};

// left(batch, row) and right(batch) locate the operands. epilogue(batch, row, column, sums, count) takes each
// vector of the product, and a tile's time earlier, prepare(batch, row, column) asks for the memory that it
// will touch. Scratch holds rows_per_task * block_width sums.
template <class Left, class Right, class Prepare, class Epilogue>
WOOTZ_INLINE void contract(const Call& call, Index task, const Contraction& shape, Left left, Right right,
                           Prepare prepare, Epilogue epilogue) {
  const Index column_blocks = ceil_divide(shape.columns, block_width);
  const Index row_blocks = ceil_divide(shape.rows, shape.rows_per_task);
  const Index panel_stride = shape.passes * shape.depth.taps * shape.depth.run * panel_width;
  const auto panels_of = [&](Index task) WOOTZ_INLINE_LAMBDA {
    const Index first = task % column_blocks * block_panels;
    return Panels{right(task / column_blocks / row_blocks) + first * panel_stride,
                  least(block_panels, ceil_divide(shape.columns, panel_width) - first), panel_stride};
  };
  const Index batch = task / column_blocks / row_blocks;
  const Index first_row = task / column_blocks % row_blocks * shape.rows_per_task;
  const Index first_column = task % column_blocks * block_width;

  const DepthBlocks parts(shape);
  Block block{.rows = least(shape.rows_per_task, shape.rows - first_row),
              .sums = static_cast<f32*>(call.scratch),
              .next = panels_of(task)};
#pragma GCC unroll 1
  for (Index index = 0; index < parts.count(); ++index) {
    const bool last = index + 1 == parts.count();
    const DepthBlocks::Part part = parts[index];
    const Depth next_depth = parts[last ? 0 : index + 1].depth;
    block.depth = part.depth;
    block.accumulates = index > 0;
    block.right = block.next;
    block.next.data += part.depth.taps * part.depth.run * panel_width;
    if (last) block.next = panels_of(task + 1);
    block.next_depth = next_depth.taps * next_depth.run;

    const auto row_start = [&](Index row) WOOTZ_INLINE_LAMBDA {
      return left(batch, first_row + row) + part.left_offset;
    };
    const auto before = [&](Index top, Index height, Index begin, Index width) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
#pragma GCC unroll 1
        for (Index column = begin; column < begin + width; column += panel_width)
          prepare(batch, first_row + row, first_column + column);
      }
    };
    const auto after = [&](Index top, Index height, Index begin, Index width) WOOTZ_INLINE_LAMBDA {
      const Index end = shape.columns % block_width == 0 && tile_panels == block_panels
                            ? block_width
                            : least(begin + width, shape.columns - first_column);
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
        along(tile_panels == block_panels ? 0 : begin, end, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
          epilogue(batch, first_row + row, first_column + column,
                   load(block.sums + row * block_width + column, All{}), n);
        });
      }
    };
    multiply_block(block, row_start, before, after);
  }
}

}  // namespace wootz::kernels
