#pragma once

#include "compiler/cpu/kernels/blocks/code_product.hpp"
#include "compiler/cpu/kernels/blocks/expanding_product.hpp"
#include "compiler/cpu/kernels/blocks/wide_product.hpp"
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
  // With experts, a group is all the rows that chose one of them, or a single row if there are fewer of
  // those.
  const i64* chosen = nullptr;
  Index experts = 1;
  Index check = 0;
};

// Hands out a group's rows, up to rows_per_task at a time.
class RowGroup {
 public:
  WOOTZ_INLINE RowGroup(const Call& call, const BlockMatmul& shape, Index group)
      : call_(call), shape_(shape) {
    if (shape.chosen == nullptr) {
      next_ = group * shape.rows_per_task;
      end_ = least(next_ + shape.rows_per_task, shape.rows);
    } else {
      const bool is_one_row = shape.rows < shape.experts;
      next_ = is_one_row ? group : 0;
      end_ = is_one_row ? group + 1 : shape.rows;
      expert_ = is_one_row ? expert_of(group) : group;
    }
  }

  WOOTZ_INLINE Index expert() const { return expert_; }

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
  Index next_;
  Index end_;
  Index expert_ = 0;
};

// epilogue(row, column, sums, count) takes each vector of the product, and a tile's time earlier,
// prepare(row, column) prefetches the memory that it will touch.
template <BlockFormat format, class Prepare, class Epilogue>
WOOTZ_INLINE void multiply_blocks(const Call& call, Index task, const BlockMatmul& shape, Prepare prepare,
                                  Epilogue epilogue) {
  using Product =
      Choose<format.is_float(), Choose<format.has_codes(), ExpandingProduct<format>, FloatProduct<format>>,
             Choose<widens_bytes<format>, WideProduct<format>, CodeProduct<format>>>;
  constexpr int tile_rows = Product::tile_rows;
  const Index panels = ceil_divide(shape.columns, panel_width);
  const Index panel_bytes = shape.depth / format.block_weights() * BlockLayout(format).bytes;
  const Index column_blocks = ceil_divide(panels, shape.panels_per_task);
  const Part share(call.parts, task);
  const Index start = share.task % column_blocks * shape.panels_per_task;
  const Index first_panel = start + share.begin(least(shape.panels_per_task, panels - start));
  const Index end_panel = start + share.end(least(shape.panels_per_task, panels - start));

  Product product(shape.depth, call.scratch);
  RowGroup group(call, shape, share.task / column_blocks);
  const u8* const weights = shape.panels + group.expert() * panels * panel_bytes;
  // The part before may have rounded the very same rows.
  const bool has_rows = !format.is_float() && call.follows &&
                        (shape.chosen == nullptr || shape.rows <= shape.rows_per_task) &&
                        Part(call.parts, task - 1).task / column_blocks == share.task / column_blocks;
  Index rows[most_block_rows];
  while (const Index count = group.take(rows)) {
    // A step is a tile or, for too few rows to repay unpacking, one row by all panels.
    const bool in_tiles = count > 2;
    const Index height = in_tiles ? tile_rows : 1;
    const Index width = in_tiles ? block_tile_panels : most_block_panels;
#pragma GCC unroll 1
    for (Index i = 0; i < (has_rows ? 0 : ceil_divide(count, height) * height); ++i)
      product.set_row(i, height, shape.x + rows[least(i, count - 1)] * shape.depth);

#pragma GCC unroll 1
    for (Index panel = first_panel; panel < end_panel; panel += width) {
      const Index taken = least(width, end_panel - panel);
      if (in_tiles) product.set_panels({weights + panel * panel_bytes, taken, panel_bytes});
      const Index begin = panel * panel_width;
      const Index columns = least(taken * panel_width, shape.columns - begin);
#pragma GCC unroll 1
      for (Index top = 0; top < count; top += height) {
        const Index bottom = least(top + height, count);
        RowSums sums[most_block_panels];  // Or those of each row of a tile.
#pragma GCC unroll 1
        for (Index part = 0; part < (in_tiles ? tile_rows * block_tile_panels : taken); ++part)
          each<1, panel_vectors>([&](int row, int v)
                                     WOOTZ_INLINE_LAMBDA { sums[part][row][v] = Raw<f32>{}; });
#pragma GCC unroll 1
        for (Index i = top; i < bottom; ++i) {
          prepare(rows[i], begin);
          if (block_tile_panels > 1 && taken > 1) prepare(rows[i], begin + panel_width);
        }
        if (in_tiles) {
          product.multiply_tile(top, reinterpret_cast<Sums<tile_rows>&>(sums));
        } else {
          product.multiply_row(call, top, weights + panel * panel_bytes, taken, sums);
        }
#pragma GCC unroll 1
        for (Index i = top; i < bottom; ++i) {
          const auto finish = [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
            epilogue(rows[i], begin + column,
                     load(reinterpret_cast<const f32*>(sums + (i - top) * width) + column, All{}), n);
          };
          // So that the compiler can see when no vector is partial.
          along(0, shape.columns % panel_width == 0 ? columns / lanes * lanes : columns, finish);
        }
      }
    }
  }
}

}  // namespace wootz::kernels
