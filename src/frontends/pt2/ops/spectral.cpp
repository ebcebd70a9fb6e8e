#include "compiler/ops/spectral.hpp"

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/filter_bank.hpp"
#include "frontends/pt2/complex.hpp"

// torch.fft, the three operators that it decomposes to, stft, istft and the windows.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ir::Sizes;
using ops::Complex;
using ops::HalfSide;
using ops::Value;
using Scaling = ops::FourierScaling;

Results transform_self(AtenCall& c, const ops::FourierSettings& settings) {
  require(!is_half(c.dtype()), "{} is not supported", c.dtype());
  // In float32, the unscaled sums of hfftn would stray further from PyTorch's than its tolerance allows.
  const bool is_hfftn = !settings.is_inverse && settings.half == HalfSide::input && settings.axes.size() > 1;
  const Complex z = complex_value(c, "self", is_hfftn ? DType::f64 : c.dtype());
  std::vector<Value> parts =
      fourier_transform(is_complex(c, "self") ? std::vector{z.real, z.imag} : std::vector{z.real}, settings);
  for (Value& part : parts) part = convert(part, c.dtype());
  return parts;
}

ir::Shape signal_shape(AtenCall& c) {
  return (is_complex(c, "self") ? part_of(c, "self", Part::real) : c.tensor("self")).shape();
}

// _fft_r2c, _fft_c2c and _fft_c2r.
Results core_transform(AtenCall& c) {
  const ir::Shape shape = signal_shape(c);
  const bool gives_real = c.has("last_dim_size");
  ops::FourierSettings call{
      .is_inverse = gives_real || !c.flag("forward", true),
      .half = gives_real           ? HalfSide::input
              : c.flag("onesided") ? HalfSide::output
                                   : HalfSide::neither,
      .scaling =
          c.numbered("normalization", {Scaling::none, Scaling::root_of_count, Scaling::count}, Scaling::none),
      .axes = c.axes("dim", static_cast<int>(shape.size()))};
  for (const int axis : call.axes) call.lengths.push_back(shape[axis]);
  if (gives_real && !call.lengths.empty()) call.lengths.back() = c.size("last_dim_size");
  return transform_self(c, call);
}

// A function of torch.fft. By default it has the last `axis_count` axes, or for 0 one for each length, or
// else all.
template <bool is_inverse, HalfSide half, int axis_count>
Results named_transform(AtenCall& c) {
  const ir::Shape shape = signal_shape(c);
  const auto rank = static_cast<int>(shape.size());
  const AtenCall::Name lengths = axis_count == 1 ? "n" : "s";
  ops::FourierSettings call{
      .is_inverse = is_inverse,
      .half = half,
      .scaling = c.named<Scaling>("norm", {{"backward", is_inverse ? Scaling::count : Scaling::none},
                                           {"ortho", Scaling::root_of_count},
                                           {"forward", is_inverse ? Scaling::none : Scaling::count}}),
      .axes = c.axes("dim", rank),
      .lengths = c.has(lengths) ? c.sizes(lengths) : Sizes()};
  if (!c.has("dim")) {
    const int count = axis_count > 0   ? axis_count
                      : c.has(lengths) ? static_cast<int>(call.lengths.size())
                                       : rank;
    require(count <= rank, "a tensor of rank {} does not have {} axes", rank, count);
    for (int axis = rank - count; axis < rank; ++axis) call.axes.push_back(axis);
  }
  if (!c.has(lengths)) call.lengths.assign(call.axes.size(), -1);
  for (size_t i = 0; i < std::min(call.axes.size(), call.lengths.size()); ++i) {
    const Size& extent = shape[call.axes[i]];
    const bool is_half_spectrum = half == HalfSide::input && i + 1 == call.axes.size();
    if (call.lengths[i] == -1) call.lengths[i] = is_half_spectrum ? 2 * (extent - 1) : extent;
  }
  return transform_self(c, call);
}

Value stft_window(AtenCall& c) {
  require(!is_half(c.dtype()), "{} is not supported", c.dtype());
  const Size length = c.size("win_length", c.integer("n_fft"));
  return c.has("window") ? convert(c.value("window"), c.dtype()) : c.builder().fill({c.dtype(), {length}}, 1);
}

// torch.stft pads the signal itself, and calls the overload that has no `center`.
Results short_time_transform(AtenCall& c) {
  require(!c.flag("align_to_window"), "align_to_window is not supported");
  const int64_t length = c.integer("n_fft");
  const ops::StftSettings settings{
      .frame_length = length,
      .hop = c.integer("hop_length", length / 4),
      .centered = c.flag("center", c.node().target == "aten.stft.center"),
      .border = c.named<std::optional<ops::Border>>("pad_mode", {{"reflect", ops::Border::reflect},
                                                                 {"replicate", ops::Border::replicate},
                                                                 {"circular", ops::Border::circular},
                                                                 {"constant", std::nullopt}}),
      .normalized = c.flag("normalized"),
      .one_sided = c.flag("onesided", true)};
  const Complex spectra = stft(convert(c.value("self"), c.dtype()), stft_window(c), settings);
  return c.flag("return_complex") ? results_of(spectra) : side_by_side(spectra);
}

