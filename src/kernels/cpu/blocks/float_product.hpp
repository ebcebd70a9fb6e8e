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
    constexpr Index steps = 16;
    stream_panels(panels, count, depth_ * step_bytes, steps * step_bytes,
                  [&](Index panel, Index part, const u8* ahead) WOOTZ_INLINE_LAMBDA {
                    multiply<1>(panels + panel * depth_ * step_bytes, rows_ + row, part * steps,
                                least(part * steps + steps, depth_), ahead, sums[panel]);
                  });
  }

  WOOTZ_INLINE void set_panel(const u8* panel) { panel_ = panel; }

  [[gnu::noinline]] void multiply_tile(Index first_row, PanelSums<tile_rows>& sums) const {
    multiply<tile_rows>(panel_, rows_ + first_row, 0, depth_, panel_ + 16 * step_bytes, sums);
  }

 private:
  template <int rows>
  static WOOTZ_INLINE void multiply(const u8* panel, const f32* const* x, Index begin, Index end,
                                    const u8* ahead, PanelSums<rows>& sums) {
    Raw<f32> total[rows][panel_vectors] = {};
#pragma GCC unroll 1
    for (Index step = begin; step < end; ++step, ahead += step_bytes) {
      __builtin_prefetch(ahead);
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
