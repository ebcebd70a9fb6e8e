#pragma once

#include "kernels/cpu/tile.hpp"

// Matmul and convolution. A convolution is a matmul whose rows are windows of the image, read where they lie.
namespace wootz::kernels {

// One of a batch of products. A task is a block of its rows and block_width of its columns.
struct Contraction {
  Index rows = 0;
  Index columns = 0;
  Index rows_per_task = 1;
  // A task is cut along its rows first, into up to this many parts, and then along its columns.
  Index most_row_parts = 1;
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
  static constexpr Index longest = 768;
  const Contraction& shape_;
  Index run_blocks_;
  Index run_;
  Index tap_blocks_;
  Index taps_;
};

// The rows and panels of one part of a task.
struct Region {
  WOOTZ_INLINE Region(const Contraction& shape, Index parts, Index number) {
    const Index row_parts = least(parts, Index{1} << (63 - __builtin_clzll(shape.most_row_parts)));
    const Part down(row_parts, number);
    const Part across(parts >> down.shift, down.task);
    const Index column_blocks = ceil_divide(shape.columns, block_width);
    const Index row_blocks = ceil_divide(shape.rows, shape.rows_per_task);
    batch = across.task / column_blocks / row_blocks;

    const Index top = across.task / column_blocks % row_blocks * shape.rows_per_task;
    const Index height = least(shape.rows_per_task, shape.rows - top);
    first_row = top + down.begin(height);
    rows = down.end(height) - down.begin(height);

    const Index start = across.task % column_blocks * block_panels;
    const Index width = least(block_panels, ceil_divide(shape.columns, panel_width) - start);
    first_panel = start + across.begin(width);
    panels = across.end(width) - across.begin(width);
  }

  Index batch;
  Index first_row;
  Index rows;
  Index first_panel;
  Index panels;
};

// left(batch, row) and right(batch) locate the operands. epilogue(batch, row, column, sums, count) takes each
// vector of the product, and a band's time earlier, prepare(batch, row, column) asks for the memory that it
// will touch. Scratch holds rows_per_task * block_width sums.
template <class Left, class Right, class Prepare, class Epilogue>
WOOTZ_INLINE void contract(const Call& call, Index task, const Contraction& shape, Left left, Right right,
                           Prepare prepare, Epilogue epilogue) {
  const Index panel_stride = shape.passes * shape.depth.taps * shape.depth.run * panel_width;
  const auto panels_of = [&](const Region& region) WOOTZ_INLINE_LAMBDA {
    return Panels{right(region.batch) + region.first_panel * panel_stride, region.panels, panel_stride};
  };
  const Region own(shape, call.parts, task);
  const Index first_column = own.first_panel * panel_width;
  // So that the compiler can see when no vector is partial.
  const Index columns = shape.columns % panel_width == 0
                            ? own.panels * panel_width
                            : least(own.panels * panel_width, shape.columns - first_column);

  const DepthBlocks stretches(shape);
  Block block{.rows = own.rows, .sums = static_cast<f32*>(call.scratch), .next = panels_of(own)};
#pragma GCC unroll 1
  for (Index index = 0; index < stretches.count(); ++index) {
    const bool last = index + 1 == stretches.count();
    const DepthBlocks::Stretch stretch = stretches[index];
    const Depth next_depth = stretches[last ? 0 : index + 1].depth;
    block.depth = stretch.depth;
    block.accumulates = index > 0;
    block.right = block.next;
    block.next.data += stretch.depth.taps * stretch.depth.run * panel_width;
    if (last) block.next = panels_of(Region(shape, call.parts, task + 1));
    block.next_depth = next_depth.taps * next_depth.run;

    const auto row_start = [&](Index row) WOOTZ_INLINE_LAMBDA {
      return left(own.batch, own.first_row + row) + stretch.left_offset;
    };
    const auto before = [&](Index top, Index height) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
#pragma GCC unroll 4
        for (Index panel = 0; panel < block_panels; ++panel)
          if (panel < own.panels) prepare(own.batch, own.first_row + row, first_column + panel * panel_width);
      }
    };
    const auto after = [&](Index top, Index height) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 1
      for (Index row = top; last && row < top + height; ++row) {
        along(0, columns, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
          epilogue(own.batch, own.first_row + row, first_column + column,
                   load(block.sums + row * block_width + column, All{}), n);
        });
      }
    };
    multiply_block(block, row_start, before, after);
  }
}

}  // namespace wootz::kernels
