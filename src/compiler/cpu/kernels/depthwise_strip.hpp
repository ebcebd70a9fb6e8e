#pragma once

#include "compiler/cpu/kernels/loops.hpp"
#include "compiler/cpu/kernels/tile_dot.hpp"

// The arithmetic of a depthwise convolution. Filters are the lanes. A strip is a few pixels side by side,
// which share their weights and whatever their windows have in common.
namespace wootz::kernels {

// What shapes a kernel's code. A run is `taps` columns of one row of the window.
struct StripForm {
  int pixels = 1;
  Index stride = 1;  // This and the dilation are along a line.
  Index dilation = 1;
  int taps = 1;
  Index runs = 1;
  bool runs_are_rows = true;
  int group_channels = 1;  // No more than a group's filters, which are a power of two.
  int group_filters = 1;
  bool unrolls = false;  // Whether the code is short enough to repeat for each run and each pixel.

  // A run has a slot for each pixel that it spans or, if that is more, for each that it reads.
  constexpr bool is_dense() const { return stride <= taps && dilation <= pixels; }
  constexpr Index slot(Index pixel, Index tap) const {
    return is_dense() ? pixel * stride + tap * dilation : pixel * taps + tap;
  }
  constexpr Index slots() const { return slot(pixels - 1, taps - 1) + 1; }
  // The first channel that a filter reads.
  constexpr Index channel_of(Index filter) const { return filter / group_filters * group_channels; }
};

// Calls body(i) for each i below `count`.
template <bool unrolls, class Body>
WOOTZ_INLINE void repeat(Index count, Body body) {
  if constexpr (unrolls) {
#pragma GCC unroll 8
    for (Index i = 0; i < count; ++i) body(i);
  } else {
#pragma GCC unroll 1
    for (Index i = 0; i < count; ++i) body(i);
  }
}

// One vector of filters over a strip. Its pixels are at table[slot] + offset, run after run, and its weights
// are [runs, taps, channels of a group, filters].
template <StripForm form, class Pixel, class Weight, class Count>
struct Strip {
  const Pixel* const* table;
  Index offset;
  const Weight* weights;
  Index filters;
  Index filter;
  Count n;

  WOOTZ_INLINE void convolve(Vec<f32> (&results)[form.pixels]) const {
    if constexpr (stacks && sizeof(Pixel) == 1) {
      convolve_stacks<Dot<CodeQuad>>(results);
    } else if constexpr (stacks) {
      convolve_stacks<Dot<Pair>>(results);
    } else {
      Vec<f32> sums[form.pixels] = {};
      repeat<form.unrolls>(form.runs, [&](Index run) WOOTZ_INLINE_LAMBDA { add_run(sums, run); });
      // A copy, so that the epilogue's loop does not keep the sums out of registers.
#pragma GCC unroll 8
      for (int i = 0; i < form.pixels; ++i) results[i] = sums[i];
    }
  }

 private:
  // Where the target has a dot product for these types, a lane holds a stack of elements from consecutive
  // rows of the window, and one instruction multiplies them all. The limit keeps sums of integers in range.
  static constexpr bool has_dot = sizeof(Pixel) == 1
                                      ? has_quad_dot && same_type<Weight, i8>
                                      : has_pair_dot && same_type<Pixel, bf16> && same_type<Weight, bf16>;
  static constexpr bool stacks =
      has_dot && form.runs_are_rows && form.runs > 1 && form.runs <= 1024 && form.group_filters == 1;

  WOOTZ_INLINE const Pixel* pixel_at(Index run, int pixel, int tap) const {
    return table[run * form.slots() + form.slot(pixel, tap)] + offset;
  }
  WOOTZ_INLINE const Weight* weight_at(Index run, int tap, int channel = 0) const {
    return weights + ((run * form.taps + tap) * form.group_channels + channel) * filters + filter;
  }

