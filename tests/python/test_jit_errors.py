"""Mistakes inside a jitted function."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from jitted import expected_gate, floats, gate, raises
from torch.testing import assert_close

import wootz as wz


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x + x[:, :2], ["[2, 3]", "[2, 2]"]),
        (lambda x: np.ones(3) * x, ["float64[3]", "float32[2, 3]"]),
        (lambda x: 1 if x.sum() > 0 else 0, ["bool()", "wootz.where"]),
        (lambda x: float(x), ["float()"]),
        (lambda x: np.asarray(x), ["NumPy needs the elements"]),
        (lambda x: np.sin(x), ["numpy.sin cannot take"]),
        (lambda x: np.concatenate([x, x]), ["numpy.concatenate cannot take"]),
        (lambda x: torch.add(x, x), ["PyTorch's add cannot take"]),
        (lambda x: F.silu(x), ["PyTorch's silu cannot take"]),
        (lambda x: x[x > 0], ["mask", "wootz.where"]),
        (lambda x: x[0, 0, 0], ["3 indices are too many"]),
        (lambda x: x[..., ...], ["one ellipsis"]),
        (lambda x: x[2], ["position 2 is out of range"]),
        (lambda x: x[::0], ["step other than 0"]),
        (lambda x: x[np.array([0, 5])], ["take", "5"]),
        (lambda x: x.to("complex64"), ["'complex64' is not a dtype"]),
        (lambda x: x.reshape(1.5), ["an int", "1.5"]),
        (lambda x: wz.exp([1.0]), ["a tensor or an array is needed, not list"]),
        (lambda x: x * np.ones(3, complex), ["complex128", "cannot be used"]),
        (lambda x: x * torch.ones(3, device="meta"), ["meta", "on the CPU or a CUDA GPU"]),
        (lambda x: x * torch.ones(3).to_sparse(), ["sparse", "strided"]),
        (lambda x: x.__iadd__(1), ["read-only"]),
        (lambda x: gate.save("unwritten.wootz", x, x, x, x), ["inside a jitted function"]),
    ],
)
def test_errors_name_the_users_line(function, words):
    x = floats(2, 3)
    x.flags.writeable = False
    with raises(f"test_jit_errors.py:{function.__code__.co_firstlineno}: ", *words):
        wz.jit(function)(x)


def test_an_exception_discards_the_trace():
    x, kept = np.ones(256, np.float32), []

    @wz.jit
    def fails(x):
        x += 1
        kept.append(x * 2)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        fails(x)
    assert (x == 1).all()
    for use in (np.asarray, wz.exp, wz.jit(lambda value: value)):
        with raises("aborted"):
            use(kept[0])
    assert_close(gate(x, x, x, x), expected_gate(x, x, x, x).numpy())
