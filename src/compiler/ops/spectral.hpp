#pragma once

#include "compiler/ops/assertion.hpp"
#include "compiler/ops/complex.hpp"
#include "compiler/ops/fft.hpp"
#include "compiler/ops/padding.hpp"
#include "compiler/ops/window.hpp"

// Fourier transforms in float32 or float64. They are not scaled unless their settings say so.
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

// What a result is divided by, in PyTorch's order.
enum class FourierScaling : uint8_t { none, root_of_count, count };
// Which side is symmetric along the last of the axes, and so holds only its first half. The other is real.
enum class HalfSide : uint8_t { neither, input, output };

struct FourierSettings {
  bool is_inverse = false;
  HalfSide half = HalfSide::neither;
  FourierScaling scaling = FourierScaling::none;
  std::vector<int> axes;
  Shape lengths;  // Of the whole signal, along each. The input is cut or padded to fit.
};

// Over any number of axes. Each side is one real tensor, or the two parts of a complex one.
inline std::vector<Value> fourier_transform(std::vector<Value> parts, const FourierSettings& settings) {
  const auto& [is_inverse, half, scaling, axes, lengths] = settings;
  require(!axes.empty() && axes.size() == lengths.size(),
          "it needs at least one axis, and a length for each");
  require(half != HalfSide::output || parts.size() == 1, "a one-sided transform needs a real signal");
  const bool gives_real = half == HalfSide::input;
  const bool takes_real = parts.size() == 1 && !gives_real;
  for (const Size& length : lengths)
    parts[0].builder().guard(less(0, length), "a transform's length above 0");
  for (Value& part : parts) {
    for (size_t i = 0; i < axes.size() - (gives_real ? 1 : 0); ++i)
      part = with_length(part, axes[i], lengths[i]);
  }

  // Where one side is real, the transform in the other direction differs only by a conjugate.
  Complex z = parts.size() == 2 ? Complex{parts[0], parts[1]} : with_no_imaginary_part(parts[0]);
  if (takes_real) {
    z = is_inverse ? conjugate(rfft(z.real, axes.back())) : rfft(z.real, axes.back());
    if (half == HalfSide::neither) z = two_sided(z, axes.back(), lengths.back());
  }
  for (size_t i = 0; i < axes.size() - (takes_real || gives_real ? 1 : 0); ++i)
    z = is_inverse ? inverse_fft(z, axes[i]) : fft(z, axes[i]);
  parts = {z.real, z.imag};
  if (gives_real) parts = {inverse_rfft(is_inverse ? z : conjugate(z), axes.back(), lengths.back())};

  if (scaling == FourierScaling::none) return parts;
  const Value count = size_as(z.real.builder(), product(lengths), DType::f64);
  const Value factor = convert(1 / (scaling == FourierScaling::count ? count : sqrt(count)), z.real.dtype());
  for (Value& part : parts) part = part * factor;
  return parts;
}

// As float64, in cycles for each sample. Without `one_sided`, the negative ones follow the others.
inline Value fourier_frequencies(Builder& builder, const Size& length, bool one_sided) {
  const Value bin = builder.iota({one_sided ? floor_divide(length, 2) + 1 : length});
  const Value count = builder.fill_size({}, length);
  return convert(one_sided ? bin : select(bin * 2 < count, bin, bin - count), DType::f64) /
         convert(count, DType::f64);
}

// [..., samples] to [..., frames, length], as a view. The frames start `hop` apart.
inline Value signal_frames(Value signal, const Size& length, const Size& hop) {
  guard_within(signal.builder(), length, 1, signal.extent(-1), "a frame's length");
  signal.builder().guard(less(0, hop), "a hop between frames above 0");
  Shape shape = signal.shape();
  Sizes strides = dense_strides(shape);
  shape.back() = floor_divide(shape.back() - length, max(hop, 1)) + 1;
  strides.back() = hop;
  shape.push_back(length);
  strides.emplace_back(1);
  return view(signal, shape, {strides, 0});
}

struct StftSettings {
  int64_t frame_length = 0;
  int64_t hop = 0;
  bool centered = false;         // Half a frame is added at each end of the signal,
  std::optional<Border> border;  // and is zeros without this.
  bool normalized = false;       // Divided by the root of the frame's length.
  bool one_sided = true;
};

namespace detail {

// A window that is shorter than a frame lies in its middle.
inline Value window_in_frame(Value window, const StftSettings& settings) {
  const int64_t length = settings.frame_length;
  require(length > 0 && settings.hop > 0, "the frame's length and the hop must be positive");
  require(window.rank() == 1, "the window must have one axis");
  guard_within(window.builder(), window.extent(0), 1, length, "the window's length");
  const Size before = floor_divide(length - window.extent(0), 2);
  return pad(window, {before}, {length - window.extent(0) - before});
}

}  // namespace detail

// The short-time Fourier transform, from real [..., samples] to [..., frequencies, frames].
inline Complex stft(Value signal, Value window, const StftSettings& settings) {
  const int64_t length = settings.frame_length;
  window = detail::window_in_frame(window, settings);
  if (settings.normalized) window = window * (1 / std::sqrt(static_cast<double>(length)));

  if (settings.centered) {
    Margins margins{Shape(signal.rank()), Shape(signal.rank())};
    margins.before.back() = margins.after.back() = length / 2;
    signal = settings.border ? pad_with_border(signal, margins, *settings.border)
                             : pad_with_constant(signal, margins, {});
  }
  Complex spectra = rfft(signal_frames(signal, length, settings.hop) * window, -1);
  if (!settings.one_sided) spectra = two_sided(spectra, -1, length);
  return {transpose(spectra.real, -1, -2), transpose(spectra.imag, -1, -2)};
}

// Its inverse, in the sense of least squares. With a number of `samples`, the signal is cut or padded to
// that.
inline Value inverse_stft(Complex spectra, Value window, const StftSettings& settings,
                          const std::optional<Size>& samples) {
  const int64_t length = settings.frame_length;
  window = detail::window_in_frame(window, settings);
  const Size count = spectra.real.extent(-1);
  const Size whole = (count - 1) * settings.hop + length;
  const int64_t margin = settings.centered ? length / 2 : 0;
  const Size kept = samples ? min(*samples, whole - margin) : whole - 2 * margin;
  window.builder().guard(less(0, count), "at least one frame");
  const auto overlapped = [&](Value frames) {
    const Slide slide = {.extent = length, .stride = settings.hop};
    return slice(overlap_add(frames, frames.rank() - 2, {slide}, {whole}), -1, margin, kept);
  };
  const Value envelope = overlapped(broadcast_to(window * window, {count, length}));
  add_assertion(reduce_all(ScalarOp::min, envelope > 1e-11), std::nullopt, "the windows cover every sample");

  const Value frames =
      inverse_rfft({transpose(spectra.real, -1, -2), transpose(spectra.imag, -1, -2)}, -1, length);
  const auto divisor = static_cast<double>(length);
  const Value signal =
      overlapped(frames * (window / (settings.normalized ? std::sqrt(divisor) : divisor))) / envelope;
  return with_length(signal, -1, samples.value_or(kept));
}

}  // namespace wootz::ops
