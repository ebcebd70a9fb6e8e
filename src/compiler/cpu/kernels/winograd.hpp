#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/regions.hpp"
#include "compiler/cpu/kernels/tile.hpp"
#include "compiler/cpu/kernels/winograd_cancellation.hpp"
#include "compiler/cpu/kernels/winograd_transforms.hpp"

// A 3 x 3 convolution in the form that compiler/ir/primitives/winograd.hpp describes. A task takes some tiles
// and block_width filters all the way, so the points, which are several times the size of the image, never
// leave its cache. The price is that tasks with the same tiles each transform them. A tile whose results are
// lost to cancellation is computed again in the direct form.
namespace wootz::kernels {

struct Winograd {
  const f32* image = nullptr;
  const f32* weights = nullptr;
  Index images = 0;
  Index channels = 0;
  Index filters = 0;
  Index taps = 0;  // 9 if the plain filter follows the points, and else 0.
  Index image_stride = 0;
  WindowAxis down;
  WindowAxis across;
};

// For each point, scratch holds winograd_channels and then block_width floats for each tile, and a granule
// after either, so that the points of one tile spread over the sets of the cache.
template <int tile>
class WinogradRegion {
 public:
  WOOTZ_INLINE WinogradRegion(const Call& call, const Regions& regions, const Winograd& shape)
      : shape_(shape),
        grid_{shape.images, ceil_divide(shape.down.results, tile), ceil_divide(shape.across.results, tile)},
        own_(regions.own()),
        next_(regions.next()) {
    point_stride_ = own_.rows * winograd_channels + granule;
    sum_stride_ = own_.rows * block_width + granule;
    points_ = static_cast<f32*>(call.scratch);
    sums_ = points_ + points * point_stride_;
  }

  // These are as for contract(), with a row for each pixel of the result.
  template <class Prepare, class Epilogue>
  WOOTZ_INLINE void run(Prepare prepare, Epilogue epilogue) const {
#pragma GCC unroll 1
    for (Index channel = 0; channel == 0 || channel < shape_.channels; channel += winograd_channels) {
      transform_patches(channel);
      multiply_points(channel);
    }
    const Index first_column = own_.first_panel * panel_width;
    const Index columns = least(own_.panels * panel_width, shape_.filters - first_column);
    Odometer<3, 3> place(grid_, own_.first_row);
#pragma GCC unroll 1
    for (Index i = 0; i < own_.rows; ++i, place.advance()) {
      for_each_result(place.at, [&](Index row, int, int) WOOTZ_INLINE_LAMBDA {
        for (Index column = 0; column < columns; column += panel_width) prepare(row, first_column + column);
      });
      alignas(64) Results results;
      find_results(place.at, sums_ + i * block_width, columns, results);
      for_each_result(place.at, [&](Index row, int y, int x) WOOTZ_INLINE_LAMBDA {
        along(0, shape_.filters % lanes == 0 ? columns / lanes * lanes : columns,
              [&](Index column, auto n) WOOTZ_INLINE_LAMBDA {
                epilogue(row, first_column + column, load(results[y][x] + column, All{}), n);
              });
      });
    }
  }

 private:
  static constexpr int side = tile + 2;
  static constexpr int points = side * side;
  using Results = f32[tile][tile][block_width];

  // Of one panel of a tile.
  struct Losses {
    u32 pixels;  // See cancelled_pixels().
    bool has_finite_sums;
  };

  WOOTZ_INLINE Index channels_from(Index first) const {
    return least(winograd_channels, shape_.channels - first);
  }

  // Where the pixels of a tile's patch have this channel, row by row.
  WOOTZ_INLINE void find_pixels(const Index (&place)[3], Index channel, const f32* (&pixels)[points]) const {
    alignas(64) static constexpr f32 zeros[winograd_channels] = {};
#pragma GCC unroll 1
    for (int row = 0; row < side; ++row) {
      const Index y = place[1] * tile + row - shape_.down.padding;
      const Index start = place[0] * shape_.image_stride + y * shape_.down.pixel_stride + channel;
      const u64 width = u64(y) < u64(shape_.down.pixels) ? shape_.across.pixels : 0;
#pragma GCC unroll 6
      for (int column = 0; column < side; ++column) {
        const Index x = place[2] * tile + column - shape_.across.padding;
        pixels[row * side + column] =
            u64(x) < width ? shape_.image + (start + x * shape_.across.pixel_stride) : zeros;
      }
    }
  }

  [[gnu::noinline]] void transform_patches(Index channel) const {
    Odometer<3, 3> place(grid_, own_.first_row);
#pragma GCC unroll 1
    for (Index i = 0; i < own_.rows; ++i, place.advance()) {
      const f32* pixels[points];
      find_pixels(place.at, channel, pixels);
      transform_patch<tile>(pixels, channels_from(channel), points_ + i * winograd_channels, point_stride_);
    }
  }

  WOOTZ_INLINE Panels panels_at(const Region& region, Index point, Index channel) const {
    const Index depth = (points + shape_.taps) * shape_.channels;
    return {shape_.weights + (region.first_panel * depth + point * shape_.channels + channel) * panel_width,
            region.panels, depth * panel_width};
  }

