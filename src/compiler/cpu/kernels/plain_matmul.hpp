#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Matmul in float64 and in integers, which have no tuned register tile.
namespace wootz::kernels {

// Multiplies the rows [begin, end) by one panel, whose first `columns` columns exist. Takes left(row) for the
// start of a row, along which it moves by `step`, and calls epilogue(row, column of the panel, sums, n).
template <class T, class Left, class Epilogue>
WOOTZ_INLINE void multiply_panel(Index begin, Index end, Index depth, Index step, const T* panel,
                                 Index columns, Left left, Epilogue epilogue) {
  constexpr int height = 4;
  for (Index top = begin; top < end; top += height) {
    const T* rows[height];
#pragma GCC unroll 4
    for (int i = 0; i < height; ++i) rows[i] = left(least(top + i, end - 1));
#pragma GCC unroll 1
    for (Index column = 0; column < columns; column += lanes) {
      Vec<T> sums[height] = {};
#pragma GCC unroll 1
      for (Index k = 0; k < depth; ++k) {
        const Vec<T> right = load(panel + k * panel_width + column, All{});
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i) sums[i] = add(sums[i], mul(splat(rows[i][k * step]), right));
      }
#pragma GCC unroll 1
      for (Index i = 0; i < least(height, end - top); ++i)
        epilogue(top + i, column, sums[i], Some{static_cast<int>(least(lanes, columns - column))});
    }
  }
}

}  // namespace wootz::kernels
