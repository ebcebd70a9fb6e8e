"""Rounding, overflow and the memory of products, where a plain formula would differ from eager mode."""

import json
import subprocess
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from exports import COMMAND, assert_same, check, export, random
from torch import tensor

import wootz

EXACT = {"rtol": 0, "atol": 0}
RELATIVE = {"rtol": 1e-6, "atol": 0}


def check_with_constants(function, *inputs, **tolerance):
    """As inputs, which kernels compute on, and as constants, which are folded."""
    check(lambda *xs: (function(*xs), function(*inputs)), *inputs, **tolerance)


def test_running_results_are_carried_in_float64():
    def function(steps, large, factors):
        return steps.cumsum(0)[-1], steps.logcumsumexp(0)[-1:], large.cumsum(0), factors.cumprod(0)

    inputs = torch.full((14400,), 220 / 24000), tensor([3e38, 3e38, -3e38]), tensor([3e30, 3e30, 1e-30])
    check_with_constants(function, *inputs, **EXACT)
    steps = torch.full((1440000,), 220 / 24000)
    assert wootz.jit(lambda x: wootz.cumsum(x, 0))(steps)[-1] == steps.cumsum(0)[-1] == tensor(13199.999)


def test_a_running_product_stays_at_zero():
    x = torch.full((600,), 100.0)
    x[0] = 0
    check(lambda x: (x.cumprod(0), x.half().cumprod(0), x.double().cumprod(0)), x, **EXACT)


def test_variances_and_traces_do_not_overflow_on_the_way():
    def function(x, large):
        return x.std(1), x[2:].var(1), torch.var_mean(large[:2]), large.diag().trace()

    x = tensor([[3e25, -3e25, 0, 0], [3e-25, -3e-25, 0, 0], [2e19, -2e19, 0, 0]])
    check(function, x, tensor([3e38, 3e38, -3e38]), **RELATIVE)


def test_float64_rounds_once_to_16_bits():
    def around_halves(dtype):
        values = torch.arange(0, 0x7FFF, 37, dtype=torch.int16)
        low, high = values.view(dtype).double(), (values + 1).view(dtype).double()
        middle = (low + high) / 2
        return torch.cat([middle, middle * (1 + 2**-40), -middle * (1 - 2**-40), -middle * (1 + 2**-52)])

    special = tensor([2049.0001, 65519.99999, 1e300, -1e-300, inf, nan], dtype=torch.float64)
    x = torch.cat([special, around_halves(torch.float16), around_halves(torch.bfloat16)])
    assert x.half()[0] == 2050
    check_with_constants(lambda x: (x.half(), x.bfloat16(), x.bfloat16() * 2), x, **EXACT)
    assert_same(wootz.jit(lambda x: x.to(torch.float16))(x), x.half(), **EXACT)


def test_other_conversions_are_those_of_eager_mode():
    def function(whole, real):
        narrowed = [real.to(dtype) for dtype in (torch.uint8, torch.int8, torch.int16, torch.int32)]
        return whole.bfloat16(), whole.float(), narrowed, torch.full((2,), 2049.0001, dtype=torch.float16)

    whole = tensor([2**30 + 2**22 + 1, 2**60 + 2**36 + 1])
    real = tensor([300.5, -1, 2**31 - 1, 3e9 + 5, -3e9, inf, nan], dtype=torch.float64)
    check_with_constants(function, whole, real, **EXACT)


def test_the_norm_of_one_element_is_its_magnitude():
    def function(x):
        norms = [torch.linalg.vector_norm(x, order, dim=1) for order in (2, 3, -2, 0)]
        return (
            norms,
            F.normalize(x, eps=0),
            F.pairwise_distance(x, -x, eps=0),
            F.cosine_similarity(x, -x, eps=0),
        )

    x = tensor([[3e25], [-2e-25]])
    assert torch.equal(function(x)[0][0], tensor([3e25, 2e-25]))
    check(function, x, **RELATIVE)
    check(function, random(2, 5), dynamic=[{1: torch.export.Dim("n")}], also=[(x,)], **RELATIVE)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16], ids=str)
