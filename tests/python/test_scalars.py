"""Numbers that meet a narrower dtype: each gives eager mode's value, or an error where eager mode raises.

WOOTZ_TEST_ROUNDS=20 draws more cases.
"""

import math
import os
import random

import pytest
import torch
import torch.nn.functional as F
from exports import assert_same, export
from torch import tensor

import wootz

ROUNDS = int(os.environ.get("WOOTZ_TEST_ROUNDS", "1"))
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32]


def first_two():
    return torch.arange(2)


def even(x):
    return torch.arange(len(x)) % 2 == 0


def exactly(number):
    return tensor(number, dtype=torch.float64 if isinstance(number, float) else torch.int64)


def exportable(x, alpha):
    """Eager mode takes a float as the `alpha` of integers in index_add, but an export does not."""
    return alpha if x.is_floating_point() or isinstance(alpha, int) else 3


USES = {
    "add": lambda x, s: x + s,
    "rsub": lambda x, s: s - x,
    "mul": lambda x, s: x * s,
    "div": lambda x, s: x / s,
    "remainder": lambda x, s: x % s,
    "fmod": lambda x, s: x.fmod(s),
    "pow": lambda x, s: x.clamp(0, 2) ** s,
    "left shift": lambda x, s: x << s,
    "right shift": lambda x, s: x >> s,
    "xor": lambda x, s: x ^ s,
    "add alpha": lambda x, s: torch.add(x, x.sign(), alpha=s),
    "sub alpha": lambda x, s: torch.sub(x, x.sign(), alpha=s),
    "addcmul": lambda x, s: torch.addcmul(x * 0, x.sign(), x.sign(), value=s),
    "addmm": lambda x, s: torch.addmm(x[None].sign(), x[None, :1] * 0, x[None] * 0, beta=s),
    "addmv": lambda x, s: torch.addmv(x * 0, x[:, None].sign(), x[-1:].sign(), alpha=s),
    "less": lambda x, s: x < s,
    "equal": lambda x, s: x == s,
    "at least a tensor": lambda x, s: x >= exactly(s),
    "clamp min": lambda x, s: x.clamp(min=s),
    "clamp max": lambda x, s: x.clamp(max=s),
    "clamp both": lambda x, s: x.clamp(0, s),
    "clamp in place": lambda x, s: x.clone().clamp_min_(s),
    "clamp by a tensor": lambda x, s: x.clamp(max=exactly(s)),
    "hardtanh low": lambda x, s: F.hardtanh(x, s, 9),
    "hardtanh high": lambda x, s: F.hardtanh(x, 0, s),
    "hardshrink": lambda x, s: F.hardshrink(x, s),
    "leaky_relu": lambda x, s: F.leaky_relu(x, s),
    "threshold": lambda x, s: F.threshold(x, s, 1),
    "threshold value": lambda x, s: F.threshold(x, 1, s),
    "where": lambda x, s: torch.where(even(x), x, s),
    "where a tensor": lambda x, s: torch.where(even(x), x, exactly(s)),
    "masked_fill": lambda x, s: x.masked_fill(even(x), s),
    "masked_fill a tensor": lambda x, s: x.masked_fill(even(x), exactly(s)),
    "fill": lambda x, s: x.clone().fill_(s),
    "fill a tensor": lambda x, s: x.clone().fill_(exactly(s)),
    "fill_diagonal": lambda x, s: x.repeat(2, 1).fill_diagonal_(s),
    "full": lambda x, s: torch.full_like(x, s),
    "full of one": lambda x, s: x.new_full((1,), s),
    "scalar_tensor": lambda x, s: torch.scalar_tensor(s, dtype=x.dtype),
    "pad": lambda x, s: F.pad(x, (1, 0), value=s),
    "constant_pad_nd": lambda x, s: torch.constant_pad_nd(x, (0, 1), s),
    "index_fill": lambda x, s: x.index_fill(0, first_two(), s),
    "index_fill a tensor": lambda x, s: x.index_fill(0, first_two(), exactly(s)),
    "index_add": lambda x, s: (x * 0).index_add(0, first_two(), x[-2:].sign(), alpha=exportable(x, s)),
    "scatter": lambda x, s: x.scatter(0, first_two(), s),
    "isin": lambda x, s: torch.isin(x, s),
    "isin a small set": lambda x, s: torch.isin(s, x),
    "isin a large set": lambda x, s: torch.isin(s, x.repeat(3)),
    "searchsorted": lambda x, s: torch.searchsorted(x, s),
}


def elements(dtype):
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return tensor([info.min, 0, 1, 7, info.max], dtype=dtype)


