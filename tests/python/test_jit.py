"""wootz.jit against PyTorch and NumPy. Many operations share a trace, to keep compiles few."""

import collections
import copy
import gc
import inspect
import pickle
import re
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import wootz as wz

Pair = collections.namedtuple("Pair", "low high")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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


# The meaning of every operation. A case is one expression for both libraries, or ours and then PyTorch's.
# `m` is the library, and the other names are the arguments.

UNARY = [
    "abs",
    "exp",
    "expm1",
    "erf",
    "tanh",
    "sin",
    "cos",
    "floor",
    "ceil",
    "round",
    "trunc",
    "relu",
    "sigmoid",
]
ELEMENTWISE = [
    *(f"m.{name}(x)" for name in UNARY),
    *(f"m.{name}(p)" for name in ["sqrt", "rsqrt", "log", "log1p"]),
    *((f"m.{name}(x)", f"F.{name}(x)") for name in ["silu", "gelu", "elu", "softplus", "mish", "leaky_relu"]),
    *(
        (f"m.{name}(x)", f"F.{name.replace('_', '')}(x)")
        for name in ["log_sigmoid", "hard_sigmoid", "hard_swish"]
    ),
    ("m.gelu_tanh(x)", "F.gelu(x, approximate='tanh')"),
    "m.round(m.floor(x) + 0.5)",
    ("m.leaky_relu(x, 0.3)", "F.leaky_relu(x, 0.3)"),
    *(
        f"{a} {op} {b}"
        for op in ["+", "-", "*", "/", "%", "//"]
        for a, b in [("x", "y"), ("x", -1.5), (3, "y")]
    ),
    *(
        f"{a} {op} {b}"
        for op in ["==", "!=", "<", "<=", ">", ">="]
        for a, b in [("x", "m.abs(x)"), (0.5, "x")]
    ),
    *(f"p ** {exponent}" for exponent in ["y", 2, 3, -1, 0.5, -0.5, 1.25]),
    *(f"m.{name}(x, y)" for name in ["minimum", "maximum", "fmod", "floor_divide"]),
    *["-x", "+x", "abs(x)", "2 ** y", "m.pow(p, y)", "m.clamp(x, -1, 0.5)", "m.clamp(x, y, p)"],
    *["m.where(x > y, x, y)", "m.where(x > y, 1.5, x)", "m.where(x > y, 1, 2)", "m.where(x > y, 1.0, 2)"],
    *(f"x.to(torch.{name})" for name in ["float32", "float16", "bfloat16", "float64", "int32", "bool"]),
]
INTEGER = [
    *(
        f"{a} {op} {b}"
        for op in ["+", "-", "*", "%", "//", "&", "|", "^", "<"]
        for a, b in [("i", "j"), (7, "j")]
    ),
    *["-i", "~i", "abs(i)", "i ** 2", "m.fmod(i, j)", "m.minimum(i, j)", "m.clamp(i, 2, 9)", "m.round(i)"],
    *[
        "(i > 3) & (j > 2)",
        "(i > 3) ^ (j > 2)",
        "~(i > 3)",
        "(i > 3).sum(1)",
        "i.to(torch.float32)",
        "m.relu(i)",
    ],
    *["i.sum(1)", "j.prod()", "i.amax(0)", "i.argmin(1)", "i.cumsum(1)", "i.any(0)", "i.all(1)"],
]
REDUCTIONS = [
    *(f"x.{name}({axis})" for name in ["sum", "mean", "amax", "amin"] for axis in ["", "(0, -1), True"]),
    *["m.sum(x, 1)", "m.prod(x, 1)", "m.any(x > 1, 1)", "m.all(x > -1, -1, True)", "(x > 0).any()"],
    *["x.argmax(1)", "m.argmin(x, -1, True)", "x.cumsum(1)", "m.cumprod(x, 0)", "m.softmax(x, 1)"],
    ("m.log_softmax(x)", "m.log_softmax(x, -1)"),
    ("x.variance()", "x.var()"),
    ("m.variance(x, 1, keepdims=True, correction=0)", "m.var(x, 1, keepdim=True, correction=0)"),
]
LAYERS = [
    ("m.layer_norm(x)", "F.layer_norm(x, (8,))"),
    ("m.layer_norm(x, w[0], w[1], 0.1)", "F.layer_norm(x, (8,), w[0], w[1], 0.1)"),
    ("m.layer_norm(x, bias=x[0, 0])", "F.layer_norm(x, (6, 8), torch.ones_like(x[0, 0]), x[0, 0])"),
    ("m.rms_norm(x, w[0])", "F.rms_norm(x, (8,), w[0], 1e-6)"),
    ("m.rms_norm(x, epsilon=0.5)", "F.rms_norm(x, (8,), eps=0.5)"),
    (
        "m.batch_norm(x, c[0], abs(c[1]), c[2], c[3], 0.1)",
        "F.batch_norm(x, c[0], abs(c[1]), c[2], c[3], eps=0.1)",
    ),
    *["x @ w.T", "w @ w[0]", "w[0] @ w[1]", "m.matmul(x, x[0].transpose(1, 2))"],
    ("m.linear(x, w, w[:, 0])", "F.linear(x, w, w[:, 0])"),
    ("m.conv2d(x, k, c[0], (2, 1), (0, 1), (1, 2), 2)", "F.conv2d(x, k, c[0], (2, 1), (0, 1), (1, 2), 2)"),
    *((f"m.{call}", f"F.{call}") for call in ["max_pool2d(x, 2)", "avg_pool2d(x, (3, 2), (1, 2), 1)"]),
    ("m.attention(x, -x, x * x, causal=True)", "sdpa(x, -x, x * x, is_causal=True)"),
    (
        "m.attention(x, x[:, :2], x[:, 2:], scale=0.2)",
        "sdpa(x, x[:, :2], x[:, 2:], scale=0.2, enable_gqa=True)",
    ),
    ("m.attention(x, x, x, w[0, :6] > 0)", "sdpa(x, x, x, w[:1, :6] > 0)"),
    ("m.attention(x, x, x, mask=x[0, 0, :, :6])", "sdpa(x, x, x, x[0, 0, :, :6])"),
]
SHAPES = [
    *[
        "x.reshape(6, -1)",
        "x.permute(2, 0, 1).reshape((-1,))",
        "x.transpose(0, 2) * 2",
        "x[0].T",
        "x.clone()",
    ],
    *["x.flip(1)", "x.unsqueeze(-1).squeeze(3)", "x[0, 0].broadcast_to((2, 5))", "x[:, 1].contiguous()"],
    *[
        "m.concat([x, x[:, :2]], 1)",
        "m.stack((x, -x), -1)",
        "m.stack(list(x))",
        "m.arange(5)",
        "m.zeros((2, 3))",
    ],
    *["m.full((2,), 7, dtype=torch.int16)", "x[i]", "x[:, i, i - 2]", "x[i, :, i]", "x[..., [0, -1]]"],
    ("m.pad(x, (0, 1, 2), (3, 0, 1), 0.5)", "F.pad(x, (2, 1, 1, 0, 0, 3), value=0.5)"),
    ("m.take(x, i, 2)", "x[:, :, i]"),
    ("m.take(x, (i, i), 1)", "x[:, i, i]"),
    "m.gather(x[0], 1, i)",
    ("updated(m.put, x, i[0], -x[:2])", "x.index_put((i[0],), -x[:2])"),
    (
        "updated(m.put_add, x, [i], 1.5)",
        "x.index_put((i,), torch.tensor(1.5, dtype=x.dtype), accumulate=True)",
    ),
    ("updated(m.scatter, x[0], 1, i, 9)", "x[0].scatter(1, i, 9)"),
    ("updated(m.scatter_add, x[0], 0, i, x[1, :2, :2])", "x[0].scatter_add(0, i, x[1, :2, :2])"),
]


