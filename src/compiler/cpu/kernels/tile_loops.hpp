#pragma once

#include "compiler/cpu/kernels/tile.hpp"

// A library has one translation unit for each TileLoops that it uses, which includes this file and
// instantiates it.
namespace wootz::kernels {

// An unrolled loop. With lambdas in its place, a tile's many shapes take a third longer to compile.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable.
#define WOOTZ_EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); ++i)
#define WOOTZ_EACH_SUM(row, v) \
  WOOTZ_EACH (row, rows)       \
    WOOTZ_EACH (v, vectors)

template <class Right, int rows, int panels>
class Tile {
  using Arithmetic = Dot<Right>;
  using Left = typename Arithmetic::Left;
  using Sum = typename Arithmetic::Sum;
  static constexpr int vectors_per_panel = panel_width / lanes;
  static constexpr int vectors = panels * vectors_per_panel;

 public:
  WOOTZ_INLINE Tile(const Band& band, Index tile)
      : band_(band),
        right_(band.right.start_of<Right>(tile * panels)),
        stored_(band.sums + tile * panels * panel_width),
        ahead_(band.prefetches[tile]) {
    WOOTZ_EACH (row, rows) left_[row] = static_cast<const Left*>(band.left[row]);
    // A block of several bands has none that is short.
    if (is_widened<Right> && 2 * rows > tile_rows && band.widened != nullptr)
      copy_ = band.widened + tile * panels * widened_panel_stride;
  }

  WOOTZ_INLINE void multiply() {
    if constexpr (same_type<Right, CodeQuad>) {
      multiply_codes();
    } else {
      WOOTZ_EACH_SUM (row, v) sums_[row][v] = Sum{};
      for (Index tap = 0; tap < band_.depth.taps; ++tap)
        add_run(tap * band_.depth.tap_stride, band_.depth.run);
      if (band_.accumulates) {
        WOOTZ_EACH_SUM (row, v) sums_[row][v] = bit_cast<Sum>(load_words(sum_at(row, v))) + sums_[row][v];
      }
      WOOTZ_EACH_SUM (row, v) store(sum_at(row, v), Vec<f32>{bit_cast<Raw<f32>>(sums_[row][v])}, All{});
    }
  }

 private:
  static WOOTZ_INLINE Index offset_of(int v, Index panel_stride) {
    return v / vectors_per_panel * panel_stride + v % vectors_per_panel * lanes;
  }
  WOOTZ_INLINE f32* sum_at(int row, int v) const { return stored_ + row * block_width + v * lanes; }
  WOOTZ_INLINE const Right* column_at(int v) const { return right_ + offset_of(v, band_.right.stride); }

  // Each tap is a block, whose first step holds the rows' scales and the sums of the columns. The integer
  // sums leave no registers for the scaled ones, which stay in the nearest cache.
  WOOTZ_INLINE void multiply_codes() {
    alignas(64) static constexpr f32 zeros[tile_rows * block_width] = {};
    const f32* before = band_.accumulates ? stored_ : zeros;
    const i32 missing = Arithmetic::code_offset - band_.zero_point;
#pragma GCC unroll 1
    for (Index tap = 0; tap < band_.depth.taps; ++tap, before = stored_) {
      Index start = tap * band_.depth.tap_stride;
      asm("" : "+r"(start));  // Or the compiler moves each row's pointer, and runs out of registers.
      WOOTZ_EACH_SUM (row, v) sums_[row][v] = bit_cast<Sum>(load_words(column_at(v))) * missing;
      right_ += band_.right.step;
      add_run(start + band_.depth.step, band_.depth.run - 1);
      WOOTZ_EACH (row, rows) {
        const auto scale = bit_cast<Raw<f32>>(repeat_word(left_[row] + start));
        WOOTZ_EACH (v, vectors) {
          const Index at = row * block_width + v * lanes;
          store(stored_ + at,
                fma(Vec<f32>{lane_cast<f32>(sums_[row][v])}, Vec<f32>{scale}, load(before + at, All{})),
                All{});
        }
      }
    }
  }

