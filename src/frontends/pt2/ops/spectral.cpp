#include "compiler/ops/spectral.hpp"

#include "base/error.hpp"
#include "frontends/pt2/complex.hpp"

// torch.fft, the three operators that it decomposes to, and stft.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Complex;
using ops::Value;

// What the result is divided by, in PyTorch's order.
enum class Scaling : uint8_t { none, root_of_count, count };

struct FourierCall {
  bool is_inverse = false;
  // The forward transform's signal is real, and only half of the last axis's frequencies are kept.
  bool is_one_sided = false;
  Scaling scaling = Scaling::none;
  std::vector<int> axes;
  std::vector<Size> lengths;  // Of the signal, along each.
};

Results fourier_transform(AtenCall& c, const FourierCall& call) {
  const auto& [is_inverse, is_one_sided, scaling, axes, lengths] = call;
  require(!axes.empty() && axes.size() == lengths.size(),
          "it needs at least one axis, and a length for each");
  require(!is_half(c.dtype()), "{} is not supported", c.dtype());
  const bool gives_real = is_inverse && is_one_sided;
  const bool takes_real = !is_inverse && !is_complex(c, "self");
  Complex z = complex_value(c, "self", c.dtype());
  for (size_t i = 0; i < axes.size() - (gives_real ? 1 : 0); ++i)
    z = {with_length(z.real, axes[i], lengths[i]), with_length(z.imag, axes[i], lengths[i])};

  if (takes_real) {
    z = rfft(z.real, axes.back());
    if (!is_one_sided) z = two_sided(z, axes.back(), lengths.back());
  }
  for (size_t i = 0; i < axes.size() - (takes_real || gives_real ? 1 : 0); ++i)
    z = is_inverse ? inverse_fft(z, axes[i]) : fft(z, axes[i]);

  std::vector<Value> parts =
      gives_real ? std::vector{inverse_rfft(z, axes.back(), lengths.back())} : std::vector{z.real, z.imag};
  if (scaling == Scaling::none) return parts;
  const Value count = ops::size_as(c.builder(), ir::product(lengths), DType::f64);
  const Value factor = convert(1 / (scaling == Scaling::count ? count : sqrt(count)), c.dtype());
  for (Value& part : parts) part = part * factor;
  return parts;
}

ir::Shape signal_shape(AtenCall& c) {
  return (is_complex(c, "self") ? part_of(c, "self", Part::real) : c.tensor("self")).shape();
}

// _fft_r2c, _fft_c2c and _fft_c2r.
Results core_transform(AtenCall& c) {
  const ir::Shape shape = signal_shape(c);
  const bool gives_real = c.has("last_dim_size");
  FourierCall call{
      .is_inverse = gives_real || !c.flag("forward", true),
      .is_one_sided = gives_real || c.flag("onesided"),
      .scaling =
          c.numbered("normalization", {Scaling::none, Scaling::root_of_count, Scaling::count}, Scaling::none),
      .axes = c.axes("dim", static_cast<int>(shape.size()))};
  for (const int axis : call.axes) call.lengths.push_back(shape[axis]);
  if (gives_real && !call.lengths.empty()) call.lengths.back() = c.size("last_dim_size");
  return fourier_transform(c, call);
}

// A function of torch.fft. By default it has the last `axis_count` axes, or for 0 one for each length, or
// else all.
template <bool is_inverse, bool is_one_sided, int axis_count>
Results named_transform(AtenCall& c) {
  const ir::Shape shape = signal_shape(c);
  const auto rank = static_cast<int>(shape.size());
  const AtenCall::Name lengths = axis_count == 1 ? "n" : "s";
  FourierCall call{
      .is_inverse = is_inverse,
      .is_one_sided = is_one_sided,
      .scaling = c.named<Scaling>("norm", {{"backward", is_inverse ? Scaling::count : Scaling::none},
                                           {"ortho", Scaling::root_of_count},
                                           {"forward", is_inverse ? Scaling::none : Scaling::count}}),
      .axes = c.axes("dim", rank),
      .lengths = c.has(lengths) ? c.sizes(lengths) : std::vector<Size>()};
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
    const bool is_half_spectrum = is_inverse && is_one_sided && i + 1 == call.axes.size();
    if (call.lengths[i] == -1) call.lengths[i] = is_half_spectrum ? 2 * (extent - 1) : extent;
  }
  return fourier_transform(c, call);
}

// torch.stft pads the signal itself, and calls the overload that has no `center`.
Results short_time_transform(AtenCall& c) {
  require(!c.flag("align_to_window"), "align_to_window is not supported");
  require(!is_half(c.dtype()), "{} is not supported", c.dtype());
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
  const Size window_length = c.size("win_length", length);
  const Value window = c.has("window") ? convert(c.value("window"), c.dtype())
                                       : c.builder().fill({c.dtype(), {window_length}}, 1);
  const Complex spectra = stft(convert(c.value("self"), c.dtype()), window, settings);
  return c.flag("return_complex") ? results_of(spectra) : side_by_side(spectra);
}

constexpr Lowering spectral_table[] = {
    {"complex:stft", short_time_transform},
    {"complex:_fft_r2c complex:_fft_c2c complex:_fft_c2r", core_transform},
    {"complex:fft_fft", named_transform<false, false, 1>},
    {"complex:fft_fft2", named_transform<false, false, 2>},
    {"complex:fft_fftn", named_transform<false, false, 0>},
    {"complex:fft_ifft", named_transform<true, false, 1>},
    {"complex:fft_ifft2", named_transform<true, false, 2>},
    {"complex:fft_ifftn", named_transform<true, false, 0>},
    {"complex:fft_rfft", named_transform<false, true, 1>},
    {"complex:fft_rfft2", named_transform<false, true, 2>},
    {"complex:fft_rfftn", named_transform<false, true, 0>},
    {"complex:fft_irfft", named_transform<true, true, 1>},
    {"complex:fft_irfft2", named_transform<true, true, 2>},
    {"complex:fft_irfftn", named_transform<true, true, 0>},
};

}  // namespace

std::span<const Lowering> spectral_lowerings() { return spectral_table; }

}  // namespace wootz::pt2