def updated(update, x, *arguments):
    x = x.clone()
    update(x, *arguments)
    return x


def compare(cases, arrays, widens=False, **tolerances):
    """With `widens`, the reference is worked out in float32 and rounded once, as our layers are."""
    pairs = [(case, case) if isinstance(case, str) else case for case in cases]
    names = {"torch": torch, "F": F, "sdpa": F.scaled_dot_product_attention, "updated": updated}
    results = wz.jit(lambda **given: [eval(ours, {"m": wz, **names, **given}) for ours, _ in pairs])(**arrays)
    wide = {name: array.float() if widens else array for name, array in arrays.items()}
    for (ours, theirs), result in zip(pairs, results, strict=True):
        expected = eval(theirs, {"m": torch, **names, **wide})
        expected = expected.to(arrays["x"].dtype) if widens else expected
        assert_close(result, expected, msg=lambda text, ours=ours: f"{ours}: {text}", **tolerances)


@pytest.mark.parametrize(
    ("dtype", "cases"),
    [(torch.float32, ELEMENTWISE), (torch.float16, ELEMENTWISE[::5]), (torch.bfloat16, ELEMENTWISE[2::5])],
)
def test_elementwise_operations(dtype, cases):
    arrays = {"x": torch.randn(3, 19) * 3, "y": torch.randn(19), "p": torch.rand(3, 19) * 4 + 0.1}
    compare(cases, {name: array.to(dtype) for name, array in arrays.items()})


