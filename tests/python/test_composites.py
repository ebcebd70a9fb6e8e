"""The error bounds in docs/reference/accuracy.md of the functions that are composed of primitives."""

import math
import os

import mpmath as mp
import pytest
import torch
from exports import export
from torch import special

import wootz


def quantile(p):
    if not 1e-10 < p < 1:
        return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(p)))
    return mp.sqrt(2) * mp.erfinv(2 * p - 1)


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e9 else 1 / (x * mp.sqrt(mp.pi))


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def always(x):
    return True


# Each row: the function, its definition, its bounds in float32 and float64, and the arguments whose error is
# counted in ulp of at least 1.
FUNCTIONS = [
    (torch.log2, lambda x: mp.log(x, 2), 3, 3),
    (torch.log10, mp.log10, 3, 3),
    (torch.tan, mp.tan, 3, 4),
    (torch.asin, mp.asin, 4, 4),
    (torch.acos, mp.acos, 4, 4),
    (torch.atan, mp.atan, 4, 4),
    (torch.atan2, mp.atan2, 4, 4),
    (torch.hypot, mp.hypot, 3, 3),
    (torch.sinh, mp.sinh, 4, 4),
    (torch.cosh, mp.cosh, 4, 4),
    (torch.asinh, mp.asinh, 4, 4),
    (torch.acosh, mp.acosh, 4, 4),
    (torch.atanh, mp.atanh, 4, 4),
    (torch.logaddexp, lambda a, b: max(a, b) + mp.log1p(mp.exp(max(-abs(a - b), -1000))), 2, 2, always),
    (torch.sinc, mp.sincpi, 0.51, 5),
    (torch.erfc, mp.erfc, 0.51, 8),
    (special.erfcx, erfcx, 0.51, 8),
    (torch.erfinv, mp.erfinv, 0.51, 8),
    (special.ndtri, quantile, 0.51, 8),
    (special.log_ndtr, log_ndtr, 0.51, 8, lambda x: x > 0),
    (torch.lgamma, lambda x: mp.re(mp.loggamma(x)), 0.51, 32, lambda x: x < 0),
    (torch.digamma, mp.digamma, 0.51, 32, always),
]
BINARY = (torch.atan2, torch.hypot, torch.logaddexp)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, math.inf, -math.inf, math.nan]


def arguments(dtype, count, seed):
    """All exponents, the stretch where formulas change, and where they cancel or overflow."""
    info = torch.finfo(dtype)
    generator = torch.Generator().manual_seed(seed)

    def uniform(low, high):
        return low + (high - low) * torch.rand(count, generator=generator, dtype=torch.float64)

    largest = math.log(info.max)
    magnitudes = [
        uniform(math.log(info.tiny * info.eps), largest).exp(),
        uniform(0, 1),
        uniform(0, 10),
        uniform(0, 40),
        1 + uniform(-1, 1).sign() * uniform(math.log(info.eps), 0).exp(),
        largest + uniform(-1, 1),
    ]
    return torch.cat([x * uniform(-1, 2).sign() for x in magnitudes]).to(dtype)


def every_function(x, y):
    return [function(x, y) if function in BINARY else function(x) for function, *_ in FUNCTIONS]


def worst_error(row, ours, eager, x, y):
    function, definition, _, _, *absolute = row
    info = torch.finfo(x.dtype)
    worst = (0, None)
    for value, rough, *operands in zip(ours.tolist(), eager.tolist(), x.tolist(), y.tolist(), strict=True):
        operands = operands if function in BINARY else operands[:1]
        # Outside the domain, past overflow and where a tail has vanished, PyTorch's float64 decides.
        at_limit = not math.isfinite(rough) or (abs(operands[0]) > 1e9 and rough in (0, 2))
        if at_limit and (value == rough or (math.isnan(value) and math.isnan(rough))):
            continue
        exact = definition(*map(mp.mpf, operands))
        scale = max(abs(exact), 1 if absolute and absolute[0](operands[0]) else info.tiny)
        error = abs(value - exact) / mp.ldexp(info.eps, mp.frexp(scale)[1] - 1)
        worst = max(worst, (math.inf if mp.isnan(error) else float(error), operands), key=lambda e: e[0])
    return worst


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_bounds_and_special_values(dtype):
    pairs = torch.cartesian_prod(*[torch.tensor(SPECIAL, dtype=dtype)] * 2)
    count = 40 * int(os.environ.get("WOOTZ_TEST_ROUNDS", 1))
    x, y = (torch.cat([pairs[:, i], arguments(dtype, count, seed=i)]) for i in range(2))
    ours = wootz.compile(export(every_function, x, y))(x, y)
    eager = every_function(x.double(), y.double())

    failures, n = [], len(pairs)
    for row, values, rough in zip(FUNCTIONS, ours, eager, strict=True):
        name, rough = row[0].__name__, rough.to(dtype)
        torch.testing.assert_close(values[:n], rough[:n], equal_nan=True, msg=f"{name}: special values")
        zeros = (rough[:n] == 0) & (x[:n] == 0)
        assert torch.equal(values[:n][zeros].signbit(), rough[:n][zeros].signbit()), name
        with mp.workprec(120):
            error, where = worst_error(row, values[n:], rough[n:], x[n:], y[n:])
        print(f"{name} in {dtype}: {error:.2f} ulp at {where}")
        if error > row[2 if dtype == torch.float32 else 3]:
            failures.append(name)
    assert not failures