def test_a_factor_of_zero_hides_what_it_does_in_eager_mode(dtype):
    def function(ones, bad):
        def each(addend, factor, **scales):
            small = addend[:, :2, :2], factor[:, :2, :2], ones[:, :2, :2]
            return [
                torch.addmm(addend[0], factor[0], ones[0], **scales),
                torch.addmv(addend[0, 0], factor[0], ones[0, 0], **scales),
                torch.addr(addend[0], factor[0, 0], ones[0, 0], **scales),
                torch.addbmm(addend[0], factor, ones, **scales),
                torch.baddbmm(addend, factor, ones, **scales),
                torch.baddbmm(*small, **scales),
            ]

        return each(ones, bad, alpha=0), each(bad, ones, beta=0), each(bad, bad, alpha=0.0, beta=1e-60)

    ones = torch.ones(2, 8, 8, dtype=dtype)
    bad = ones.clone()
    bad[:, 0], bad[:, 1] = nan, inf
    assert torch.equal(torch.addmm(ones[0], bad[0], ones[0], alpha=0), ones[0]) == (dtype != torch.float16)
    check(function, ones, bad, **EXACT)


def test_a_hidden_key_or_value_that_is_not_finite_gives_nan():
    def function(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k.mT, v, mask)

    mask = torch.zeros(3, 600, dtype=torch.bool)
    mask[:, 20:30] = mask[:, 500:510] = True
    clean = random(1, 2, 3, 19).abs(), random(1, 2, 19, 600), random(1, 2, 600, 19), mask
    spoiled = []
    for key in (0, 270, 599):
        for flaw in (nan, inf):
            q, k, v, _ = (x.clone() for x in clean)
            k[0, 0, 18, key] = v[0, 1, key, 18] = flaw
            assert function(q, k, v, mask).isnan().sum() == 3 * 19 + 3
            spoiled.append((q, k, v, mask))
    check(function, *clean, also=spoiled)


def products(x, y):
    images, filters = x.view(1, -1, 8, 8), y[:, : x.numel() // 64].unflatten(1, (-1, 1, 1))
    results = [
        F.linear(x, y, y[0]),
        x.T @ y,
        (x @ y).view(-1, 4).sum(0),
        torch.bmm(x.view(4, -1, x.shape[1]), y.expand(4, -1, -1)),
        x @ y.view(-1, x.shape[1], 1),
        torch.einsum("ij,kj,kl->li", x, y, x),
    ]
    if filters.shape[1] == images.shape[1] and x.dtype != torch.int8:
        results.append(F.conv2d(images, filters))
    if x.is_floating_point():
        results.append(F.scaled_dot_product_attention(x[None], y[None], y[None]))
        results += [torch.cdist(x, y), torch.cdist(x.T, y.T, p=1), torch.cdist(x, y.T, p=3), torch.pdist(x.T)]
        results.append(torch.cdist(x[:48], y, p=1).view(32, -1) + x[:32, :1])
    return results


@pytest.mark.parametrize("dtype", [torch.float64, torch.int64, torch.int8], ids=str)
def test_products_take_memory_for_their_operands_and_results(dtype, tmp_path):
    side = 64
    x, y = (random(2, side, side) * 3).to(dtype).unbind()
    model = wootz.compile(export(products, x.clone(), y.clone()))
    assert_same(model(x, y), products(x, y))
    model.save(tmp_path / "products.wootz")
    info = subprocess.run(
        [COMMAND, "inspect", tmp_path / "products.wootz", "--json"], capture_output=True, check=True
    )
    assert json.loads(info.stdout)["entries"][0]["most_memory"]["arena_bytes"] <= side / 4 * x.nbytes
