#pragma once

#include "compiler/cpu/kernels/blocks/streams.hpp"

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

  [[gnu::noinline]] void multiply_row(const Call& call, Index row, const u8* panels, Index count,
                                      RowSums* sums) const {
    constexpr Index steps = 256 / step_bytes;
    stream_panels<format, steps * step_bytes, 1>(
        call, panels, count, depth_ * step_bytes,
        [&](Index panel, Index block, auto& prefetch) WOOTZ_INLINE_LAMBDA {
          prefetch();
          multiply({panels + panel * depth_ * step_bytes, 1, 0}, rows_ + row, block * steps,
                   least(block * steps + steps, depth_), sums[panel]);
        });
  }

  WOOTZ_INLINE void set_panels(const TilePanels& panels) { panels_ = panels; }

  [[gnu::noinline]] void multiply_tile(Index first_row, Sums<tile_rows>& sums) const {
    multiply(panels_, rows_ + first_row, 0, depth_, sums);
  }

 protected:
  Index depth_;
  const f32* rows_[most_block_rows + tallest_block_tile];

 private:
  template <int rows, int vectors>
  static WOOTZ_INLINE void multiply(const TilePanels& panels, const f32* const* x, Index begin, Index end,
                                    Sums<rows, vectors>& sums) {
    Raw<f32> total[rows][vectors] = {};
#pragma GCC unroll 1
    for (Index step = begin; step < end; ++step) {
      Raw<f32> weights[vectors];
      each<1, vectors>([&](int /*row*/, int v) WOOTZ_INLINE_LAMBDA {
        const Weight* line = reinterpret_cast<const Weight*>(panels[v / panel_vectors]) + step * panel_width;
        weights[v] = widened(load(line + v % panel_vectors * lanes, All{}));
      });
      each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        total[row][v] = isa::fma<f32>(weights[v], broadcast(x[row][step]), total[row][v]);
      });
    }
    each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA { sums[row][v] += total[row][v]; });
  }

  TilePanels panels_{};
};

}  // namespace wootz::kernels
