#pragma once

#include "compiler/cpu/kernels/loops.hpp"
#include "compiler/cpu/kernels/tile_dot.hpp"

// Packs a block of a matrix for the register tile, at run time. The tile counts in 32-bit words: each step of
// depth is block_width of them, and a lane holds one or more elements of a column.
namespace wootz::kernels {

template <class Element>
inline constexpr Index elements_per_step = greatest(sizeof(u32) / sizeof(Element), 1);
template <class Element>
inline constexpr Index words_per_column = greatest(sizeof(Element) / sizeof(u32), 1);

template <class T>
struct Matrix {
  const T* data;
  Index row_stride;
  Index column_stride;  // Within a panel.
  Index panel_stride;

  WOOTZ_INLINE const T* at(Index row, u64 column) const {
    return data + row * row_stride + Index(column / panel_width) * panel_stride +
           Index(column % panel_width) * column_stride;
  }
};

template <class Element, class T>
class BlockPacker {
  static constexpr Index per_step = elements_per_step<Element>;
  using Word = Choose<(per_step > 1), u32, Element>;
  static constexpr Index width = block_width / words_per_column<Element>;

 public:
  // `destination` has room for a whole number of vectors of steps.
  [[gnu::noinline]] static void pack(void* destination, Matrix<T> source, Index depth, Index columns) {
    if (source.row_stride == 1 && source.column_stride != 1) {
      transpose_columns(static_cast<Word*>(destination), source, depth, columns);
    } else {
      copy_rows(static_cast<Word*>(destination), source, depth, columns);
    }
  }

 private:
  // The rows are too short for the hardware to prefetch.
  static WOOTZ_INLINE void copy_rows(Word* words, Matrix<T> source, Index depth, Index columns) {
    constexpr Index rows_ahead = 16;
#pragma GCC unroll 1
    for (Index row = 0; row < depth; row += per_step, words += width) {
      along(0, columns, [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
        const auto elements = [&](Index i) WOOTZ_INLINE_LAMBDA {
          const T* const first = source.at(row + i, column);
          prefetch(first + rows_ahead * source.row_stride);
          return convert<Element>(source.column_stride == 1 ? load(first, n)
                                                            : load_strided(first, source.column_stride, n));
        };
        Vec<Word> packed{};
        if constexpr (per_step == 1) {
          packed = elements(0);
        } else {
#pragma GCC unroll 4
          for (Index i = 0; i < per_step && row + i < depth; ++i)
            packed.raw |= lane_cast<u32>(detail::to_stored(elements(i))) << u32(i * 32 / per_step);
        }
        store(words + column, packed, All{});
      });
    }
  }

  static WOOTZ_INLINE void transpose_columns(Word* words, Matrix<T> source, Index depth, Index columns) {
    constexpr Index elements_ahead = 256 / sizeof(T);
#pragma GCC unroll 1
    for (Index first = 0; first < columns; first += lanes) {
      const Index last = least(lanes, columns - first) - 1;
#pragma GCC unroll 1
      for (Index row = 0; row < depth; row += lanes * per_step) {
        const T* column = source.at(row, first);
        Vec<Word> square[lanes];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          prefetch(column + elements_ahead);
          square[i] =
              depth - row >= lanes * per_step ? load_steps(column) : load_last_steps(column, depth - row);
          column += i < last ? source.column_stride : 0;
        }
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) store(words + (row / per_step + i) * width + first, square[i], All{});
      }
    }
  }

  static WOOTZ_INLINE Vec<Word> load_steps(const T* column) {
    if constexpr (per_step == 1) {
      return convert<Element>(load(column, All{}));
    } else {
      return {load_words(column)};
    }
  }

  static WOOTZ_INLINE Vec<Word> load_last_steps(const T* column, Index count) {
    if constexpr (per_step == 1) {
      return convert<Element>(load(column, Some{static_cast<int>(count)}));
    } else {
      T padded[lanes * per_step] = {};
      copy_elements(padded, column, count);
      return load_steps(padded);
    }
  }

  [[gnu::noinline]] static void copy_elements(T* destination, const T* source, Index count) {
    along(0, count,
          [&](Index i, auto n) WOOTZ_INLINE_LAMBDA { store(destination + i, load(source + i, n), All{}); });
  }
};

}  // namespace wootz::kernels
