"""The faster form of a 3x3 convolution: its error, and the switches that turn it off."""

import pytest
import torch
from exports import compile_and_reread, export, random

import wootz
from bench.measure import relative_error


def layer():
    torch.manual_seed(0)
    return torch.nn.Conv2d(48, 40, 3, padding=1).eval().requires_grad_(False)


@pytest.mark.parametrize("side", [10, 45])
def test_a_layer_is_near_float64(side):
    x = random(2, 48, side, side).relu()
    actual = compile_and_reread(export(layer(), x))(x)
    assert relative_error(actual.numpy(), layer().double()(x.double()).numpy()) < 5e-6
    assert wootz.check(layer(), (x,))


@pytest.mark.parametrize(
    "compiled",
    [
        lambda x, winograd: wootz.compile(layer(), (x,), winograd=winograd),
        lambda x, winograd: torch.compile(
            layer(),
            backend="wootz",
            dynamic=False,
            options={"freeze": True, "strict": True, "winograd": winograd},
        ),
    ],
)
def test_only_the_direct_form_keeps_an_infinity_to_its_own_windows(compiled):
    x = random(1, 48, 32, 32)
    x[0, 0, 9, 9] = torch.inf
    torch.testing.assert_close(compiled(x, False)(x), layer()(x))
    assert compiled(x, True)(x).isnan().any()


def test_check_has_the_switch_too():
    x = random(1, 48, 32, 32)
    x[0, 0, 9, 9] = torch.finfo().min
    assert not wootz.check(layer(), (x,))
    assert wootz.check(layer(), (x,), winograd=False)


def test_a_reproducer_keeps_the_switch(tmp_path):
    x = random(1, 48, 8, 8)
    x[0, 0, 3, 3] = torch.nan
    assert not wootz.check(layer(), (x,), winograd=False, reproducer=tmp_path)
    assert "--skip-passes winograd" in (tmp_path / "rerun.sh").read_text()


def test_the_switch_is_true_or_false():
    with pytest.raises(wootz.Error, match="winograd must be True or False, not 'no'"):
        wootz.compile(layer(), (random(1, 48, 8, 8),), winograd="no")