  [[gnu::noinline]] void multiply_points(Index channel) const {
    const Index following = channel + winograd_channels;
    const Panels afterwards =
        following < shape_.channels ? panels_at(own_, 0, following) : panels_at(next_, 0, 0);
#pragma GCC unroll 1
    for (Index point = 0; point < points; ++point) {
      const Block block{.rows = own_.rows,
                        .depth = {channels_from(channel)},
                        .right = panels_at(own_, point, channel),
                        .sums = sums_ + point * sum_stride_,
                        .accumulates = channel > 0,
                        .next = point + 1 < points ? panels_at(own_, point + 1, channel) : afterwards,
                        .next_depth = channels_from(channel)};
      const auto nothing = [](Index, Index) WOOTZ_INLINE_LAMBDA {};
      const f32* const left = points_ + point * point_stride_;
      multiply_block(
          block, [&](Index row) WOOTZ_INLINE_LAMBDA { return left + row * winograd_channels; }, nothing,
          nothing);
    }
  }

  // A bit for each pixel of a patch that is not zero in every channel.
  WOOTZ_INLINE u64 occupied_pixels(const Index (&place)[3]) const {
    u64 occupied = 0;
#pragma GCC unroll 1
    for (Index channel = 0; channel < shape_.channels; channel += winograd_channels) {
      const f32* pixels[points];
      find_pixels(place, channel, pixels);
#pragma GCC unroll 1
      for (int i = 0; i < points; ++i) {
        Vec<boolean> found{};
        along(0, channels_from(channel), [&](Index at, auto n) WOOTZ_INLINE_LAMBDA {
          found = bit_or(found, ne(load(pixels[i] + at, n), Vec<f32>{}));
        });
        occupied |= u64{any(found)} << i;
      }
    }
    return occupied;
  }

  // Each panel is judged alone, so that its bits do not depend on which others the region has.
  [[gnu::noinline]] void find_results(const Index (&place)[3], const f32* sums, Index columns,
                                      Results& results) const {
    Losses losses[block_panels];
    u32 any_cancelled = 0;
#pragma GCC unroll 1
    for (Index panel = 0; panel < own_.panels; ++panel) {
      const Index begin = panel * panel_width;
      const Index end = least(begin + panel_width, columns);
      const f32 energy = transform_sums<tile>(sums, sum_stride_, begin, end, results);
      const u32 cancelled = shape_.taps == 0 ? 0 : cancelled_pixels<tile>(results, begin, end, energy);
      losses[panel] = {cancelled, energy < Format<f32>::infinity};
      any_cancelled |= cancelled;
    }
    if (any_cancelled != 0) repair(place, losses, results);
  }

  // The usual cause is the edge of a region of zeros. A window of zeros needs no multiplying if the weights
  // are finite, as finite sums show them to be.
  [[gnu::noinline]] void repair(const Index (&place)[3], const Losses* losses, Results& results) const {
    const u64 occupied = occupied_pixels(place);
#pragma GCC unroll 1
    for (Index panel = 0; panel < own_.panels; ++panel) {
      u64 windows = 0;
      for_each_result(place, [&](Index, int y, int x) WOOTZ_INLINE_LAMBDA {
        if ((losses[panel].pixels >> (y * tile + x) & 1) == 0) return;
        windows |= (7 | 7 << side | u64{7} << 2 * side) << (y * side + x);
        for (Index at = 0; at < panel_width; at += lanes)
          store(results[y][x] + panel * panel_width + at, Vec<f32>{}, All{});
      });
      if (windows != 0 && (!losses[panel].has_finite_sums || (windows & occupied) != 0))
        convolve_directly(place, panel, results);
    }
  }

  WOOTZ_INLINE void convolve_directly(const Index (&place)[3], Index panel, Results& results) const {
    const Region filters{.first_panel = own_.first_panel + panel, .panels = 1};
#pragma GCC unroll 1
    for (Index channel = 0; channel < shape_.channels; channel += winograd_channels) {
      const f32* pixels[points];
      find_pixels(place, channel, pixels);
#pragma GCC unroll 1
      for (Index tap = 0; tap < shape_.taps; ++tap) {
        const Block block{.rows = Index{tile} * tile,
                          .depth = {channels_from(channel)},
                          .right = panels_at(filters, points + tap, channel),
                          .sums = results[0][0] + panel * panel_width,
                          .accumulates = channel + tap > 0};
        const auto left = [&](Index row) WOOTZ_INLINE_LAMBDA {
          return pixels[(row / tile + tap / 3) * side + row % tile + tap % 3];
        };
        const auto nothing = [](Index, Index) WOOTZ_INLINE_LAMBDA {};
        multiply_block(block, left, nothing, nothing);
      }
    }
  }

  // Calls visit(row, y, x) for each pixel of a tile that is within the result.
  template <class Visit>
  WOOTZ_INLINE void for_each_result(const Index (&place)[3], Visit visit) const {
    const Index height = shape_.down.results;
    const Index width = shape_.across.results;
#pragma GCC unroll 1
    for (int y = 0; y < least(tile, height - place[1] * tile); ++y) {
      const Index first = (place[0] * height + place[1] * tile + y) * width + place[2] * tile;
#pragma GCC unroll 1
      for (int x = 0; x < least(tile, width - place[2] * tile); ++x) visit(first + x, y, x);
    }
  }

  const Winograd& shape_;
  Index grid_[3];  // Images, and tiles down and across.
  Region own_;     // Its rows are tiles.
  Region next_;
  Index point_stride_;
  Index sum_stride_;
  f32* points_;
  f32* sums_;
};

template <int tile, class Prepare, class Epilogue>
WOOTZ_INLINE void convolve_by_winograd(const Call& call, Index task, const Grid& grid, const Winograd& shape,
                                       Prepare prepare, Epilogue epilogue) {
  for (Regions regions(grid, call.parts, task); regions.advance();)
    WinogradRegion<tile>(call, regions, shape).run(prepare, epilogue);
}

}  // namespace wootz::kernels
