"""What OpInfo's samples do not reach of elementwise operators, scans and views: edges and dynamic sizes."""

import math

import pytest
import torch
import torch.nn.functional as F
from exports import check, export, random
from torch.export import Dim

import wootz

EXACT = {"rtol": 0, "atol": 0}


def all_pairs(values, dtype):
    return [x.clone() for x in torch.cartesian_prod(*[torch.tensor(values, dtype=dtype)] * 2).unbind(1)]


def test_integers_at_their_limits():
    def model(*operands):
        results = []
        for a, b in zip(operands[::2], operands[1::2], strict=True):
            results += [a << b, a >> b, a << 3, a >> 2, a**b, a.signbit(), a.fmax(b), a.heaviside(b)]
            results += [a.clone().bitwise_right_shift_(b), a.gcd(b // 2), (a // 2).lcm(b % 7)]
        return results

    operands = []
    for dtype in (torch.uint8, torch.int8, torch.int64):
        info = torch.iinfo(dtype)
        values = [0, 1, 2, 7, 8, 62, 63, 64, 105, info.max] + [-1, -2, -7, info.min + 1] * dtype.is_signed
        operands += all_pairs(values, dtype)
    check(model, *operands)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
def test_bits_of_floats(dtype):
    def model(a, b, exponent):
        exact = [
            a.copysign(b),
            a.nextafter(b),
            *a.frexp(),
            a.fmin(b),
            a.fmax(b),
            a.isclose(b, equal_nan=True),
        ]
        signs = [
            a.signbit(),
            a.nan_to_num().copysign(b).signbit(),
            a.view(torch.uint8),
            a.view(torch.int16).view(dtype),
        ]
        return exact, signs, a.ldexp(exponent), F.hardshrink(a), F.softshrink(a), a.isposinf(), a.frac()

    info = torch.finfo(dtype)
    magnitudes = [0.0, info.tiny * info.eps, info.tiny, 0.5, 3.0, info.max, math.inf, math.nan]
    a, b = all_pairs(magnitudes + [-x for x in magnitudes], dtype)
    check(model, a, b, torch.tensor([-3000, -1100, -140, -1, 0, 130, 1030, 3000] * 32).int(), **EXACT)


def test_dynamic_sizes():
    def model(x):
        row = x[:, 0]
        return (
            [*x.cummax(0), *x.cummin(0), (x * 300).logcumsumexp(0), x.logcumsumexp(1), *x.aminmax(dim=0)],
            [x.nansum(0), x.nanmean(0), x.count_nonzero(0), x.renorm(2, 1, 1.5), torch.linalg.norm(x, 1)],
            [row.diag(1), x.diag_embed(-1, 2, 0), x.rot90()],
            [torch.meshgrid(row, x[0], indexing="xy"), torch.column_stack([x, row]), x.cross(x.flip(0), 1)],
            [x.view(torch.int16), x.roll((1, 2), (0, 0)), torch.t_copy(x), x.tensor_split([1], 1)],
        )

    holes = random(17, 3).round()
    holes[5, 1] = math.nan
    check(model, random(6, 3), dynamic=[{0: Dim("n")}], also=[(holes,), (random(1, 3),)])


def test_gelu_of_infinity_and_rounding_in_log_softmax():
    def model(x, scores):
        return F.gelu(x), F.gelu(x, approximate="tanh"), scores.log_softmax(-1)

    x, scores = torch.full([17], math.inf), (3 * random(50, 4)).bfloat16()
    plain, approximate, logarithms = wootz.compile(export(model, x, scores))(x, scores)
    assert torch.equal(plain, x) and torch.equal(approximate, x)
    torch.testing.assert_close(logarithms, scores.log_softmax(-1))


def test_which_results_share_memory():
    def model(x):
        copied = torch.permute_copy(x, (1, 0)).add_(100)
        x.hsplit(2)[1].mul_(2)
        torch.atleast_3d(x).sub_(1)
        x.clone().resize_(3).neg_()
        return copied, x.fill_diagonal_(7), torch.hann_window(5), torch.hamming_window(4, periodic=False)

    check(model, random(3, 4))


def test_the_angle_of_a_real_number_follows_its_sign_bit():
    check(torch.angle, torch.tensor([-0.0, 0.0, -1e-45, 2, -math.inf, math.inf, math.nan]), **EXACT)
