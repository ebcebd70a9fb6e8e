#pragma once

#include "compiler/ir/op.hpp"

// Winograd's convolution of a 3 x 3 filter g with a patch d of the image, which gives a square tile of
// results:
//
//   output * ((filter * g * filter^T) . (input * d * input^T)) * output^T
//
// The elementwise product in the middle, summed over the channels, is a matmul for each point of the patch.
// So a tile of side 4 takes 36 multiplications in place of 144, and one of side 2 takes 16 in place of 36.

namespace wootz::ir {

struct WinogradMatrices {
  using Matrix = std::vector<std::vector<double>>;

  explicit WinogradMatrices(int64_t tile);

  Matrix input;   // [points, points]
  Matrix filter;  // [points, 3]
  Matrix output;  // [tile, points]
};

inline bool is_winograd_tile(int64_t tile) { return tile == 2 || tile == 4; }
// Along one side of a patch.
inline int64_t winograd_points(int64_t tile) { return tile + 2; }
// The weights' depth may end with the plain filter, as a direct convolution has it. That is then the
// convolution's meaning, and serves for the tiles where this form would be inaccurate.
inline constexpr int64_t winograd_taps = 9;

inline bool suits_winograd(const Conv& conv) {
  return conv.groups == 1 && conv.window == Window{.extent = {3, 3}, .padding = conv.window.padding};
}

}  // namespace wootz::ir
