#pragma once

#include "compiler/ops/complex.hpp"
#include "compiler/ops/fft.hpp"
#include "compiler/ops/padding.hpp"
#include "compiler/ops/window.hpp"

// Fourier transforms along an axis, in float32 or float64. None is scaled but for stft's, on request.
namespace wootz::ops {

namespace detail {

// `parts` is a real signal, or the two parts of a complex one.
inline Complex transformed(std::vector<Value> parts, int axis) {
  axis = parts[0].axis(axis);
  for (Value& part : parts) part = unsqueeze(move_axis(part, axis, -1), part.rank() - 1);
  const Value spectrum = fft_of_rows(parts.size() == 1 ? parts[0] : concat(parts, -2));
  return {move_axis(pick(spectrum, -2, 0), -1, axis), move_axis(pick(spectrum, -2, 1), -1, axis)};
}

}  // namespace detail

// Cut short, or continued with zeros.
inline Value with_length(Value x, int axis, const Size& length) {
  if (length == x.extent(axis)) return x;
  Margins margins{Shape(x.rank()), Shape(x.rank())};
  margins.after[x.axis(axis)] = length - x.extent(axis);
  Shape shape = x.shape();
  shape[x.axis(axis)] = length;
  return assume_shape(pad_with_constant(x, margins, {}), shape, "the length of a padded signal");
}

// The first n / 2 + 1 frequencies of a real signal. The others are their conjugates.
inline Complex rfft(Value x, int axis) { return detail::transformed({x}, axis); }

// All the frequencies of a real signal of that length, from those that rfft() gives.
inline Complex two_sided(Complex half, int axis, const Size& length) {
  const Size count = length - half.real.extent(axis);
  if (count == 0) return half;
  const Complex rest =
      conjugate({slice(half.real, axis, count, count, -1), slice(half.imag, axis, count, count, -1)});
  return {concat({half.real, rest.real}, axis), concat({half.imag, rest.imag}, axis)};
}

inline Complex fft(Complex z, int axis) { return detail::transformed({z.real, z.imag}, axis); }

// Exchanging the parts before and after a transform makes it the inverse one.
inline Complex inverse_fft(Complex z, int axis) {
  const Complex exchanged = fft({z.imag, z.real}, axis);
  return {exchanged.imag, exchanged.real};
}

// The real signal of that length whose first frequencies these are.
inline Value inverse_rfft(Complex half, int axis, const Size& length) {
  const Size kept = floor_divide(length, 2) + 1;
  half = {with_length(half.real, axis, kept), with_length(half.imag, axis, kept)};
  return inverse_fft(two_sided(half, axis, length), axis).real;
}

struct StftSettings {
  int64_t frame_length = 0;
  int64_t hop = 0;
  bool centered = false;         // Half a frame is added at each end of the signal,
  std::optional<Border> border;  // and is zeros without this.
  bool normalized = false;       // Divided by the root of the frame's length.
  bool one_sided = true;
};

// The short-time Fourier transform, from real [..., samples] to [..., frequencies, frames]. A window that is
// shorter than a frame lies in its middle.
inline Complex stft(Value signal, Value window, const StftSettings& settings) {
  const int64_t length = settings.frame_length;
  require(length > 0 && settings.hop > 0, "the frame's length and the hop must be positive");
  require(window.rank() == 1, "the window must have one axis");
  guard_within(signal.builder(), window.extent(0), 1, length, "the window's length");
  const Size before = floor_divide(length - window.extent(0), 2);
  window = pad(window, {before}, {length - window.extent(0) - before});
  if (settings.normalized) window = window * (1 / std::sqrt(static_cast<double>(length)));

  if (settings.centered) {
    Margins margins{Shape(signal.rank()), Shape(signal.rank())};
    margins.before.back() = margins.after.back() = length / 2;
    signal = settings.border ? pad_with_border(signal, margins, *settings.border)
                             : pad_with_constant(signal, margins, {});
  }
  Complex spectra = rfft(sliding_windows(signal, {{.extent = length, .stride = settings.hop}}) * window, -1);
  if (!settings.one_sided) spectra = two_sided(spectra, -1, length);
  return {transpose(spectra.real, -1, -2), transpose(spectra.imag, -1, -2)};
}

}  // namespace wootz::ops