@pytest.mark.parametrize(("dtype", "cases"), [(torch.int32, INTEGER), (torch.uint8, INTEGER[::3])])
def test_integer_operations(dtype, cases):
    divisors = torch.tensor([3, -2, 1, 5, -7])
    compare(cases, {"i": torch.randint(-20, 20, (3, 5)).to(dtype), "j": divisors.to(dtype)})


@pytest.mark.parametrize(("dtype", "cases"), [(torch.float32, REDUCTIONS), (torch.bfloat16, REDUCTIONS[::4])])
def test_reductions(dtype, cases):
    compare(cases, {"x": torch.randn(3, 4, 5).to(dtype)})


@pytest.mark.parametrize(
    ("dtype", "cases"), [(torch.float32, LAYERS), (torch.float16, LAYERS[:2] + LAYERS[3:7])]
)
def test_layers(dtype, cases):
    shapes = {"x": (2, 4, 6, 8), "w": (5, 8), "c": (4, 4), "k": (4, 2, 3, 3)}
    arrays = {name: torch.randn(shape).to(dtype) for name, shape in shapes.items()}
    compare(cases, arrays, widens=dtype != torch.float32)


def test_views_joins_and_indexing():
    compare(SHAPES, {"x": torch.randn(3, 4, 5), "i": torch.tensor([[2, 0], [1, 2]])})


def test_every_operation_of_cpp_is_in_python_with_a_stub_and_a_case():
    root = Path(__file__).parents[2]
    header = (root / "include/wootz/ops.hpp").read_text()
    names = set(re.findall(r"WOOTZ_API \w+ (\w+)\(", header)) | {"arange", "full", "zeros"}
    stubs = (root / "python/wootz/_operations.pyi").read_text()
    cases = ELEMENTWISE + INTEGER + REDUCTIONS + LAYERS + SHAPES
    ours = " ".join(case if isinstance(case, str) else case[0] for case in cases)
    assert set(re.findall(r"def (\w+)", stubs)) == names
    assert names <= set(wz.__all__) & set(re.findall(r"\.(\w+)", ours))


# Slicing and updates, at random.


def random_key(rng, shape, with_arrays):
    def bound(size):
        return None if rng.random() < 0.5 else int(rng.integers(-size - 1, size + 2))

    def item(size):
        if with_arrays and rng.random() < 0.4:
            return rng.permutation(size)[:2] - size * rng.integers(2)
        if rng.random() < 0.25:
            return int(rng.integers(-size, size))
        return slice(bound(size), bound(size), int(rng.choice([1, 1, 2, 3, -1, -2])))

    key = [item(size) for size in shape]
    start, stop = sorted(rng.integers(len(shape) + 1, size=2))
    if rng.random() < 0.4:
        key[start:stop] = [...]
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


def test_random_slices_are_numpys_views():
    rng = np.random.default_rng(0)
    x = floats(5, 8, 6)[:, ::-2]
    keys = [random_key(rng, x.shape, with_arrays=False) for _ in range(500)]
    views = wz.jit(lambda x: [x[key] for key in keys])(x)
    for key, view in zip(keys, views, strict=True):
        np.testing.assert_array_equal(view, x[key], strict=True, err_msg=str(key))
        assert view.size == 0 or np.shares_memory(view, x)


@pytest.mark.parametrize("seed", range(3))
def test_random_updates_match_numpy(seed):
    rng = np.random.default_rng(seed)
    shape = (4, 3, 5)
    steps = []
    while len(steps) < 8:
        target, source = (random_key(rng, shape, with_arrays=True) for _ in range(2))
        probe = np.empty(shape)
        if probe[target].size > 1 and probe[source].shape == probe[target].shape[rng.integers(2) :]:
            steps.append((rng.integers(3), rng.integers(3, size=2), target, source))

    def program(x, alias):
        arrays, seen = [x, alias, x * 2], []
        for kind, (to, of), target, source in steps:
            seen.append(arrays[of][source] + 0)
            if kind == 0:
                arrays[to][target] = arrays[of][source] if isinstance(x, wz.Tensor) else seen[-1]
            elif kind == 1:
                arrays[to][target] += arrays[of][source]
            else:
                arrays[to][target] *= -3
        return [*seen, arrays[2]]

    ours = rng.integers(-9, 9, (5, 3, 5)).astype(np.float32)
    theirs = ours.copy()
    results = wz.jit(program)(ours[1:], ours[:4, ::-1])
    for result, expected in zip(results, program(theirs[1:], theirs[:4, ::-1]), strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)
    np.testing.assert_array_equal(ours, theirs)


