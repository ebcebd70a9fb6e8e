#include "compiler/ops/spectral.hpp"

#include <bit>

#include "compiler/ops/filter_bank.hpp"
#include "frontends/onnx/lowering.hpp"

// A signal's last axis holds its real part, or both of its parts.

namespace wootz::onnx {
namespace {

using ops::HalfSide;
using ops::Value;

std::vector<Value> signal_parts(OnnxCall& c) {
  const Value x = widen(c.value(0));
  require(is_float(x.dtype()) && x.rank() >= 2, "its signal must be floats with 2 axes or more, not {}",
          x.type());
  const int64_t count = c.fixed(x.extent(-1), "the size of the signal's last axis");
  require(count == 1 || count == 2, "its signal's last axis must have the size 1 or 2, not {}", count);
  std::vector<Value> parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(pick(x, -1, i));
  return parts;
}

Value signal_of(OnnxCall& c, const std::vector<Value>& parts) {
  return convert(
      parts.size() == 1 ? unsqueeze(parts[0], parts[0].rank()) : ops::side_by_side({parts[0], parts[1]}),
      c.value(0).dtype());
}

Results lower_dft(OnnxCall& c) {
  const std::vector<Value> parts = signal_parts(c);
  const int rank = parts[0].rank() + 1;
  const int axis =
      c.opset() < 20 ? c.axis("axis", rank, 1) : OnnxCall::to_axis(c.has(2) ? c.integer(2) : -2, rank);
  require(axis < rank - 1, "it cannot transform the last axis, which holds the parts");
  const bool is_inverse = c.flag("inverse");
  const HalfSide half = !c.flag("onesided") ? HalfSide::neither
                        : is_inverse        ? HalfSide::input
                                            : HalfSide::output;
  const ir::Size& extent = parts[0].extent(axis);
  const ir::Size length = c.has(1) ? c.extent(1) : half == HalfSide::input ? 2 * (extent - 1) : extent;
  const auto scaling = is_inverse ? ops::FourierScaling::count : ops::FourierScaling::none;
  return signal_of(c, fourier_transform(parts, {is_inverse, half, scaling, {axis}, {length}}));
}

// Exporters write a phase as atan(imag / real), plus pi if imag > 0 and else minus pi. Of an exact zero that
// makes NaN or -pi, where PyTorch gives 0 or pi. Such models work in ONNX Runtime because its transforms
// round to no exact zeros, unless their length is a power of two. So zeros here become positive, by far less
// than a rounding error.
Value without_exact_zeros(Value imag, Value real, const ir::Size& length) {
  if (!length.is_static() || std::has_single_bit(static_cast<uint64_t>(length.value()))) return imag;
  const double share = real.dtype() == DType::f64 ? 0x1p-64 : 0x1p-32;
  const Value nudge = abs(slice(real, -1, 0, 1)) * share;
  return select(equals(imag, 0) & (nudge < INFINITY), nudge, imag);
}

// Exporters also give it a real signal with no last axis, which ONNX Runtime takes.
Results lower_stft(OnnxCall& c) {
  const int rank = c.value(0).rank();
  require(rank == 2 || rank == 3, "its signal must have 3 axes, not {}", rank);
  std::vector<Value> parts = rank == 2 ? std::vector{widen(c.value(0))} : signal_parts(c);
  require(is_float(parts[0].dtype()), "its signal must be floats");
  const std::optional<Value> window = c.optional_value(2);
  require(!window || window->rank() == 1, "its window must have one axis");
  const ir::Size length = c.has(3) ? c.extent(3) : window ? window->extent(0) : parts[0].extent(1);
  for (Value& part : parts) {
    part = signal_frames(part, length, c.extent(1));
    if (window)
      part = part * assume_shape(widen(*window), {length}, "the lengths of the window and of a frame");
  }
  const HalfSide half = c.flag("onesided", true) ? HalfSide::output : HalfSide::neither;
  parts = fourier_transform(parts, {.half = half, .axes = {2}, .lengths = {length}});
  return signal_of(c, {parts[0], without_exact_zeros(parts[1], parts[0], length)});
}

Value as_output_datatype(OnnxCall& c, Value weights) {
  return convert(weights, c.native_dtype("output_datatype", ElementType::float32));
}

Value node_window_phase(OnnxCall& c) {
  return window_phase(c.builder(), c.extent(0), c.flag("periodic", true));
}

Results lower_hamming_window(OnnxCall& c) {
  const bool has_coefficients = c.opset() >= 29;
  const double alpha = has_coefficients ? c.real("alpha", 0.54F) : 25.0 / 46;
  const double beta = has_coefficients ? c.real("beta", 0.46F) : 21.0 / 46;
  return as_output_datatype(c, cosine_window(node_window_phase(c), alpha, beta));
}

Results lower_mel_weight_matrix(OnnxCall& c) {
  const auto hertz = [&](int input) { return convert(reshape(c.value(input), {}), DType::f64); };
  const ir::Size bands = c.extent(0);
  const ir::Size dft_length = c.extent(1);
  return as_output_datatype(c, mel_filters(bands, dft_length, hertz(2), hertz(3), hertz(4)));
}

constexpr Lowering spectral_table[] = {
    {"DFT", lower_dft},
    {"STFT", lower_stft},
    {"HannWindow", [](OnnxCall& c) { return as_output_datatype(c, hann_window(node_window_phase(c))); }},
    {"HammingWindow", lower_hamming_window},
    {"BlackmanWindow",
     [](OnnxCall& c) { return as_output_datatype(c, blackman_window(node_window_phase(c))); }},
    {"MelWeightMatrix", lower_mel_weight_matrix},
};

}  // namespace

std::span<const Lowering> spectral_lowerings() { return spectral_table; }

}  // namespace wootz::onnx