// A real signal follows from the first half of the frequencies, so PyTorch too reads no others.
Results inverse_short_time_transform(AtenCall& c) {
  require(!c.flag("return_complex"), "return_complex=True is not supported");
  c.ignore({"onesided"});
  const int64_t length = c.integer("n_fft");
  const ops::StftSettings settings{.frame_length = length,
                                   .hop = c.integer("hop_length", length / 4),
                                   .centered = c.flag("center", true),
                                   .normalized = c.flag("normalized")};
  return inverse_stft(complex_value(c, "self", c.dtype()), stft_window(c), settings,
                      c.has("length") ? std::optional(c.size("length")) : std::nullopt);
}

template <int direction>
Results shift_frequencies(AtenCall& c) {
  Value x = c.value("self");
  for (const int axis : c.has("dim") ? c.axes("dim", x.rank()) : ops::all_axes(x.rank()))
    x = roll(x, axis, floor_divide(x.extent(axis), 2) * direction);
  return x;
}

template <bool one_sided>
Results bin_frequencies(AtenCall& c) {
  return convert(fourier_frequencies(c.builder(), c.size("n"), one_sided) / c.real("d", 1), c.dtype());
}

Value phase_of_window(AtenCall& c) {
  return window_phase(c.builder(), c.integer("window_length"), c.flag("periodic", true));
}

// In PyTorch, every window of one sample is 1.
Value finished_window(AtenCall& c, Value window) {
  return convert(window.extent(0) == 1 ? like(window, 1) : window, c.dtype());
}

Results hamming_window(AtenCall& c) {
  return finished_window(c, cosine_window(phase_of_window(c), c.real("alpha", 0.54), c.real("beta", 0.46)));
}

constexpr Lowering spectral_table[] = {
    {"complex:istft", inverse_short_time_transform},
    {"complex:stft", short_time_transform},
    {"complex:_fft_r2c complex:_fft_c2c complex:_fft_c2r", core_transform},
    {"complex:fft_fft", named_transform<false, HalfSide::neither, 1>},
    {"complex:fft_fft2", named_transform<false, HalfSide::neither, 2>},
    {"complex:fft_fftn", named_transform<false, HalfSide::neither, 0>},
    {"complex:fft_ifft", named_transform<true, HalfSide::neither, 1>},
    {"complex:fft_ifft2", named_transform<true, HalfSide::neither, 2>},
    {"complex:fft_ifftn", named_transform<true, HalfSide::neither, 0>},
    {"complex:fft_rfft", named_transform<false, HalfSide::output, 1>},
    {"complex:fft_rfft2", named_transform<false, HalfSide::output, 2>},
    {"complex:fft_rfftn", named_transform<false, HalfSide::output, 0>},
    {"complex:fft_irfft", named_transform<true, HalfSide::input, 1>},
    {"complex:fft_irfft2", named_transform<true, HalfSide::input, 2>},
    {"complex:fft_irfftn", named_transform<true, HalfSide::input, 0>},
    {"complex:fft_hfft", named_transform<false, HalfSide::input, 1>},
    {"complex:fft_hfft2", named_transform<false, HalfSide::input, 2>},
    {"complex:fft_hfftn", named_transform<false, HalfSide::input, 0>},
    {"complex:fft_ihfft", named_transform<true, HalfSide::output, 1>},
    {"complex:fft_ihfft2", named_transform<true, HalfSide::output, 2>},
    {"complex:fft_ihfftn", named_transform<true, HalfSide::output, 0>},
    {"fft_fftshift", shift_frequencies<1>},
    {"fft_ifftshift", shift_frequencies<-1>},
    {"fft_fftfreq", bin_frequencies<false>},
    {"fft_rfftfreq", bin_frequencies<true>},
    {"hann_window", [](AtenCall& c) { return finished_window(c, hann_window(phase_of_window(c))); }},
    {"hamming_window", hamming_window},
    {"blackman_window", [](AtenCall& c) { return finished_window(c, blackman_window(phase_of_window(c))); }},
    {"bartlett_window", [](AtenCall& c) { return finished_window(c, bartlett_window(phase_of_window(c))); }},
};

}  // namespace

std::span<const Lowering> spectral_lowerings() { return spectral_table; }

}  // namespace wootz::pt2
