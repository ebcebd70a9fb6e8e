#pragma once

#include "compiler/cpu/kernels/tile.hpp"

// A library has one translation unit for each TileLoops that it uses, which includes this file and
// instantiates it.
namespace wootz::kernels {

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
    each_row([&](int row) WOOTZ_INLINE_LAMBDA { left_[row] = static_cast<const Left*>(band.left[row]); });
    // A block of several bands has none that is short.
    if (is_widened<Right> && 2 * rows > tile_rows && band.widened != nullptr)
      copy_ = band.widened + tile * panels * widened_panel_stride;
  }

  WOOTZ_INLINE void multiply() {
    if constexpr (same_type<Right, CodeQuad>) {
      multiply_codes();
    } else {
      each_sum([&](int row, int v) WOOTZ_INLINE_LAMBDA { sums_[row][v] = Sum{}; });
      for (Index tap = 0; tap < band_.depth.taps; ++tap)
        add_run(tap * band_.depth.tap_stride, band_.depth.run);
      const bool accumulates = band_.accumulates;
      each_sum([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        f32* const sum = stored_ + row * block_width + v * lanes;
        const Sum total = accumulates ? bit_cast<Sum>(load_words(sum)) + sums_[row][v] : sums_[row][v];
        store(sum, Vec<f32>{bit_cast<Raw<f32>>(total)}, All{});
      });
    }
  }

 private:
  template <int count, class Body>
  static WOOTZ_INLINE void repeat(Body body) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) body(i);
  }
  template <class Body>
  static WOOTZ_INLINE void each_row(Body body) {
    repeat<rows>(body);
  }
  template <class Body>
  static WOOTZ_INLINE void each_vector(Body body) {
    repeat<vectors>(body);
  }
  template <class Body>
  static WOOTZ_INLINE void each_sum(Body body) {
    each_row([&](int row)
                 WOOTZ_INLINE_LAMBDA { each_vector([&](int v) WOOTZ_INLINE_LAMBDA { body(row, v); }); });
  }
  static WOOTZ_INLINE Index offset_of(int v, Index panel_stride) {
    return v / vectors_per_panel * panel_stride + v % vectors_per_panel * lanes;
  }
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
      each_sum([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        sums_[row][v] = bit_cast<Sum>(load_words(column_at(v))) * missing;
      });
      right_ += band_.right.step;
      add_run(start + band_.depth.step, band_.depth.run - 1);
      each_row([&](int row) WOOTZ_INLINE_LAMBDA {
        const auto scale = bit_cast<Raw<f32>>(repeat_word(left_[row] + start));
        each_vector([&](int v) WOOTZ_INLINE_LAMBDA {
          const Index at = row * block_width + v * lanes;
          store(stored_ + at,
                fma(Vec<f32>{lane_cast<f32>(sums_[row][v])}, Vec<f32>{scale}, load(before + at, All{})),
                All{});
        });
      });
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
      repeat<Arithmetic::phases>([&](int phase) WOOTZ_INLINE_LAMBDA {
        decltype(Arithmetic::column(right_, 0)) columns[vectors];
        each_vector([&](int v) WOOTZ_INLINE_LAMBDA { columns[v] = Arithmetic::column(column_at(v), phase); });
        if constexpr (is_widened<Right>) keep_copy(columns);
        each_row([&](int row) WOOTZ_INLINE_LAMBDA {
          const auto element = Arithmetic::row(left_[row] + at, phase);
          each_vector([&](int v) WOOTZ_INLINE_LAMBDA {
            sums_[row][v] = Arithmetic::add(sums_[row][v], element, columns[v]);
          });
        });
        // Or the compiler keeps one phase's loads for the next, and runs out of registers.
        if constexpr (Arithmetic::phases > 1) asm volatile("" : "+r"(at), "+r"(right_));
      });
      at += band_.depth.step;
      right_ += band_.right.step;
    }
  }

  // Arm's matrix instructions, two steps at a time. Meanwhile the sums of two rows are held as 2 x 2 squares.
  WOOTZ_INLINE void add_matrix_run(Index at, Index double_steps) {
    const auto exchange_halves = [&]() WOOTZ_INLINE_LAMBDA {
      each_sum([&](int row, int v) WOOTZ_INLINE_LAMBDA {
        if (row % 2 == 0) return;
        const Sum upper = sums_[row - 1][v];
        sums_[row - 1][v] = __builtin_shufflevector(upper, sums_[row][v], 0, 1, 4, 5);
        sums_[row][v] = __builtin_shufflevector(upper, sums_[row][v], 2, 3, 6, 7);
      });
    };
    exchange_halves();
#pragma GCC unroll 1
    for (; double_steps > 0; --double_steps, at += 2, right_ += 2 * band_.right.step) {
      prefetch_ahead();
      prefetch_ahead();
      u64 words[rows];
      each_row([&](int row)
                   WOOTZ_INLINE_LAMBDA { __builtin_memcpy(&words[row], left_[row] + at, sizeof(u64)); });
      each_vector([&](int v) WOOTZ_INLINE_LAMBDA {
        const Raw<u32> first = load_words(column_at(v));
        const Raw<u32> second = load_words(column_at(v) + band_.right.step);
        if constexpr (rows % 2 != 0) {
          Sum& last = sums_[rows - 1][v];
          last = Arithmetic::add(last, broadcast(u32(words[rows - 1])), first);
          last = Arithmetic::add(last, broadcast(u32(words[rows - 1] >> 32)), second);
        }
        const Raw<u32, 4> columns[] = {__builtin_shufflevector(first, second, 0, 4, 1, 5),
                                       __builtin_shufflevector(first, second, 2, 6, 3, 7)};
        repeat<rows / 2 * 2>([&](int row) WOOTZ_INLINE_LAMBDA {
          const Raw<u64, 2> both = {words[row & ~1], words[row | 1]};
          sums_[row][v] =
              Arithmetic::add_matrices(sums_[row][v], bit_cast<Raw<u32, 4>>(both), columns[row % 2]);
        });
      });
    }
    exchange_halves();
  }

  WOOTZ_INLINE void prefetch_ahead() {
    prefetch(ahead_.address);
    ahead_.address += ahead_.step_bytes;
  }

  WOOTZ_INLINE void keep_copy(const Raw<f32> (&columns)[vectors]) {
    if (copy_ == nullptr) return;
    each_vector([&](int v) WOOTZ_INLINE_LAMBDA {
      store(copy_ + offset_of(v, widened_panel_stride), Vec<f32>{columns[v]}, All{});
    });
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

template <class Right, int rows, int panels>
void multiply_band(const Band& __restrict band) {
#pragma GCC unroll 1
  for (Index tile = 0; tile < (panels == block_panels ? 1 : band.right.count / panels); ++tile)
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
