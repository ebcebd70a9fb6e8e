#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// The weights that a spectrum is taken with, as float64: windows over samples, and filters over frequencies.
namespace wootz::ops {

// From 0 to 1 across a window. A periodic one stops a step short of that.
inline Value window_phase(Builder& builder, const Size& length, bool is_periodic) {
  return convert(builder.iota({length}), DType::f64) /
         size_as(builder, is_periodic ? length : length - 1, DType::f64);
}

// a0 - a1 cos(angle) + a2 cos(2 angle), as Hann's, Hamming's and Blackman's windows are.
inline Value cosine_window(Value phase, double a0, double a1, double a2 = 0) {
  const Value two_terms = a0 - a1 * cos(2 * pi * phase);
  return a2 == 0 ? two_terms : two_terms + a2 * cos(4 * pi * phase);
}

inline Value hann_window(Value phase) { return cosine_window(phase, 0.5, 0.5); }
inline Value blackman_window(Value phase) { return cosine_window(phase, 0.42, 0.5, 0.08); }
inline Value bartlett_window(Value phase) { return 1 - abs(2 * phase - 1); }

// [dft_length / 2 + 1, bands]: triangles of height 1 whose corners are evenly spaced in mels, each then moved
// down to a whole bin. The three frequencies are float64 of rank 0.
inline Value mel_filters(const Size& bands, const Size& dft_length, Value sample_rate, Value lowest,
                         Value highest) {
  Builder& builder = sample_rate.builder();
  const auto number = [&](const Size& size) { return size_as(builder, size, DType::f64); };
  // The mel scale's factor cancels.
  const Value start = log1p(lowest / 700);
  const Value step = (log1p(highest / 700) - start) / number(bands + 2);
  const Value hertz = 700 * expm1(start + step * convert(builder.iota({bands + 2}), DType::f64));
  const Value corners = floor_divide(number(dft_length + 1) * hertz, sample_rate);

  const Value bin = convert(iota_along(builder, floor_divide(dft_length, 2) + 1, 0, 2), DType::f64);
  const Value peak = slice(corners, 0, 1, bands);
  const Value foot = select(bin < peak, slice(corners, 0, 0, bands), slice(corners, 0, 2, bands));
  const Value distance = abs(bin - peak);
  const Value width = abs(foot - peak);
  return select(equals(distance, 0), 1, select(distance < width, (width - distance) / width, 0));
}

}  // namespace wootz::ops
