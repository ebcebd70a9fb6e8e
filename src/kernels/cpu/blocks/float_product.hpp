#pragma once

#include "kernels/cpu/blocks/streams.hpp"

namespace wootz::kernels {

// The same as CodeProduct, for weights that are floats. They are widened in registers.
template <BlockFormat format>
class FloatProduct {
  using Weight = FloatWeight<format>;
  static constexpr Index step_bytes = panel_width * sizeof(Weight);

 public:
  static constexpr int tile_rows = lanes == 16 ? 8 : lanes == 4 && vector_registers == 16 ? 2 : 6;

  WOOTZ_INLINE FloatProduct(Index depth, void* /*scratch*/) : depth_(depth) {}

  WOOTZ_INLINE void set_row(Index row, Index /*together*/, const f32* x) { rows_[row] = x; }

  [[gnu::noinline]] void multiply_row(Index row, const u8* panels, Index count, PanelSums<1>* sums) const {
    constexpr Index steps = 256 / step_bytes;
    stream_panels<steps * step_bytes, 1>(panels, count, depth_ * step_bytes,
                                         [&](Index panel, Index block, auto& prefetch) WOOTZ_INLINE_LAMBDA {
                                           prefetch();
                                           multiply<1>(panels + panel * depth_ * step_bytes, rows_ + row,
                                                       block * steps, least(block * steps + steps, depth_),
                                                       sums[panel]);
                                         });
  }

  WOOTZ_INLINE void set_panel(const u8* panel) { panel_ = panel; }

  [[gnu::noinline]] void multiply_tile(Index first_row, PanelSums<tile_rows>& sums) const {
    multiply<tile_rows>(panel_, rows_ + first_row, 0, depth_, sums);
  }

 private:
  template <int rows>
  static WOOTZ_INLINE void multiply(const u8* panel, const f32* const* x, Index begin, Index end,
                                    PanelSums<rows>& sums) {
    Raw<f32> total[rows][panel_vectors] = {};
#pragma GCC unroll 1
    for (Index step = begin; step < end; ++step) {
      const Weight* line = reinterpret_cast<const Weight*>(panel) + step * panel_width;
      Raw<f32> weights[panel_vectors];
      each<1>([&](int /*row*/, int v)
                  WOOTZ_INLINE_LAMBDA { weights[v] = widened(load(line + v * lanes, All{})); });
      each<rows>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        total[row][v] = isa::fma<f32>(weights[v], broadcast(x[row][step]), total[row][v]);
      });
    }
    each<rows>([&](int row, int v) WOOTZ_INLINE_LAMBDA { sums[row][v] += total[row][v]; });
  }

  Index depth_;
  const u8* panel_ = nullptr;
  const f32* rows_[most_block_rows + tallest_block_tile];
};

}  // namespace wootz::kernels
