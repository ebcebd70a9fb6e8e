"""Saturating conversions to bytes, rough activations, and depthwise layers that change their form."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import wootz


class Saturating(nn.Module):
    def forward(self, x):
        return (
            x.round().clamp(0, 255).to(torch.uint8),
            x.clamp(-128, 127).round().to(torch.int8),
            (x.round() + 3).clamp(0, 255).to(torch.uint8),
            x.clamp(-100, 7).to(torch.int8),
            x.round().clamp(-0.5, 99.5).to(torch.int8),
        )


def test_saturating_conversions_are_exact():
    special = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e9, -3e9, 1e-40])
    x = torch.cat([special, torch.arange(-1200, 1200) / 4])
    for ours, expected in zip(wootz.compile(Saturating(), (x,))(x), Saturating()(x), strict=True):
        assert torch.equal(ours, expected)


class Activations(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(64, 64)
        self.second = nn.Linear(64, 64)

    def forward(self, x):
        return torch.sigmoid(self.second(torch.tanh(self.first(F.gelu(x)))))


@pytest.mark.parametrize(("precision", "rough"), [(None, []), ("float16", []), ("bfloat16", ["erf"])])
def test_only_activations_that_are_rounded_next_are_rough(tmp_path, precision, rough):
    x = torch.randn(8, 64)
    model = wootz.compile(
        Activations(), (x,), precision=precision, keep_intermediate="changed", dump_dir=tmp_path
    )
    (dump,) = model.dump_folder.glob("[0-9][0-9][0-9]-fuse.wir")
    lines = [line for line in dump.read_text().splitlines() if " rough " in line]
    assert [name for name in ("erf", "tanh", "exp") if any(f"= {name} " in line for line in lines)] == rough
    assert model(x).isfinite().all()


@pytest.mark.parametrize("filters", [6, 12])
def test_depthwise_volumes(filters):
    torch.manual_seed(0)
    layer = nn.Conv3d(6, filters, (3, 2, 3), (2, 1, 2), (2, 1, 1), (2, 1, 1), groups=6)
    x = torch.randn(2, 6, 7, 5, 9)
    torch.testing.assert_close(wootz.compile(layer, (x,))(x), layer(x))
