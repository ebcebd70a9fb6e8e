#pragma once

#include "compiler/cpu/kernels/blocks/code_product.hpp"
#include "compiler/cpu/kernels/blocks/float_product.hpp"
#include "compiler/cpu/kernels/checks.hpp"

// A linear layer whose weights stay in a BlockFormat. A task multiplies a group of rows by some panels.
namespace wootz::kernels {

struct BlockMatmul {
  const f32* x = nullptr;
  const u8* panels = nullptr;
  Index rows = 0;
  Index depth = 0;
  Index columns = 0;
  Index rows_per_task = 1;
  Index panels_per_task = 1;
  // With experts, a group is all the rows that chose one of them. If rows are fewer than experts, there is a
  // group for each row, which is empty unless that row is the first to choose its expert.
  const i64* chosen = nullptr;
  Index experts = 1;
  Index check = 0;
};

// Hands out a group's rows, up to rows_per_task at a time.
class RowGroup {
 public:
  WOOTZ_INLINE RowGroup(const Call& call, const BlockMatmul& shape, Index group)
      : call_(call), shape_(shape), end_(shape.rows) {
    if (shape.chosen == nullptr) {
      next_ = group * shape.rows_per_task;
      end_ = least(next_ + shape.rows_per_task, shape.rows);
    } else if (shape.rows >= shape.experts) {
      expert_ = group;
    } else {
      expert_ = expert_of(group);
#pragma GCC unroll 1
      while (expert_of(next_) != expert_) ++next_;
      if (next_ < group) end_ = next_;
    }
  }

  WOOTZ_INLINE Index expert() const { return expert_; }
  WOOTZ_INLINE bool is_empty() const { return next_ == end_; }

  // Says how many it has written.
  WOOTZ_INLINE Index take(Index* rows) {
    Index count = 0;
#pragma GCC unroll 1
    for (; next_ < end_ && count < shape_.rows_per_task; ++next_) {
      if (shape_.chosen == nullptr || expert_of(next_) == expert_) rows[count++] = next_;
    }
    return count;
  }

 private:
  WOOTZ_INLINE Index expert_of(Index row) const {
    return checked_index(call_, shape_.check, shape_.chosen[row], shape_.experts, false);
  }

  const Call& call_;
  const BlockMatmul& shape_;
  Index next_ = 0;
  Index end_;
  Index expert_ = 0;
};

// epilogue(row, column, sums, count) takes each vector of the product, and some time earlier,
// prepare(row, column) prefetches the memory that it will touch.
template <BlockFormat format, class Prepare, class Epilogue>
WOOTZ_INLINE void multiply_blocks(const Call& call, Index task, const BlockMatmul& shape, Prepare prepare,
                                  Epilogue epilogue) {
  const Index panels = ceil_divide(shape.columns, panel_width);
  const Index panel_bytes = shape.depth / format.block_weights() * BlockLayout(format).bytes;
  const Index column_blocks = ceil_divide(panels, shape.panels_per_task);
  const Part share(call.parts, task);
  const Index start = share.task % column_blocks * shape.panels_per_task;
  const Index first_panel = start + share.begin(least(shape.panels_per_task, panels - start));
  const Index end_panel = start + share.end(least(shape.panels_per_task, panels - start));

  const Choose<format.is_float(), FloatProduct<format>, CodeProduct<format>> product(shape.depth,
                                                                                     call.scratch);
  RowGroup group(call, shape, share.task / column_blocks);
  const u8* const weights = shape.panels + group.expert() * panels * panel_bytes;
  // The part before has left these very rows in scratch memory, if they are the whole of its group too.
  bool has_rows =
      call.follows && Part(call.parts, task - 1).task / column_blocks == share.task / column_blocks;
  Index rows[most_block_rows];
  while (const Index count = group.take(rows)) {
    has_rows = has_rows && group.is_empty();
#pragma GCC unroll 1
    for (Index i = 0; i < (has_rows ? 0 : count); ++i)
      product.set_row(i, count, shape.x + rows[i] * shape.depth);

    const Index width = count <= few_block_rows ? most_block_panels : block_tile_panels;
#pragma GCC unroll 1
    for (Index panel = first_panel; panel < end_panel; panel += width) {
      const Index taken = least(width, end_panel - panel);
      const Index begin = panel * panel_width;
      PanelSums sums[greatest(few_block_rows * most_block_panels, most_block_rows * block_tile_panels)];
#pragma GCC unroll 1
      for (Index i = 0; i < count; ++i) {
#pragma GCC unroll 1
        for (Index at = 0; at < taken; ++at) {
          each<panel_vectors>([&](int v) WOOTZ_INLINE_LAMBDA { sums[at * count + i][v] = Raw<f32>{}; });
          prepare(rows[i], begin + at * panel_width);
        }
      }
      product.multiply(call, {weights + panel * panel_bytes, taken, panel_bytes, count, sums});

      const Index columns = least(taken * panel_width, shape.columns - begin);
#pragma GCC unroll 1
      for (Index i = 0; i < count; ++i) {
        const auto finish = [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
          const PanelSums& of_panel = sums[column / panel_width * count + i];
          epilogue(rows[i], begin + column, Vec<f32>{of_panel[column % panel_width / lanes]}, n);
        };
        // So that the compiler can see when no vector is partial.
        along(0, shape.columns % panel_width == 0 ? columns / lanes * lanes : columns, finish);
      }
    }
  }
}

}  // namespace wootz::kernels
