#pragma once

#include "kernels/cpu/blocks/weights.hpp"

// What the products with codes and with floats have in common.
namespace wootz::kernels {

template <int rows>
using PanelSums = Raw<f32>[rows][panel_vectors];

// Unrolled, so that what `visit` indexes stays in registers.
template <int rows, class Visit>
WOOTZ_INLINE void each(Visit visit) {
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < panel_vectors; ++v) visit(row, v);
  }
}

// Asks for `count` cache lines, and gives the address after them.
WOOTZ_INLINE const u8* prefetch_lines(const u8* address, int count) {
#pragma GCC unroll 16
  for (int line = 0; line < count; ++line) __builtin_prefetch(address + 64 * line);
  return address + 64 * count;
}

// One row uses each weight once, so it waits for memory, which serves a core faster from several places at
// once. This reads `count` consecutive panels side by side, `step_bytes` at a time, by calling
// read(panel, step, ahead). That should prefetch as much from `ahead`, which runs on into the next panels.
template <class Read>
WOOTZ_INLINE void stream_panels(const u8* panels, Index count, Index panel_bytes, Index step_bytes,
                                Read read) {
  constexpr Index distance_bytes = 1024;
#pragma GCC unroll 1
  for (Index step = 0; step * step_bytes < panel_bytes; ++step) {
    Index ahead = step * step_bytes + distance_bytes;
    if (ahead + step_bytes / 2 > panel_bytes) ahead += (count - 1) * panel_bytes;
#pragma GCC unroll 1
    for (Index panel = 0; panel < count; ++panel) read(panel, step, panels + panel * panel_bytes + ahead);
  }
}

}  // namespace wootz::kernels
