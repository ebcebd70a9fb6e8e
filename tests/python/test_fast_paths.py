"""Composites that choose between two forms, by size or by data. Each form is compared with PyTorch."""

import pytest
import torch
from exports import check, random
from torch.nn import functional as F


@pytest.mark.parametrize(
    ("extent", "stride", "dilation"), [(3, 1, 1), (4, 2, 1), (2, 3, 2), (9, 1, 1), (2, 2, 1)]
)
def test_fold(extent, stride, dilation):
    columns = F.unfold(random(2, 3, 13, 37), extent, dilation, 1, stride)
    check(lambda x: F.fold(x, (13, 37), extent, dilation, 1, stride), columns)


@pytest.mark.parametrize("channels", [3, 17])
def test_grid_sample(channels):
    image, grid = random(2, channels, 7, 9), random(2, 5, 11, 2)
    check(lambda x, at: F.grid_sample(x, at, align_corners=False), image, grid)


@pytest.mark.parametrize("first", [0.5, -1e4, -torch.inf, torch.inf, torch.nan])
def test_logcumsumexp_of_rows_that_one_shift_may_not_serve(first):
    x = random(3, 37) * 30
    x[1, 0] = first
    check(lambda x: x.logcumsumexp(1), x)


def test_a_running_sum_in_float64_is_in_order_even_if_its_terms_are_narrower():
    weights = (random(1000) * 10).exp()
    check(lambda x: x.cumsum(0, dtype=torch.float64), weights, rtol=0, atol=0)
