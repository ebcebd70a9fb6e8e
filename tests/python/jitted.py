"""What the tests of wootz.jit share."""

import collections
import re

import pytest
import torch
import torch.nn.functional as F

import wootz as wz

Pair = collections.namedtuple("Pair", "low high")


def floats(*shape):
    return torch.randn(shape).numpy()


def raises(*words):
    return pytest.raises(wz.Error, match=".*".join(map(re.escape, words)))


@wz.jit
def gate(a, b, c, d):
    """A gated sum."""
    return (a * b + c) * wz.silu(d)


def expected_gate(*arrays):
    a, b, c, d = (torch.tensor(array.tolist()) for array in arrays)
    return (a * b + c) * F.silu(d)
