"""Fourier transforms, and the complex tensors that they give, against PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from exhaustive import sampled
from exports import assert_same, both_forms, check, export, random
from torch import fft, nn
from torch.export import Dim

import wootz

pytestmark = pytest.mark.filterwarnings("ignore:.*(rectangular window|return_complex|imaginary part)")
raw_by_default = pytest.mark.parametrize("decomposed", sampled([False, True], [False]))


def stft(x, n_fft=16, **settings):
    return torch.stft(x, n_fft, **{"window": torch.hann_window(n_fft), "return_complex": True, **settings})


class LogMel(nn.Module):
    """As Whisper prepares its audio."""

    def __init__(self):
        super().__init__()
        self.register_buffer("filters", random(8, 201).abs())

    def forward(self, audio):
        power = stft(audio, 400, hop_length=160)[..., :-1].abs() ** 2
        log = torch.clamp(self.filters @ power, min=1e-10).log10()
        return (torch.maximum(log, log.max() - 8) + 4) / 4


@both_forms
def test_a_log_mel_spectrogram_of_any_length(decomposed):
    also = [(random(2, 560),), (random(2, 5000),)]
    check(LogMel(), random(2, 1600), decomposed=decomposed, dynamic=[{1: Dim.AUTO}], also=also)


@both_forms
def test_stft_settings(decomposed):
    def model(x, window):
        centered = {"window": window, "win_length": 11, "return_complex": True}
        spectra = [
            *(stft(x, pad_mode=mode) for mode in ("reflect", "constant", "replicate", "circular")),
            stft(x[0], 15, center=False, hop_length=20, normalized=True, onesided=False),
            stft(x.double(), window=None, win_length=9, onesided=False),
            torch.ops.aten.stft.center(x, 16, **centered),
            torch.ops.aten.stft.center(x, 14, 5, **centered, pad_mode="constant"),
        ]
        return *map(torch.view_as_real, spectra), stft(x, return_complex=False)

    check(model, random(3, 70), random(11), decomposed=decomposed)


def uses(x):
    """What models do with a spectrum. The first lines are torchaudio's."""
    z = stft(x.reshape(-1, x.shape[-1]))
    z = z.reshape(x.shape[:-1] + z.shape[-2:])
    z /= torch.hann_window(16).pow(2).sum().sqrt()
    low, high = z.transpose(-1, -2).contiguous().split([4, 5], -1)
    mixed = torch.cat([high[..., :4] * low.conj(), F.pad(low - 2 * low.real, (1, 0))], -1).sum(0) + 1
    rotated = torch.polar(z.abs(), z.imag) - torch.complex(z.imag, x[0, 0, 0])
    return (
        z.abs().pow(2),
        z.real,
        z.imag,
        torch.view_as_real(z),
        mixed.real.clone(),
        mixed.abs(),
        rotated.abs(),
    )


@both_forms
def test_uses_of_a_spectrum(decomposed):
    check(uses, random(2, 2, 40), decomposed=decomposed, atol=1e-4, rtol=1e-5)


@both_forms
def test_the_phase_of_a_real_frequency_is_zero_or_pi(decomposed):
    check(lambda x: fft.rfft(x).angle(), random(20, 268, dtype=torch.float64), decomposed=decomposed)


@both_forms
def test_torch_fft(decomposed):
    def model(x):
        z = fft.fft(x, dim=0, norm="ortho")
        spectra = [
            z,
            fft.ifft(z, 20),
            fft.ifft(x, norm="forward").resolve_conj(),
            fft.rfft(x, 5),
            fft.rfft((x * 3).int(), dim=1),
            fft.fftn(x),
            fft.ifft2(z, s=(4, -1)),
            fft.rfftn(x, s=(6, 13)),
        ]
        signals = fft.irfft(z), fft.irfft(z, 7, 1), fft.irfft2(fft.rfft2(x), x.shape[-2:]), fft.irfftn(z)
        return *map(torch.view_as_real, spectra), *signals

    check(model, random(3, 5, 12), decomposed=decomposed)


@both_forms
@pytest.mark.exhaustive
def test_hermitian_transforms_shifts_frequencies_and_windows(decomposed):
    def model(x):
        z = torch.complex(x, x.flip(1))
        spectra = fft.ihfft(x), fft.ihfft2(x, norm="ortho"), fft.ihfftn(x, s=(2, 7)), fft.fftshift(z, dim=1)
        signals = fft.hfft(z), fft.hfft(x, 7, 1, "forward"), fft.hfft2(z), fft.hfftn(z, s=(4, 3, 9))
        scales = fft.fftfreq(5), fft.fftfreq(4, 0.1), fft.rfftfreq(5, 3), fft.fftshift(x), fft.ifftshift(x)
        kinds = torch.blackman_window, torch.bartlett_window, torch.hann_window
        windows = [
            kind(length, periodic) for kind in kinds for length in (1, 6) for periodic in (False, True)
        ]
        return *(torch.view_as_real(z.resolve_conj()) for z in spectra), *signals, *scales, *windows

    check(model, random(3, 5, 6), decomposed=decomposed, atol=2e-5, rtol=1e-5)


class Vocoder(nn.Module):
    """As Vocos and iSTFTNet end."""

    def forward(self, magnitude, phase):
        return torch.istft(magnitude.exp() * torch.exp(1j * phase), 16, 4, window=torch.hann_window(16))


