#pragma once

#include "compiler/cpu/kernels/blocks/activations.hpp"
#include "compiler/cpu/kernels/blocks/streams.hpp"

namespace wootz::kernels {

// The loops for quantised weights. They are not inlined, so that a format's kernels share them.
template <BlockFormat format>
class CodeProduct {
  using C = Coding<format>;
  using Packed = PackedBlock<format>;
  using Unpacked = UnpackedBlock<format, tile_vectors>;
  using Quantized = QuantizedBlock<format>;
  static_assert(sizeof(Unpacked) <= format.block_weights() * unpacked_panel_bytes_per_step);
  static_assert(sizeof(Quantized) <= format.block_weights() * rounded_row_bytes_per_step);

 public:
  static constexpr int tile_rows = lanes == 4 && vector_registers == 16 ? 2 : 4;

  WOOTZ_INLINE CodeProduct(Index depth, void* scratch)
      : blocks_(depth / format.block_weights()),
        panel_(static_cast<Unpacked*>(scratch)),
        rows_(reinterpret_cast<Quantized*>(panel_ + blocks_)) {}

  // Makes `x` the row'th of those that will be multiplied `together` at a time: 1, or tile_rows.
  WOOTZ_INLINE void set_row(Index row, Index together, const f32* x) const {
    quantize_row(x, blocks_, rows_ + row / together * together * blocks_ + row % together, together);
  }

  [[gnu::noinline]] void multiply_row(const Call& call, Index row, const u8* panels, Index count,
                                      RowSums* sums) const {
    const auto* packed = reinterpret_cast<const Packed*>(panels);
    const Index blocks = blocks_;
    const Quantized* x = rows_ + row * blocks;
    stream_panels<format, sizeof(Packed), C::runs>(
        call, panels, count, blocks * sizeof(Packed),
        [&](Index panel, Index block, auto& prefetch) WOOTZ_INLINE_LAMBDA {
          multiply(packed[panel * blocks + block], x + block, sums[panel], prefetch);
        });
  }

  [[gnu::noinline]] void set_panels(const TilePanels& panels) {
#pragma GCC unroll 1
    for (int panel = 0; panel < block_tile_panels; ++panel) {
      const auto* packed = reinterpret_cast<const Packed*>(panels[panel]);
#pragma GCC unroll 1
      for (Index block = 0; block < blocks_; ++block) panel_[block].assign(panel, packed[block]);
    }
    next_ = NextPanels(panels);
  }

  [[gnu::noinline]] void multiply_tile(Index first_row, Sums<tile_rows>& __restrict sums) {
    const Quantized* x = rows_ + first_row * blocks_;
    NextPanels next = next_.resumed();
#pragma GCC unroll 1
    for (const Unpacked *block = panel_, *end = block + blocks_; block != end; ++block, x += tile_rows) {
      multiply(*block, x, sums, [&]() WOOTZ_INLINE_LAMBDA { next.prefetch_line(); });
    }
    next_ = next;
  }

 private:
  // Adds the product of one block of weights and of each row's block to `sums`.
  template <int rows, int vectors, class Weights, class Prefetch>
  static WOOTZ_INLINE void multiply(const Weights& weights, const Quantized* x, Sums<rows, vectors>& sums,
                                    Prefetch&& before_run) {
    Raw<i32> whole[rows][vectors] = {};
#pragma GCC unroll 1
    for (int run = 0; run < C::runs; ++run) {
      before_run();
#pragma GCC unroll 8
      for (int first = 0; first < run_quads; first += C::stretch) {
        Quads partial[rows][vectors];
        each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
          const int part = run * (run_quads / C::stretch) + first / C::stretch;
          partial[row][v] = broadcast<u32>(C::zero != 0 ? x[row].starts[part] : 0);
        });
#pragma GCC unroll 8
        for (int i = 0; i < C::stretch; ++i) {
          Quads bytes[vectors];
          each<1, vectors>([&](int /*row*/, int v)
                               WOOTZ_INLINE_LAMBDA { bytes[v] = weights.bytes(run, first + i, v); });
          each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
            const Quads quad = broadcast(x[row].quads[run * run_quads + first + i]);
            partial[row][v] = isa::dot<C::is_signed>(partial[row][v], bytes[v], quad);
          });
        }
        const int group = run * (run_quads / C::group_quads) + first / C::group_quads;
        each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
          whole[row][v] = isa::pinned(whole[row][v] + isa::times(partial[row][v], weights.factor(group, v)));
        });
      }
    }

    Raw<f32> total[rows][vectors];
    each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
      total[row][v] =
          isa::fma<f32>(lane_cast<f32>(whole[row][v]), weights.scale(v) * x[row].scale, sums[row][v]);
    });
    if constexpr (format.has_minimum) {
#pragma GCC unroll 1
      for (int group = 0; group < C::groups; ++group) {
        each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
          total[row][v] = isa::fma<f32>(weights.bias(group, v), broadcast(x[row].sums[group]), total[row][v]);
        });
      }
    }
    each<rows, vectors>([&](int row, int v) WOOTZ_INLINE_LAMBDA { sums[row][v] = total[row][v]; });
  }

  Index blocks_;
  Unpacked* panel_;
  Quantized* rows_;
  NextPanels next_;
};

}  // namespace wootz::kernels
