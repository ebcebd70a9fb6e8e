"""Sorting and selection, on each path of their kernel, against PyTorch's stable sort."""

import math

import pytest
import torch
from exhaustive import sampled
from exports import assert_same, check, export
from torch.export import Dim

import wootz

LENGTHS = [4, 15, 17, 64, 65, 128, 129, 1000, 4097, 70001]
DTYPES = [torch.float32, torch.float64, torch.int64, torch.int32, torch.uint8, torch.bfloat16]


def rows_of(dtype, length):
    """Rows that are spread out, full of ties, nearly equal, in order, periodic and extreme."""
    generator = torch.Generator().manual_seed(length)
    places = torch.arange(length)

    def among(values):
        return torch.tensor(values, dtype=dtype)[torch.randint(len(values), (length,), generator=generator)]

    noise = torch.randn(length, generator=generator, dtype=torch.float64)
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        spread = noise.to(dtype)
        close = 1 + (noise * 50).round() * info.eps
        ends = among([math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0, info.max, info.min, info.tiny / 4])
    else:
        info = torch.iinfo(dtype)
        spread = torch.randint(info.min, info.max, (length,), generator=generator, dtype=dtype)
        close = (noise * 20).long().abs()
        ends = among([info.min, info.min + 1, 0, 1, info.max - 1, info.max])
    close = close.to(dtype)
    rare = torch.rand(length, generator=generator) < 0.01
    rows = [
        spread,
        among([3, 1, 2]),
        among([7]),
        torch.where(rare, ends, close),
        places,
        -places,
        places % 8,
        ends,
    ]
    return torch.stack([row.to(dtype) for row in rows])


def selections(x):
    length = x.shape[1]
    ranks = [1, (length + 2) // 3, length]
    return (
        [x.argsort(stable=True, descending=down) for down in (False, True)],
        [x.topk(k, largest=largest).indices for k, largest in zip(ranks, (True, False, True), strict=True)],
        [x.topk(length // 100 + 2).indices],
        [x.kthvalue(k).indices for k in ranks],
    )


def from_stable_sort(x):
    length = x.shape[1]
    up, down = (x.argsort(stable=True, descending=down) for down in (False, True))
    third = (length + 2) // 3
    return (
        [up, down],
        [down[:, :1], up[:, :third], down],
        [down[:, : length // 100 + 2]],
        [up[:, 0], up[:, third - 1], up[:, -1]],
    )


@pytest.mark.parametrize("dtype", sampled(DTYPES, [torch.float32, torch.int64, torch.uint8]), ids=str)
def test_selections_agree_with_a_stable_sort(dtype):
    model = wootz.compile(export(selections, rows_of(dtype, 1000), dynamic=[{1: Dim.AUTO}]))
    for length in LENGTHS:
        x = rows_of(dtype, length)
        assert_same(model(x), from_stable_sort(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_threads_share_one_long_row(dtype):
    rows = rows_of(dtype, 70001)
    model = wootz.compile(export(lambda x: x.argsort(stable=True, descending=True), rows[0]))
    for threads in (1, 8, 3, 2):
        wootz.set_threads(threads)
        for row in rows:
            assert torch.equal(model(row), row.argsort(stable=True, descending=True))


def test_statistics_of_long_rows():
    def statistics(x, q):
        medians = x.median(1).values, x.nanmedian(1).values
        return *medians, x.quantile(0.3, 1), x.nanquantile(q, 1), x.quantile(q, 1, interpolation="higher")

    x = rows_of(torch.float64, 5001)
    x[0, ::7] = math.nan
    check(statistics, x, torch.tensor([0.9, 0, 0.5, 1], dtype=torch.float64))


def test_true_positions_at_every_density():
    def positions(mask):
        return mask.nonzero(), mask.nonzero_static(size=40), mask.flatten().argsort(stable=True)

    generator = torch.Generator().manual_seed(0)
    masks = [
        (torch.rand(3, length, generator=generator) < density,)
        for length in (21, 5, 16, 1001)
        for density in (0.5, 0, 0.02, 1)
    ]
    check(positions, *masks[0], dynamic=[{1: Dim.AUTO}], also=masks[1:])
