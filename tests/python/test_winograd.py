"""The faster form of a 3x3 convolution: its error, its reach, and the switches that turn it off."""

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


def spoil(x, flaw):
    """Changes a few pixels of an image in place, among them those of its corners."""
    for y, z in ((0, 0), (4, 7), (x.shape[2] - 1, x.shape[3] - 2)):
        x[0, y, y, z] = flaw
    return x


def assert_each_pixel_close(actual, expected):
    """Within 1e-4 of the pixel's largest finite result, and with the same infinities and NaNs."""
    scale = expected.nan_to_num(0, 0, 0).abs().amax(1, keepdim=True).clamp(min=1e-30)
    torch.testing.assert_close(actual / scale, expected / scale, rtol=0, atol=1e-4, equal_nan=True)


def convolution(weight):
    return lambda x: torch.nn.functional.conv2d(x, weight, padding=1)


@pytest.mark.parametrize("side", [10, 21])
def test_a_pixel_reaches_only_its_own_windows(side):
    function = convolution(random(70, 67, 3, 3) / 25)
    x = random(1, 67, side, side).relu()
    model = wootz.compile(export(function, x))
    masked = x.clone()
    masked[:, :, 3:, 2:-1] = 0
    images = [spoil(x.clone(), flaw) for flaw in (torch.nan, -torch.inf, 1e3, 1e5, 1e8, 3e38)]
    for image in (*images, spoil(x * 1e-8, 1), spoil(x * 0, 1e8), masked, masked * 1e8):
        wootz.set_threads(1)
        alone = model(image)
        assert_each_pixel_close(alone, function(image))
        wootz.set_threads(3)
        assert torch.equal(model(image).view(torch.int32), alone.view(torch.int32))


@pytest.mark.parametrize("flaw", [torch.inf, 1e8, 3e38])
def test_a_weight_reaches_only_its_own_products(flaw):
    weight = random(40, 48, 3, 3) / 25
    weight[3, 5, 1, 1] = flaw
    x = random(1, 48, 21, 21).clamp(0, 1)
    assert_each_pixel_close(wootz.compile(export(convolution(weight), x))(x), convolution(weight)(x))


def test_ordinary_images_keep_the_faster_form():
    side = 22
    x = random(6, 48, side, side).relu()
    x[1, :, 5:, 3:] = 0
    x[2] += 3
    x[3] *= torch.logspace(-3, 3, 48).view(-1, 1, 1)
    x[4] *= torch.logspace(0, 1, side)
    x[5] *= random(48, side, side) > 1
    model = wootz.compile(export(convolution(random(64, 48, 3, 3)), x))
    # With a NaN in each tile, the results that it does not reach have the bits of the direct form.
    forced = x.clone()
    forced[:, 0, ::4, ::4] = torch.nan
    usual, direct = model(x), model(forced)
    assert not ((usual == direct).all(1) & (direct != 0).any(1)).any()


def test_the_switch_keeps_the_direct_form():
    x = random(1, 48, 32, 32)
    options = {"freeze": True, "strict": True, "winograd": False}
    direct = wootz.compile(layer(), (x,), winograd=False)(x)
    assert torch.equal(torch.compile(layer(), backend="wootz", dynamic=False, options=options)(x), direct)
    assert not torch.equal(wootz.compile(layer(), (x,))(x), direct)


def test_check_finds_no_fault_with_a_huge_pixel():
    assert wootz.check(layer(), (spoil(random(1, 48, 32, 32), torch.finfo().min),))


def test_a_reproducer_keeps_the_switch(tmp_path):
    x = random(1, 48, 8, 8)
    x[0, 0, 3, 3] = torch.nan
    assert not wootz.check(layer(), (x,), winograd=False, reproducer=tmp_path)
    assert "--skip-passes winograd" in (tmp_path / "rerun.sh").read_text()


def test_the_switch_is_true_or_false():
    with pytest.raises(wootz.Error, match="winograd must be True or False, not 'no'"):
        wootz.compile(layer(), (random(1, 48, 8, 8),), winograd="no")
