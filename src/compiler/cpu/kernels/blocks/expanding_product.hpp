#pragma once

#include "compiler/cpu/kernels/blocks/float_product.hpp"

namespace wootz::kernels {

// A FloatProduct for floats that are stored as codes. One row expands them in registers. For more rows, each
// tile's panels are expanded once, to float32 panels in scratch memory.
template <BlockFormat format>
class ExpandingProduct : public FloatProduct<BlockFormat{}> {
  using Block = FloatBlock<format>;

 public:
  WOOTZ_INLINE ExpandingProduct(Index depth, void* scratch)
      : FloatProduct(depth, scratch), expanded_(static_cast<f32*>(scratch)) {}

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): a template chooses the class.
  [[gnu::noinline]] void multiply_row(const Call& call, Index row, const u8* panels, Index count,
                                      RowSums* sums) const {
    const Index blocks = depth_ / format.group;
    stream_panels<format, sizeof(Block), 1>(
        call, panels, count, blocks * Index{sizeof(Block)},
        [&](Index panel, Index index, auto& prefetch) WOOTZ_INLINE_LAMBDA {
          prefetch();
          const Block& block = reinterpret_cast<const Block*>(panels)[panel * blocks + index];
          const f32* const x = rows_[row] + index * format.group;
#pragma GCC unroll 1
          for (int v = 0; v < panel_vectors; ++v) {
            Raw<f32> parts[4] = {};  // So that no multiply-add waits for the one before it.
            block.expand(v, [&](int first, int step, Raw<f32> weights) WOOTZ_INLINE_LAMBDA {
              parts[step % 4] = isa::fma<f32>(weights, broadcast(x[first + step]), parts[step % 4]);
            });
            sums[panel][0][v] += (parts[0] + parts[1]) + (parts[2] + parts[3]);
          }
        });
  }

  [[gnu::noinline]] void set_panels(const TilePanels& panels) {
    const auto* block = reinterpret_cast<const Block*>(panels.first);
    const f32* const end = expanded_ + panels.count * depth_ * panel_width;
#pragma GCC unroll 1
    for (f32* lines = expanded_; lines != end; lines += format.group * panel_width, ++block) {
#pragma GCC unroll 1
      for (int v = 0; v < panel_vectors; ++v) {
        block->expand(v, [&](int first, int step, Raw<f32> weights) WOOTZ_INLINE_LAMBDA {
          store(lines + (first + step) * panel_width + v * lanes, Vec<f32>{weights}, All{});
        });
      }
    }
    FloatProduct::set_panels(
        {reinterpret_cast<const u8*>(expanded_), panels.count, depth_ * panel_width * Index{sizeof(f32)}});
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  f32* expanded_;
};

}  // namespace wootz::kernels
