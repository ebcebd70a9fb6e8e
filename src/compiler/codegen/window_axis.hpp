#pragma once

namespace wootz::kernels {

// How a convolution's window slides along one axis of its image, for kernels that pad as they read. Both
// devices use it, so it names no type of either.
struct WindowAxis {
  using Position = unsigned long long;  // So that one comparison finds the padding on both sides.

  long long pixels = 0;  // Of the image.
  long long pixel_stride = 0;
  long long results = 0;
  long long window = 1;
  long long stride = 1;
  long long dilation = 1;
  long long padding = 0;

  constexpr Position pixel(Position result, Position tap) const {
    return result * stride + tap * dilation - padding;
  }
  constexpr bool has(Position pixel) const { return pixel < static_cast<Position>(pixels); }
};

}  // namespace wootz::kernels
