"""F.interpolate by any factor, and of uint8, against eager PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from exports import assert_same, export, random
from torch.export import Dim

import wootz

BLENDS = [
    {"mode": "bilinear"},
    {"mode": "bicubic"},
    {"mode": "bilinear", "antialias": True},
    {"mode": "bicubic", "antialias": True},
    {"mode": "lanczos", "antialias": True},
]
MODES = [{"mode": "nearest"}, {"mode": "nearest-exact"}, *BLENDS]
IMAGE = ({2: Dim.AUTO, 3: Dim.AUTO},)


def image(*shape):
    """With many extremes, so that cubics overshoot."""
    return (random(*shape) * 150 + 128).clamp(0, 255).to(torch.uint8)


def test_a_dynamic_size_by_any_factor():
    def resize(x):
        return [
            *(F.interpolate(x, scale_factor=(0.7, 1.1), **mode) for mode in [*MODES, {"mode": "area"}]),
            F.interpolate(x, scale_factor=1 / 3, mode="bilinear", align_corners=True),
            F.interpolate(x, scale_factor=(1.1, 1 / 3), recompute_scale_factor=True),
            F.interpolate(x[0], scale_factor=0.7, mode="linear", recompute_scale_factor=True),
        ]

    model = wootz.compile(export(resize, random(1, 2, 20, 31), dynamic=IMAGE))
    for n in range(6, 200):
        x = random(1, 2, n, 6 + n * 7 % 97)
        assert_same(model(x), resize(x), atol=2e-4, rtol=1e-4)


def test_uint8_has_eagers_bits_at_every_size():
    def resize(x):
        return [
            *(F.interpolate(x, scale_factor=(0.3, 1.1), **mode) for mode in MODES),
            F.interpolate(x, size=(17, 12), mode="bicubic", align_corners=True),
        ]

    model = wootz.compile(export(resize, image(2, 3, 20, 31), dynamic=IMAGE))
    for n in range(7, 100):
        x = image(2, 3, n, 2 + n * 5 % 43)
        assert_same(model(x), resize(x))


@pytest.mark.parametrize("shape", [(1, 1, 1, 2), (1, 5, 37, 24)])
def test_uint8_has_eagers_bits_at_fixed_sizes(shape):
    def resize(x):
        return [F.interpolate(x, size=size, **mode) for mode in BLENDS for size in [(5, 24), (64, 1)]]

    assert_same(wootz.compile(export(resize, image(*shape)))(image(*shape)), resize(image(*shape)))