# Arguments and results.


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


# Errors.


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
    with raises(f"test_jit.py:{function.__code__.co_firstlineno}: ", *words):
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


# Threads, packages, dumps and the cache.


def test_threads_have_their_own_traces():
    meeting = threading.Barrier(4)

    @wz.jit
    def f(x, scale):
        y = x * scale
        meeting.wait(60)  # All four are in the middle of a trace.
        return y + x

    def calls(scale):
        for size in [8, 100_000] * 10:
            x = np.full(size, scale, np.float32)
            assert (f(x, scale) == scale * scale + scale).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(calls, range(4)))


def test_other_threads_run_during_a_compile(tmp_path, monkeypatch):
    compiler = tmp_path / "c++"
    compiler.write_text(
        f"#!/bin/sh\ncd '{tmp_path}'; touch asked\n"
        "for i in $(seq 2000); do [ -e answered ] && echo heard && break; sleep 0.01; done; exit 1\n"
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("WOOTZ_CXX", str(compiler))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(wz.jit(lambda x: wz.mish(wz.cos(x))), floats(3))
        while not (tmp_path / "asked").exists() and not call.done():
            time.sleep(0.01)
        (tmp_path / "answered").touch()
        with raises("heard"):
            call.result()


def test_a_package_is_called_like_the_function(tmp_path):
    weight, total = floats(3), np.zeros(3, np.float32)

    class Model:
        @wz.jit
        def step(self, x, extras, scale=1.0, *, shift):
            nonlocal total
            total += x
            shift *= 2
            return {"y": Pair(x * weight * scale + shift, extras["a"][1] - total), "scale": scale}

    x, shift = floats(3), floats(3)
    start = shift.copy()
    Model().step.save(tmp_path / "step.wootz", x, {"a": [None, x]}, 3, shift=shift)
    assert not total.any() and (shift == start).all()

    loaded = wz.load(tmp_path / "step.wootz")
    first = loaded(x, {"a": [None, -x]}, 3, shift=shift)
    second = loaded(extras={"a": [None, -x]}, x=x, shift=shift)
    assert_close(first, {"y": Pair(x * weight * 3 + start * 2, -2 * x), "scale": 3})
    assert_close(second["y"].high, -3 * x)
    assert_close(shift, start * 4)
    with raises("scale was frozen as 3"):
        loaded(x, {"a": [None, x]}, 4, shift=shift)
    with raises("cannot record 'extras'", "object"):
        Model().step.save(tmp_path / "other.wootz", x, object(), shift=shift)
    assert [path.name for path in tmp_path.iterdir()] == ["step.wootz"]


def test_dumps_name_the_python_line(tmp_path):
    f = wz.jit(keep_intermediate=True, dump_dir=tmp_path)(gate.__wrapped__)
    assert f.dump_folder is None
    for _ in range(2):
        f(*[floats(256)] * 4)
    assert list(tmp_path.iterdir()) == [f.dump_folder]
    line = gate.__wrapped__.__code__.co_firstlineno + 3
    assert any(f"test_jit.py:{line}" in path.read_text() for path in f.dump_folder.rglob("*.wir"))
    with raises("sometimes"):
        wz.jit(keep_intermediate="sometimes")


def test_the_cache_explains_evicts_and_clears():
    cache, capacity = wz.trace_cache, wz.trace_cache.stats().capacity
    cache.clear()
    for size in (256, 48):
        gate(*[floats(size)] * 4)
    miss = cache.recent_misses()[-1]
    assert "test_jit.py" in miss.place and re.search("256.*48", miss.reason) and miss.compile_us > 0
    before = cache.stats()
    try:
        cache.set_capacity(1)
        assert (before.entries, cache.stats().entries, cache.stats().evictions) == (
            2,
            1,
            before.evictions + 1,
        )
    finally:
        cache.set_capacity(capacity)
    with raises("at least 1"):
        cache.set_capacity(0)


def test_python_bools_stay_bools():
    chosen = wz.where(np.array([True, False]), False, True)
    assert chosen.dtype == np.bool_
    assert chosen.tolist() == [False, True]
