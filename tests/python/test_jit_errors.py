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
        (lambda x: wz.hypot(x.to("int32"), 2), ["hypot of int32[2, 3]", "only for floats"]),
        (lambda x: wz.linear(x, x, x[:, 0].to("float16")), ["linear of", "float16[2]", "dtypes differ"]),
        (lambda x: wz.pixel_shuffle(x[None], 2), ["pixel_shuffle of float32[1, 2, 3]"]),
        (lambda x: wz.pixel_shuffle(x, 0), ["pixel_shuffle of", "positive"]),
        (lambda x: wz.roi_align(x[None, None], x, 2), ["roi_align of", "a region and 5"]),
        (lambda x: wz.roi_align(x[None, None], wz.zeros((1, 5)), -1), ["roi_align of"]),
        (lambda x: x.mean((0, -2)), ["mean of", "the axes [0, -2] repeat"]),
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


CHANGED = "was changed (after it was used|by PyTorch)"


def test_a_warm_call_sees_a_large_one_hot_row_change():
    row, x = np.zeros((2, 100_000), np.float32)

    @wz.jit
    def total(x, changes):
        for i in range(3):
            if changes:
                row[:] = 0
                row[5 + i] = 1
            x = x + row
        return x

    for _ in range(3):
        assert not total(x, False).any()
    with pytest.raises(wz.Error, match=CHANGED):
        total(x, True)


@pytest.mark.parametrize(
    "zeros", [np.zeros, lambda *shape, dtype: torch.zeros(*shape)], ids=["numpy", "torch"]
)
@pytest.mark.parametrize("length", [3, 65537])
def test_an_array_that_changes_after_its_use_is_an_error(zeros, length):
    row, x, table = (zeros(shape, dtype=np.float32) for shape in (length, length, (length, 2)))

    def refilled(x):
        for i in range(3):
            row[:] = i
            x = x + row
        return x

    def changed_and_restored(x):
        for change in (0, 1, -1):
            row[length // 3] += change
            x = x + row
        return x

    def through_a_column(x):
        result = x + table[:, 1]
        table[length // 3, 1] += 1
        return result

    def argument_changed(given):
        result = given + 1
        x[length // 3] += 1
        return result

    for function in map(wz.jit, (refilled, changed_and_restored, through_a_column, argument_changed)):
        for _ in range(2):
            with pytest.raises(wz.Error, match=rf"test_jit_errors.py:\d+: .*{CHANGED}"):
                function(x)


def test_a_warm_call_notices_a_change_too(tmp_path):
    small, large, x = np.zeros(1000, np.float32), np.zeros((1000, 1000), np.float32), floats(1000)

    @wz.jit
    def function(given, change):
        result = given + small + large
        change()
        return result

    for change in (lambda: small.put(333, 1), lambda: large.fill(1), lambda: x.fill(1)):
        for _ in range(3):
            function(x, lambda: None)
        with pytest.raises(wz.Error, match=CHANGED):
            function(x, change)
    with pytest.raises(wz.Error, match=CHANGED):
        wz.jit(lambda x: (x + small, small.fill(2))[0]).save(tmp_path / "f.wootz", x)


def test_a_tensor_that_is_given_other_memory_is_an_error():
    weight = torch.ones(1 << 20)

    @wz.jit
    def function(x):
        result = x + weight
        weight.data = torch.zeros(1 << 20)
        return result

    with pytest.raises(wz.Error, match=CHANGED):
        function(torch.ones(1))


def test_temporaries_and_untouched_parts_of_an_array_are_not_changes():
    table = np.zeros((4, 3), np.float32)

    @wz.jit
    def function(x):
        for i in range(3):
            table[:, i] = i
            x = x + table[:, i] + np.full(4, 10 * i, np.float32) + torch.full((4,), 100.0 * i)
        return x

    for _ in range(3):
        table[:] = -1
        assert function(np.zeros(4, np.float32)).tolist() == [333] * 4


def test_attention_takes_any_heads_that_divide_the_queries():
    attend = wz.jit(lambda q, k, v: wz.attention(q, k, v))
    for heads in [(6, 2, 3), (12, 4, 6), (12, 3, 2), (8, 2, 2), (10, 5, 1)]:
        q, k, v = (torch.randn(2, count, 5, 8) for count in heads)
        assert_close(attend(q, k, v), F.scaled_dot_product_attention(q, k, v, enable_gqa=True))
    with pytest.raises(wz.Error, match=r"4 query heads, 2 key heads and 3 value heads; .* must each divide"):
        attend(*(torch.randn(2, count, 5, 8) for count in (4, 2, 3)))
