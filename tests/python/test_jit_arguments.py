"""What a jitted function takes, captures and gives."""

import collections
import copy
import gc
import inspect
import pickle
import warnings
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from jitted import Pair, expected_gate, floats, gate, raises
from torch.testing import assert_close

import wootz as wz


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_one_launch_and_no_second_compile_for_either_library():
    tensors = [torch.randn(256) for _ in range(4)]
    assert_close(gate(*tensors), expected_gate(*tensors))
    before = wz.trace_cache.stats()
    assert_close(gate(*(tensor.numpy() for tensor in tensors)), expected_gate(*tensors).numpy())
    after = wz.trace_cache.stats()
    assert (gate.launch_count, after.hits - before.hits, after.misses - before.misses) == (1, 1, 0)
    assert (gate.__name__, gate.__doc__, str(inspect.signature(gate))) == (
        "gate",
        "A gated sum.",
        "(a, b, c, d)",
    )


def test_it_is_copied_and_pickled_as_a_function_is():
    assert copy.deepcopy(gate) is gate and pickle.loads(pickle.dumps(gate)) is gate


def test_any_layout_is_read():
    x = floats(6, 6)
    records = np.zeros((6, 6), [("flag", "u1"), ("value", "f4")])
    records["value"] = x
    misaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(6, 6)
    t = torch.from_numpy(x)
    for arrays in [
        (x.T, x[::-1], np.broadcast_to(x[0], (6, 6)), np.float32(2)),
        (x.astype(">f4"), records["value"], misaligned, x),
        (t.T, t[:1].expand(6, 6), torch.complex(t, t).conj().imag, x[::-1]),
    ]:
        assert_close(torch.as_tensor(gate(*arrays)), expected_gate(*arrays))


def test_every_dtype_goes_in_and_out():
    names = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    tensors = [torch.tensor([0, 3, 5]).to(getattr(torch, name)) for name in names]
    arrays = [
        np.array([0, 3, 5]).astype(ml_dtypes.bfloat16 if name == "bfloat16" else name) for name in names
    ]

    @wz.jit
    def copies(values):
        for value, name, tensor, array in zip(values, names, tensors, arrays, strict=True):
            assert value.dtype == name and tensor.dtype == value.dtype and value.dtype == array.dtype
            assert (value.dtype != np.float32) == (name != "float32")
        return [value.clone() for value in values]

    assert_close(copies(tensors), tensors)
    for result, array in zip(copies(arrays), arrays, strict=True):
        np.testing.assert_array_equal(result, array, strict=True)


def test_another_library_gets_its_own_arrays_or_else_numpys():
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

    class Standard(Foreign):
        def __array_namespace__(self):
            return self

        def from_dlpack(self, other):
            return Standard(np.from_dlpack(other))

    class Old(Foreign):
        def __dlpack__(self):
            return self.array.__dlpack__()

    x = floats(256)
    expected = expected_gate(x, x, x, x).numpy()
    assert_close(gate(Foreign(x), Old(x), x, x), expected)
    assert_close(gate(x, Standard(x), x, x).array, expected)
    with raises("read-only"):
        wz.put(Old(x), np.array([0]), 1)


def test_nesting_is_kept_and_other_values_pass_through():
    x, token, log = floats(4), object(), []

    @wz.jit
    def f(pair, options, log, *, named):
        log.append(
            (type(pair), type(options), options["token"], pair.low.shape, pair.low.ndim, len(pair.low))
        )
        return {"pair": Pair(pair.low, [named[0] + options["x"]]), "rest": (None, token, x)}

    options = collections.OrderedDict(x=x, token=token)
    result = f(Pair(x, 1), options, log, named=[x])
    assert log == [(Pair, collections.OrderedDict, token, (4,), 1, 4)]
    assert options["x"] is x and result["rest"][1] is token and result["rest"][2] is x
    assert np.shares_memory(result["pair"].low, x)
    assert_close(result["pair"].high, [x + x])
    log.append(log)
    with pytest.raises(RecursionError):
        f(log)


