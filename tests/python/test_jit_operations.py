"""wootz.jit's operations against PyTorch and NumPy. Many share a trace, to keep compiles few."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from jitted import floats
from torch.testing import assert_close

import wootz as wz
from python import generate_operations


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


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
ELEMENTARY = [
    *(f"m.{name}(x)" for name in ["atan", "sinh", "cosh", "asinh", "exp2", "erfc"]),
    *(f"m.{name}(p)" for name in ["log2", "log10", "lgamma"]),
    *(f"m.{name}(p / 5)" for name in ["tan", "asin", "acos", "atanh", "erfinv"]),
    *["m.acosh(p + 1)", "m.atan2(x, y)", "m.hypot(x, y)"],
    ("m.log_add_exp(x, y)", "m.logaddexp(x, y)"),
    ("m.atan2(-2, x)", "m.atan2(m.full_like(x, -2), x)"),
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
    ("m.log_sum_exp(x * 100, (0, -1), keepdims=True)", "m.logsumexp(x * 100, (0, -1), keepdim=True)"),
    "m.count_nonzero(m.relu(x), 1)",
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
    ("m.max_pool2d(x[0, 0], 3, 2, 1)", "F.max_pool2d(x[0], 3, 2, 1)[0]"),
    "m.pixel_shuffle(x, 2)",
    ("m.attention(x, -x, x * x, causal=True)", "sdpa(x, -x, x * x, is_causal=True)"),
    (
        "m.attention(x, x[:, :2], x[:, 2:], scale=0.2)",
        "sdpa(x, x[:, :2], x[:, 2:], scale=0.2, enable_gqa=True)",
    ),
    ("m.attention(x, x, x, w[0, :6] > 0)", "sdpa(x, x, x, w[:1, :6] > 0)"),
    ("m.attention(x, x, x, mask=x[0, 0, :, :6])", "sdpa(x, x, x, x[0, 0, :, :6])"),
]
ROI_ALIGN = [
    (f"m.roi_align(x, boxes, {options})", f"vision.roi_align(x, boxes, {options})")
    for options in ["2", "(3, 2), spatial_scale=0.5, sampling_ratio=2, aligned=True"]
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
    names = {"torch": torch, "F": F, "vision": torchvision.ops}
    names |= {"sdpa": F.scaled_dot_product_attention, "updated": updated}
    results = wz.jit(lambda **given: [eval(ours, {"m": wz, **names, **given}) for ours, _ in pairs])(**arrays)
    wide = {name: array.float() if widens else array for name, array in arrays.items()}
    for (ours, theirs), result in zip(pairs, results, strict=True):
        expected = eval(theirs, {"m": torch, **names, **wide})
        expected = expected.to(arrays["x"].dtype) if widens else expected
        assert_close(result, expected, msg=lambda text, ours=ours: f"{ours}: {text}", **tolerances)


@pytest.mark.parametrize(
    ("dtype", "cases"),
    [
        (torch.float32, ELEMENTWISE + ELEMENTARY),
        (torch.float16, ELEMENTWISE[::5] + ELEMENTARY[::4]),
        (torch.bfloat16, ELEMENTWISE[2::5]),
    ],
)
def test_elementwise_operations(dtype, cases):
    arrays = {"x": torch.randn(3, 19) * 3, "y": torch.randn(19), "p": torch.rand(3, 19) * 4 + 0.1}
    compare(cases, {name: array.to(dtype) for name, array in arrays.items()})


@pytest.mark.parametrize(("dtype", "cases"), [(torch.int32, INTEGER), (torch.uint8, INTEGER[::3])])
def test_integer_operations(dtype, cases):
    divisors = torch.tensor([3, -2, 1, 5, -7])
    compare(cases, {"i": torch.randint(-20, 20, (3, 5)).to(dtype), "j": divisors.to(dtype)})


def test_numbers_wrap_where_the_result_does():
    arrays = {dtype: torch.tensor([0, 1, 100, 127]).to(getattr(torch, dtype)) for dtype in ["int8", "uint8"]}
    forms = ["{} + 300", "2**40 + 300 - {}", "{} * -300", "{} & ~1", "{} | 300", "-129 ^ {}"]
    compare([form.format(name) for form in forms for name in arrays], arrays)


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


def test_roi_align_as_the_boxes_change():
    x = torch.randn(2, 3, 9, 11)
    # The first three share their code, but need different numbers of samples. The last is symbolic.
    for count, largest in [(4, 3), (4, 14), (4, 6), (2, 9), (5, 9)]:
        corners = torch.rand(count, 2) * 8 - 1
        images = torch.randint(2, (count, 1))
        boxes = torch.cat([images, corners, corners + torch.rand(count, 2) * largest], 1)
        compare(ROI_ALIGN, {"x": x, "boxes": boxes})


def test_views_joins_and_indexing():
    compare(SHAPES, {"x": torch.randn(3, 4, 5), "i": torch.tensor([[2, 0], [1, 2]])})


def test_every_operation_of_cpp_is_exported_and_has_a_case():
    header = generate_operations.HEADER.read_text()
    names = set(re.findall(r"WOOTZ_API \w+ (\w+)\(", header)) | {"arange", "full", "zeros"}
    cases = ELEMENTWISE + ELEMENTARY + INTEGER + REDUCTIONS + LAYERS + ROI_ALIGN + SHAPES
    ours = " ".join(case if isinstance(case, str) else case[0] for case in cases)
    assert names <= set(wz.__all__) & set(re.findall(r"\.(\w+)", ours))
    assert all(callable(getattr(wz, name)) for name in names)


def test_the_stubs_are_up_to_date():
    generated = generate_operations.read_operations(generate_operations.HEADER.read_text())
    assert generate_operations.STUBS.read_text() == generate_operations.stubs(generated), "run `make format`"


def test_python_bools_stay_bools():
    chosen = wz.where(np.array([True, False]), False, True)
    assert chosen.dtype == np.bool_
    assert chosen.tolist() == [False, True]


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