  // Gives each filter that channel of its own group.
  template <int channel, int... lane>
  WOOTZ_INLINE Vec<f32> spread(const Pixel* pixel, LaneList<lane...> /*each*/) const {
    if constexpr (form.group_filters >= lanes) {
      return convert<f32>(splat(pixel[channel]));
    } else {
      const Raw<f32> channels = convert<f32>(form.group_channels == form.group_filters
                                                 ? load(pixel, n)
                                                 : load(pixel, Some{static_cast<int>(form.channel_of(n))}))
                                    .raw;
      return {__builtin_shufflevector(channels, channels, (form.channel_of(lane) + channel)...)};
    }
  }

  template <int channel = 0>
  WOOTZ_INLINE void add_run(Vec<f32> (&sums)[form.pixels], Index run) const {
    Vec<f32> factors[form.taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < form.taps; ++tap)
      factors[tap] = convert<f32>(load(weight_at(run, tap, channel), n));
    // The compiler loads a pixel once, and in this order it need not keep many.
#pragma GCC unroll 8
    for (int i = 0; i < form.pixels; ++i) {
#pragma GCC unroll 8
      for (int tap = 0; tap < form.taps; ++tap)
        sums[i] = fma(spread<channel>(pixel_at(run, i, tap), EachLane{}), factors[tap], sums[i]);
    }
    if constexpr (channel + 1 < form.group_channels) add_run<channel + 1>(sums, run);
  }

  // Takes address(row) for each of `height` rows. The rest of each lane is zeros.
  template <int height, class Address>
  WOOTZ_INLINE Raw<u32> load_stack(Address address) const {
    using Bits = Unsigned<Pixel>;
    const auto row = [&](int i) WOOTZ_INLINE_LAMBDA { return bit_cast<Raw<Bits>>(load(address(i), n).raw); };
    Raw<u32> words = lane_cast<u32>(row(0));
#pragma GCC unroll 4
    for (int i = 1; i < height; ++i) words = isa::insert<Bits>(words, row(i), i);
    return words;
  }

  // Bytes of the signedness that the instruction does not take get their top bits flipped. That moves them
  // all by 128, and `excess` is what this adds to each sum.
  static constexpr u32 flipped =
      sizeof(Pixel) == 1 && same_type<Pixel, u8> != (Dot<CodeQuad>::code_offset == 0) ? 0x8080'8080 : 0;

  template <class Dot, int height>
  WOOTZ_INLINE void add_stack(typename Dot::Sum (&sums)[form.pixels], typename Dot::Sum& excess,
                              Index run) const {
    Raw<u32> factors[form.taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < form.taps; ++tap) {
      factors[tap] =
          load_stack<height>([&](int row) WOOTZ_INLINE_LAMBDA { return weight_at(run + row, tap); });
      if (flipped != 0) excess = Dot::add(excess, broadcast(flipped), factors[tap]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < form.pixels; ++i) {
#pragma GCC unroll 8
      for (int tap = 0; tap < form.taps; ++tap) {
        const Raw<u32> stack =
            load_stack<height>([&](int row) WOOTZ_INLINE_LAMBDA { return pixel_at(run + row, i, tap); });
        sums[i] = Dot::add(sums[i], stack ^ flipped, factors[tap]);
      }
    }
  }

  template <class Dot>
  WOOTZ_INLINE void convolve_stacks(Vec<f32> (&results)[form.pixels]) const {
    constexpr int height = sizeof(u32) / sizeof(Pixel);
    constexpr int rest = form.runs % height;
    typename Dot::Sum sums[form.pixels] = {};
    typename Dot::Sum excess{};
    repeat<form.unrolls>(form.runs / height, [&](Index i) WOOTZ_INLINE_LAMBDA {
      add_stack<Dot, height>(sums, excess, i * height);
    });
    if constexpr (rest > 0) add_stack<Dot, rest>(sums, excess, form.runs - rest);
#pragma GCC unroll 8
    for (int i = 0; i < form.pixels; ++i) results[i] = {lane_cast<f32>(sums[i] - excess)};
  }
};

}  // namespace wootz::kernels