@pytest.mark.parametrize("library", [np.asarray, torch.from_numpy])
def test_captured_arrays_are_operands(library):
    x, weight, rows = floats(3, 3), library(floats(3, 3)), library(floats(3, 3))

    def function(x):
        nonlocal rows
        rows += x
        left = [weight + x, weight - x, weight * x, weight / x, weight // x, weight % x, abs(weight) ** x]
        return [
            *left,
            weight @ x,
            x @ weight.T,
            weight < x,
            weight >= x,
            (weight > 0) & (x > 0),
            np.float64(2) * x,
        ]

    original, start = rows, rows * 1
    results = wz.jit(function)(x)
    ours, rows = rows, start
    expected = function(library(x))
    assert ours is original
    assert_close(ours, rows)
    assert_close(results[:-1], [np.asarray(value) for value in expected[:-1]])
    assert_close(results[-1], x * 2)


def test_a_captured_torch_table_can_be_indexed_and_assigned():
    table, indices = torch.randn(5, 2), torch.tensor([4, 0])
    expected = table.clone()

    @wz.jit
    def swap(i):
        table[:2] = table[i]

    swap(indices)
    expected[:2] = expected[indices]
    assert_close(table, expected)


def test_the_function_sees_changes_to_what_it_captures():
    class Layer:
        scale = 2.0

        @wz.jit
        def inner(self, x, bias):
            return x * self.scale + bias

        @wz.jit
        def outer(self, x):
            return -self.inner(x, self.bias)

    layer, x = Layer(), floats(7)
    misses = wz.trace_cache.stats().misses
    for layer.scale, layer.bias in [(2.0, floats(7)), (-0.5, floats(7))]:
        assert_close(layer.outer(x), -(x * layer.scale + layer.bias))
    assert (layer.outer.launch_count, wz.trace_cache.stats().misses - misses) == (1, 1)


@pytest.mark.parametrize("library", [np.asarray, torch.from_numpy])
def test_updates_reach_the_caller(library):
    def update(x, i):
        x[1:] = x[:-1] * 1
        x[:1] = x[None, 5:]
        x **= 2
        x /= 4
        x -= 1
        i //= 2
        i %= 5
        i |= 8

    ours, theirs = ([library(np.arange(6, dtype=dtype)) for dtype in ("float32", "int64")] for _ in range(2))
    assert wz.jit(update)(*ours) is None
    update(*theirs)
    assert_close(ours, theirs)


def test_operations_outside_a_function_run_at_once():
    x = torch.randn(5)
    assert_close(wz.silu(x), F.silu(x))
    assert_close(wz.silu(x.numpy()), F.silu(x).numpy())
    wz.put(x, torch.tensor([1]), 7)
    assert x[1] == 7


def test_values_that_escape_keep_their_memory():
    kept = []
    array, tensor = floats(5), torch.randn(100_000)
    expected = array.copy(), tensor.clone()
    wz.jit(lambda x: kept.extend([x, x + x]))(array)
    view = wz.jit(lambda x: x[:])(tensor)
    alive = weakref.ref(array)
    tensor.data = torch.zeros(1)
    del array
    gc.collect()
    torch.full((100_000,), 1.0)
    assert_close(view, expected[1])
    assert_close(np.asarray(kept[0]), expected[0])
    assert_close(torch.from_dlpack(kept[1]).numpy(), expected[0] * 2)
    assert_close(kept[0] + kept[0], expected[0] * 2)
    kept.clear()
    assert alive() is None


def test_gradients_are_cut_off_with_a_warning():
    x = torch.randn(256, requires_grad=True)
    with pytest.warns(UserWarning, match="requires gradients.*no_grad") as caught:
        assert not gate(x, x, x, x).requires_grad
    assert caught[0].filename == __file__
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_close(gate(x, x, x, x), expected_gate(x, x, x, x))