  // Takes so many steps of depth, from a position in the rows.
  WOOTZ_INLINE void add_run(Index at, Index steps) {
    if constexpr (Arithmetic::has_matrix && rows > 1) {
      if (band_.depth.step == 1) {
        add_matrix_run(at, steps / 2);
        at += steps / 2 * 2;
        steps %= 2;
      }
    }
#pragma GCC unroll 1
    for (; steps > 0; --steps) {
      prefetch_ahead();
      WOOTZ_EACH (phase, Arithmetic::phases) {
        decltype(Arithmetic::column(right_, 0)) columns[vectors];
        WOOTZ_EACH (v, vectors) columns[v] = Arithmetic::column(column_at(v), phase);
        if constexpr (is_widened<Right>) keep_copy(columns);
        WOOTZ_EACH (row, rows) {
          const auto element = Arithmetic::row(left_[row] + at, phase);
          WOOTZ_EACH (v, vectors) sums_[row][v] = Arithmetic::add(sums_[row][v], element, columns[v]);
        }
        // Or the compiler keeps one phase's loads for the next, and runs out of registers.
        if constexpr (Arithmetic::phases > 1) asm volatile("" : "+r"(at), "+r"(right_));
      }
      at += band_.depth.step;
      right_ += band_.right.step;
    }
  }

  // Arm's matrix instructions, two steps at a time. Meanwhile the sums of two rows are held as 2 x 2 squares.
  WOOTZ_INLINE void add_matrix_run(Index at, Index double_steps) {
    const auto exchange_halves = [&]() WOOTZ_INLINE_LAMBDA {
      WOOTZ_EACH_SUM (row, v) {
        if (row % 2 == 0) continue;
        const Sum upper = sums_[row - 1][v];
        sums_[row - 1][v] = __builtin_shufflevector(upper, sums_[row][v], 0, 1, 4, 5);
        sums_[row][v] = __builtin_shufflevector(upper, sums_[row][v], 2, 3, 6, 7);
      }
    };
    exchange_halves();
#pragma GCC unroll 1
    for (; double_steps > 0; --double_steps, at += 2, right_ += 2 * band_.right.step) {
      prefetch_ahead();
      prefetch_ahead();
      u64 words[rows];
      WOOTZ_EACH (row, rows) __builtin_memcpy(&words[row], left_[row] + at, sizeof(u64));
      WOOTZ_EACH (v, vectors) {
        const Raw<u32> first = load_words(column_at(v));
        const Raw<u32> second = load_words(column_at(v) + band_.right.step);
        if constexpr (rows % 2 != 0) {
          Sum& last = sums_[rows - 1][v];
          last = Arithmetic::add(last, broadcast(u32(words[rows - 1])), first);
          last = Arithmetic::add(last, broadcast(u32(words[rows - 1] >> 32)), second);
        }
        const Raw<u32, 4> columns[] = {__builtin_shufflevector(first, second, 0, 4, 1, 5),
                                       __builtin_shufflevector(first, second, 2, 6, 3, 7)};
        WOOTZ_EACH (row, rows / 2 * 2) {
          const Raw<u64, 2> both = {words[row & ~1], words[row | 1]};
          sums_[row][v] =
              Arithmetic::add_matrices(sums_[row][v], bit_cast<Raw<u32, 4>>(both), columns[row % 2]);
        }
      }
    }
    exchange_halves();
  }

  WOOTZ_INLINE void prefetch_ahead() {
    prefetch(ahead_.address);
    ahead_.address += ahead_.step_bytes;
  }

  WOOTZ_INLINE void keep_copy(const Raw<f32> (&columns)[vectors]) {
    if (copy_ == nullptr) return;
    WOOTZ_EACH (v, vectors) store(copy_ + offset_of(v, widened_panel_stride), Vec<f32>{columns[v]}, All{});
    copy_ += panel_width;
  }

  const Band& band_;
  const Left* left_[rows];
  const Right* right_;
  f32* stored_;
  f32* copy_ = nullptr;
  Prefetch ahead_;
  Sum sums_[rows][vectors];
};

#undef WOOTZ_EACH
#undef WOOTZ_EACH_SUM

template <class Right, int rows, int panels>
void multiply_band(const Band& __restrict band) {
  constexpr bool is_one_tile = panels == block_panels || lanes == panel_width;  // See tile_panels().
#pragma GCC unroll 1
  for (Index tile = 0; tile < (is_one_tile ? 1 : band.right.count / panels); ++tile)
    Tile<Right, rows, panels>(band, tile).multiply();
}

template <class Right, int rows = tile_rows, int panels = tile_panels(rows)>
constexpr TileLoops<Right> all_tile_loops() {
  TileLoops<Right> loops{};
  if constexpr (panels > 1) {
    loops = all_tile_loops<Right, rows, panels - 1>();
  } else if constexpr (rows > 1) {
    loops = all_tile_loops<Right, rows - 1>();
  }
  loops.by_shape[rows - 1][panels - 1] = multiply_band<Right, rows, panels>;
  return loops;
}

template <class Right>
constinit const TileLoops<Right> TileLoops<Right>::all = all_tile_loops<Right>();

}  // namespace wootz::kernels