@raw_by_default
def test_istft_of_any_length(decomposed):
    also = [(random(2, 9, frames), random(2, 9, frames) * 3) for frames in (2, 131)]
    dynamic = [{2: Dim.AUTO}] * 2
    check(
        Vocoder(), random(2, 9, 12), random(2, 9, 12) * 3, decomposed=decomposed, dynamic=dynamic, also=also
    )


@pytest.mark.filterwarnings("ignore:.*(length of signal|window was not provided)")
@pytest.mark.exhaustive
def test_istft_settings():
    def model(x, window):
        z = torch.view_as_complex(x)
        return (
            torch.istft(z[0], 15, 4, 11, window, normalized=True),
            torch.istft(z, 14, center=False, length=20),
            torch.istft(z, 14, 5, 11, window, length=35),
            torch.istft(z, 8, 3, onesided=False, length=40),
        )

    inputs = random(2, 8, 7, 2), random(11).abs() + 0.5
    compiled = check(model, *inputs)
    with pytest.raises(wootz.Error, match="windows cover every sample"):
        compiled(inputs[0], torch.zeros(11))


@raw_by_default
def test_complex_arithmetic(decomposed):
    def model(x, y):
        a, b = torch.view_as_complex(x), torch.view_as_complex(y)
        canvas = torch.zeros(3, 6, dtype=a.dtype)
        canvas[:, 1:5] = a
        results = [a / b, 1 / b, a / (2 - 1j), a.exp(), a.log(), a.sqrt(), a**2, a**-1.5, b.real + 2j, canvas]
        results += [a @ b.mT, torch.einsum("ij,kj->ki", a, b), torch.cat([a, b.real], 1), a.cumsum(1)]
        results += [torch.where(b.real > 0, a, 0), a.real.to(torch.complex128), a.to(torch.complex128)]
        return [torch.view_as_real(z) for z in results]

    x, y = random(3, 4, 2), random(3, 4, 2).flip(0, 2)
    check(model, x, y, decomposed=decomposed, atol=1e-5, rtol=1e-5)


@pytest.mark.exhaustive
def test_complex_functions_at_zero_and_at_the_ends_of_the_range():
    def model(x):
        z = torch.view_as_complex(x)
        return [torch.view_as_real(w) for w in (z.sqrt(), z.log(), z / z.flip(0), (z.real + 0j).exp())]

    check(model, torch.tensor([[0, 0], [3e30, -4e30], [-4, 0], [-4, -0.0], [1e30, 2e30], [1e-30, 1e-30]]))


def test_a_transform_of_a_dynamic_length():
    def model(x):
        return fft.rfft(x).abs(), fft.fft(x).real, fft.irfft(fft.rfft(x), x.shape[-1])

    also = [(random(2, length),) for length in (5, 64, 67, 5003)]
    check(model, random(2, 30), dynamic=[{1: Dim.AUTO}], also=also, atol=2e-4, rtol=1e-5)


def test_parts_are_views():
    def model(x):
        z = torch.view_as_complex(x)
        z.mul_(z.flip(0))
        z.real.add_(1)
        z /= z.imag
        return z.abs()

    check(model, random(5, 2))


def test_complex_tensors_enter_and_leave_regions():
    def model(x):
        z = 1 - fft.rfft(x)
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            rotated, size = z * torch.polar(x[:, :5], x[:, 3:]), z.abs()
        return rotated.real * size, rotated.imag * size

    check(model, random(2, 8), atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile(dynamic):
    torch.compiler.reset()
    with torch.no_grad():
        for model, x in ((LogMel(), random(2, 1600)), (uses, random(2, 2, 40))):
            compiled = torch.compile(model, backend="wootz", dynamic=dynamic, options={"strict": True})
            ours, theirs = compiled(x), model(x)
            assert_same(ours, theirs, atol=1e-4, rtol=1e-5)
    assert [result.stride() for result in ours[1:4]] == [result.stride() for result in theirs[1:4]]


@pytest.mark.parametrize(
    "model", [fft.rfft, torch.view_as_complex, lambda x: fft.rfft(x).conj().imag, lambda x: fft.ifft(x).real]
)
def test_torch_compile_leaves_complex_and_negated_views_to_pytorch(model):
    torch.compiler.reset()
    x = random(3, 2)
    with pytest.warns(wootz.FallbackWarning, match="complex"):
        assert_same(torch.compile(lambda x: model(x), backend="wootz")(x), model(x))


def test_check_follows_a_model_through_its_complex_tensors():
    assert wootz.check(LogMel(), (random(2, 1600),))


def writes_after_a_view(z):
    pairs = torch.view_as_real(z)
    z.mul_(2)
    return pairs


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda z: z, "complex tensor.*view_as_real"),
        (lambda z: z.acos().real, "aten.acos.*not supported for complex"),
        (lambda z: (z**z).real, "aten.pow.*must be a real number"),
        (lambda z: z.view(torch.float32), "aten.view.dtype.*not supported for complex"),
        (lambda z: F.pad(z, (1, 1), value=2).imag, "aten.pad.*not supported for complex"),
        (lambda z: stft(z, 4).real, "aten.stft.*complex"),
        (lambda z: z.real.as_strided((3,), (1,)), "aten.as_strided.*clone it first"),
        (writes_after_a_view, "aten.mul_.*clone the view first"),
    ],
)
def test_other_uses_are_refused_by_name(use, message):
    with pytest.raises(wootz.Error, match=message):
        wootz.compile(export(lambda x: use(fft.rfft(x)), random(2, 8)))