def edges(dtype):
    if dtype.is_floating_point:
        largest = torch.finfo(dtype).max
        past_a_half = 1 + torch.finfo(dtype).eps / 2 + 1e-12
        return [largest, largest * 1.0001, -largest * 2, past_a_half, 1e-50, -math.inf, 65505, -(2**40)]
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    whole = [low, high, low - 1, high + 1, -high, -high - 1, 2 * (high + 1) + 7, -(2**40), 2**62 + 1]
    return [s for s in whole if -(2**63) <= s < 2**63] + [high + 0.5, high + 1.0, low - 0.5]


def draw(seed):
    """Each use once, with the outcome in eager mode, which is None for an overflow."""
    generator = random.Random(seed)
    for name, use in USES.items():
        while True:
            dtype = generator.choice(INTEGERS + FLOATS)
            number = generator.choice(edges(dtype))
            try:
                outcome = use(elements(dtype), number)
            except (RuntimeError, ValueError) as error:
                if "overflow" not in str(error) and "representable range" not in str(error):
                    continue
                outcome = None
            yield f"{name}: {dtype}, {number!r}", use, dtype, number, outcome
            break


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_numbers_at_the_edges(seed):
    cases = list(draw(seed))
    inputs = {dtype: elements(dtype) for dtype in INTEGERS + FLOATS}

    def all_that_fit(*xs):
        x = dict(zip(inputs, xs, strict=True))
        return {name: use(x[dtype], s) for name, use, dtype, s, outcome in cases if outcome is not None}

    actual = wootz.compile(export(all_that_fit, *inputs.values()))(*inputs.values())
    assert_same(actual, {name: outcome for name, *_, outcome in cases if outcome is not None})

    accepted = []
    for name, use, dtype, s, outcome in cases:
        if outcome is not None:
            continue
        try:
            wootz.compile(export(lambda x, use=use, s=s: use(x, s), inputs[dtype]))(inputs[dtype])
            accepted.append(name)
        except (wootz.Error, RuntimeError) as error:  # PyTorch refuses to export some.
            assert "overflow" in str(error) or "representable range" in str(error), name
    assert not accepted


def clamps(a, b, c):
    return a.clamp(0, 255), b.clamp(max=2**40), F.hardtanh(a, -1000, 5), c.clamp(-1, 300), F.hardtanh(c)


@pytest.mark.parametrize(
    "compiled",
    [
        lambda inputs: wootz.compile(export(clamps, *inputs)),
        lambda inputs: torch.compile(clamps, backend="wootz", options={"strict": True}),
    ],
    ids=["export", "backend"],
)
def test_a_bound_beyond_the_dtype_changes_nothing(compiled):
    inputs = (
        tensor([-128, 7, 127], dtype=torch.int8),
        tensor([5, -5], dtype=torch.int32),
        tensor([0, 255], dtype=torch.uint8),
    )
    results = [y.tolist() for y in compiled(inputs)(*inputs)]
    assert results == [[0, 7, 127], [5, -5], [-128, 5, 5], [0, 255], [0, 1]]


def test_sizes_and_data_are_checked_by_each_call():
    def function(x, y, value):
        return x.clamp(max=x.shape[0]), torch.full_like(y, y.shape[0]), x.masked_fill(x == 0, value)

    def inputs(first, second, value):
        return torch.arange(first).to(torch.int8), torch.zeros(second, dtype=torch.int8), tensor(value)

    dynamic = [{0: torch.export.Dim("first")}, {0: torch.export.Dim("second")}, None]
    model = wootz.compile(export(function, *inputs(3, 4, 5), dynamic=dynamic))
    for arguments in (inputs(3, 128, 5), inputs(3, 4, 128)):
        with pytest.raises(RuntimeError, match="overflow"):
            function(*arguments)
        with pytest.raises(wootz.Error, match="fits int8 without overflow"):
            model(*arguments)
    assert_same(model(*inputs(300, 127, -128)), function(*inputs(300, 127, -128)))


def test_numbers_in_the_jit():
    x = tensor([-128, 7, 127], dtype=torch.int8)
    halves = torch.zeros(2, dtype=torch.float16)
    clamped, rounded = wootz.jit(lambda x, y: (wootz.clamp(x, 0, 255), y + 2049.0001))(x, halves)
    assert (clamped.tolist(), rounded.tolist()) == ([0, 7, 127], [2050, 2050])
    for overflows in (
        lambda x, y: wootz.clamp(x, 128, 255),
        lambda x, y: x < 300,
        lambda x, y: x // 300,
        lambda x, y: (x > 0) + 2,
        lambda x, y: wootz.clamp(y, 1e5, 1e6),
        lambda x, y: wootz.pad(y, [1], [0], -1e5),
    ):
        with pytest.raises(wootz.Error, match="does not fit"):
            wootz.jit(overflows)(x, halves)
