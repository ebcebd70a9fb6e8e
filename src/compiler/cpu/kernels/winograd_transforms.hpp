#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// The matrices of compiler/ir/primitives/winograd.hpp, with their common terms shared. Each function takes
// one line of a square.
namespace wootz::kernels {

template <int tile>
struct WinogradLine;

template <>
struct WinogradLine<2> {
  WOOTZ_INLINE static void to_points(Vec<f32> (&x)[4]) {
    const Vec<f32> second = x[1];
    x[0] = sub(x[2], x[0]);
    x[1] = add(x[2], second);
    x[2] = sub(x[2], second);
    x[3] = sub(x[3], second);
  }

  WOOTZ_INLINE static void to_results(Vec<f32> (&x)[4]) {
    x[0] = add(x[0], add(x[1], x[2]));
    x[1] = add(x[3], sub(x[1], x[2]));
  }
};

// The points are 0, a, -a, b, -b and infinity.
template <>
struct WinogradLine<4> {
  static constexpr f32 a = 0.625;
  static constexpr f32 b = 1.5;

  WOOTZ_INLINE static Vec<f32> plus(Vec<f32> sum, f32 factor, Vec<f32> x) {
    return fma(splat(factor), x, sum);
  }

  WOOTZ_INLINE static void to_points(Vec<f32> (&x)[6]) {
    const Vec<f32> even_a = plus(x[4], -b * b, x[2]);
    const Vec<f32> odd_a = plus(x[3], -b * b, x[1]);
    const Vec<f32> even_b = plus(x[4], -a * a, x[2]);
    const Vec<f32> odd_b = plus(x[3], -a * a, x[1]);
    x[0] = plus(even_a, -a * a, plus(x[2], -b * b, x[0]));
    x[5] = plus(plus(x[5], -b * b, x[3]), -a * a, odd_a);
    x[1] = plus(even_a, a, odd_a);
    x[2] = plus(even_a, -a, odd_a);
    x[3] = plus(even_b, b, odd_b);
    x[4] = plus(even_b, -b, odd_b);
  }

  WOOTZ_INLINE static void to_results(Vec<f32> (&x)[6]) {
    const Vec<f32> even_a = add(x[1], x[2]);
    const Vec<f32> odd_a = mul(sub(x[1], x[2]), splat(a));
    const Vec<f32> even_b = add(x[3], x[4]);
    const Vec<f32> odd_b = mul(sub(x[3], x[4]), splat(b));
    x[0] = add(x[0], add(even_a, even_b));
    x[1] = add(odd_a, odd_b);
    x[2] = plus(mul(even_a, splat(a * a)), b * b, even_b);
    x[3] = plus(plus(x[5], a * a, odd_a), b * b, odd_b);
  }
};

// Applies `transform` down the columns of read(row, column), and then along the first `kept` rows. Calls
// write(row, column, vector) for the first `kept` of each.
template <int side, int kept, void (*transform)(Vec<f32> (&)[side]), class Read, class Write>
WOOTZ_INLINE void transform_square(Read read, Write write) {
  Vec<f32> square[kept][side];
#pragma GCC unroll 6
  for (int column = 0; column < side; ++column) {
    Vec<f32> line[side];
#pragma GCC unroll 6
    for (int row = 0; row < side; ++row) line[row] = read(row, column);
    transform(line);
#pragma GCC unroll 6
    for (int row = 0; row < kept; ++row) square[row][column] = line[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < kept; ++row) {
    transform(square[row]);
#pragma GCC unroll 6
    for (int column = 0; column < kept; ++column) write(row, column, square[row][column]);
  }
}

// These two are called and not inlined, so that a library has one copy of each.

// Transforms `channels` channels of a patch, whose pixels are where `pixels` says, row by row.
template <int tile>
[[gnu::noinline]] void transform_patch(const f32* const* pixels, Index channels, f32* points,
                                       Index point_stride) {
  constexpr int side = tile + 2;
  along(0, channels, [&](Index channel, auto n) WOOTZ_INLINE_LAMBDA {
    f32* point = points + channel;
    transform_square<side, side, WinogradLine<tile>::to_points>(
        [&](int row, int column)
            WOOTZ_INLINE_LAMBDA { return load(pixels[row * side + column] + channel, n); },
        [&](int, int, Vec<f32> value) WOOTZ_INLINE_LAMBDA {
          store(point, value, All{});
          point += point_stride;
        });
  });
}

// Transforms the columns from `begin` to `end`. Gives the sum of the squares of their sums.
template <int tile>
[[gnu::noinline]] f32 transform_sums(const f32* sums, Index point_stride, Index begin, Index end,
                                     f32 (&results)[tile][tile][block_width]) {
  constexpr int side = tile + 2;
  Vec<f32> squares[2] = {};  // They take turns, so that neither waits for itself.
#pragma GCC unroll 1
  for (Index at = begin; at < end; at += lanes) {
    transform_square<side, tile, WinogradLine<tile>::to_results>(
        [&](int row, int column) WOOTZ_INLINE_LAMBDA {
          const Vec<f32> sum = load(sums + (row * side + column) * point_stride + at, All{});
          squares[row % 2] = fma(sum, sum, squares[row % 2]);
          return sum;
        },
        [&](int row, int column, Vec<f32> value)
            WOOTZ_INLINE_LAMBDA { store(results[row][column] + at, value, All{}); });
  }
  return across_lanes(add(squares[0], squares[1]), add<f32>)[0];
}

}  // namespace wootz::kernels
