#pragma once

#include "compiler/cpu/kernels/blocks/code_product.hpp"

namespace wootz::kernels {

// Whether a format's tiles are better served by WideProduct.
template <BlockFormat format>
inline constexpr bool widens_bytes =
    lanes == 8 && !format.is_nested && (format.bits == 8 || format.code == Code::iq4);

// On AVX2, products of whole bytes cannot be summed in 16 bits, so each vector of them takes two multiplies.
// These tiles take one, on 16-bit integers, by Winograd's identity
//
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// whose last two terms are summed once for a row and once for a column.
template <BlockFormat format>
class WideProduct : public CodeProduct<format> {
  using Base = CodeProduct<format>;
  using Pairs = Raw<i16, 2 * lanes>;

  // The first and third bytes of each quad, and the second and fourth.
  struct Split {
    Pairs even;
    Pairs odd;

    WOOTZ_INLINE explicit Split(Quads bytes)
        : even(bit_cast<Pairs>(bytes << 8) >> 8), odd(bit_cast<Pairs>(bytes) >> 8) {}
  };
  struct Columns {
    Split quads[run_quads][panel_vectors];
    Raw<i32> starts[panel_vectors];
    Raw<f32> scales[panel_vectors];
  };
  struct Row {
    u32 even[run_quads];
    u32 odd[run_quads];
    i32 start;
    f32 scale;
  };
  static_assert(sizeof(Columns) <= BlockLayout::run * unpacked_panel_bytes_per_step);
  static_assert(sizeof(Row) <= BlockLayout::run * rounded_row_bytes_per_step);

 public:
  using Base::tile_rows;

  WOOTZ_INLINE WideProduct(Index depth, void* scratch)
      : Base(depth, scratch),
        blocks_(depth / BlockLayout::run),
        panel_(static_cast<Columns*>(scratch)),
        rows_(reinterpret_cast<Row*>(panel_ + blocks_)) {}

  [[gnu::noinline]] void set_row(Index row, Index together, const f32* x) const {
    if (together == 1) return Base::set_row(row, together, x);
    // The panel's place is free until the first is unpacked.
    auto* const rounded = reinterpret_cast<QuantizedBlock<format>*>(panel_);
    quantize_row(x, blocks_, rounded, 1);
    Row* wide = rows_ + row / tile_rows * tile_rows * blocks_ + row % tile_rows;
#pragma GCC unroll 1
    for (Index block = 0; block < blocks_; ++block, wide += tile_rows) {
      const Split split(load(rounded[block].quads, All{}).raw);
      __builtin_memcpy(wide->even, &split.even, sizeof(Pairs));
      __builtin_memcpy(wide->odd, &split.odd, sizeof(Pairs));
      const auto plus = [](Vec<i32> a, Vec<i32> b) WOOTZ_INLINE_LAMBDA { return add(a, b); };
      wide->start = -across_lanes(Vec<i32>{dot(split.even, split.odd)}, plus)[0];
      wide->scale = rounded[block].scale;
    }
  }

  [[gnu::noinline]] void set_panels(const TilePanels& panels) {
    const auto* packed = reinterpret_cast<const PackedBlock<format>*>(panels.first);
#pragma GCC unroll 1
    for (Index block = 0; block < blocks_; ++block) {
      each<1>([&](int /*row*/, int v) WOOTZ_INLINE_LAMBDA {
        Raw<i32> start{};
#pragma GCC unroll 8
        for (int quad = 0; quad < run_quads; ++quad) {
          const Split split = panel_[block].quads[quad][v] = Split(packed[block].bytes(0, quad, v));
          start -= dot(split.even, split.odd);
        }
        panel_[block].starts[v] = start;
        panel_[block].scales[v] = packed[block].scale(v);
      });
    }
    next_ = NextPanels(panels);
  }

  [[gnu::noinline]] void multiply_tile(Index first_row, Sums<tile_rows>& sums) {
    const Row* x = rows_ + first_row * blocks_;
    NextPanels next = next_.resumed();
#pragma GCC unroll 1
    for (const Columns *w = panel_, *end = w + blocks_; w != end; ++w, x += tile_rows) {
      next.prefetch_line();
      Raw<i32> whole[tile_rows][panel_vectors];
      each<tile_rows>([&](int row, int v)
                          WOOTZ_INLINE_LAMBDA { whole[row][v] = w->starts[v] + x[row].start; });
#pragma GCC unroll 1
      for (int quad = 0; quad < run_quads; ++quad) {
        each<tile_rows>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
          const Pairs left = bit_cast<Pairs>(broadcast(x[row].even[quad])) + w->quads[quad][v].odd;
          const Pairs right = bit_cast<Pairs>(broadcast(x[row].odd[quad])) + w->quads[quad][v].even;
          whole[row][v] = isa::pinned(whole[row][v] + dot(left, right));
        });
      }
      each<tile_rows>([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        sums[row][v] =
            isa::fma<f32>(lane_cast<f32>(whole[row][v]), w->scales[v] * x[row].scale, sums[row][v]);
      });
    }
    next_ = next;
  }

 private:
  static WOOTZ_INLINE Raw<i32> dot(Pairs a, Pairs b) {
    return isa::times(bit_cast<Quads>(a), bit_cast<Quads>(b));
  }

  Index blocks_;
  Columns* panel_;
  Row* rows_;
  NextPanels next_;
};

}  // namespace wootz::kernels
