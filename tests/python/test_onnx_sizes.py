"""Symbolic sizes in ONNX models: seeded cases against ONNX Runtime, and what shape chains leave behind."""

import itertools
import json
import re
import subprocess
from pathlib import Path
from random import Random

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Graph, check, compiled, imported, interpreted, random

import wootz

WOOTZ = Path(__file__).parents[2] / "build/bin/wootz"
INT32, INT64 = np.iinfo(np.int32), np.iinfo(np.int64)

# Kernels cost a thousand times what the interpreter does, so `make test` compiles only a few models.
RUNS = [
    *(pytest.param(interpreted, seed, 100, id=f"interpreted-{seed}") for seed in range(2)),
    pytest.param(compiled, 2, 6, id="compiled"),
    pytest.param(compiled, 3, 60, id="compiled-many", marks=pytest.mark.exhaustive),
]


def size_of(g, x, axis):
    return g.Gather(g.Shape(x), [axis])


def counting(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


@pytest.mark.parametrize(("run", "seed", "count"), RUNS)
def test_slice(run, seed, count):
    g, rng = Graph(), Random(seed)
    x, other, data = g.input("float32", ["n", 2, "m"]), g.input("float32", ["k"]), g.input("int64", [2])
    k = size_of(g, other, 0)

    def bound(extremes):
        small = [rng.randint(-6, 6)]
        return rng.choice([small, small, [rng.choice(extremes)], k, g.Sub(small, k), g.Gather(data, [0])])

    def sliced(x):
        step = rng.choice([[1], [1], [2], [3], [-1], [-2], g.Gather(data, [1])])
        extremes = [INT32.min, INT64.min, -INT64.max, INT32.max, INT64.max]
        # ONNX Runtime departs from the specification for the largest ends with a negative step.
        ends = extremes if isinstance(step, list) and step[0] > 0 else extremes[:3]
        return g.Slice(x, bound(extremes), bound(ends), [rng.choice([0, 1, -1])], step)

    model = g.model(*(sliced(sliced(x) if i % 3 == 0 else x) for i in range(count)))
    sizes = itertools.product([0, 1, 5], [2, 7], [0, 1, 4, 9])
    calls = [
        [counting(n, 2, m), counting(k), [rng.randint(-8, 8), rng.choice([-3, -1, 1, 2])]]
        for n, m, k in sizes
    ]
    check(model, *calls, run=run)


def test_slice_by_the_longest_steps():
    g, x = Graph(), counting(4, 3)
    name = g.input("float32", ["n", 3])
    forwards = g.Slice(name, [1], [INT64.max], [0], [INT64.max])
    backwards = g.Slice(name, [INT64.max], [INT64.min], [0], [INT64.min])
    np.testing.assert_array_equal(interpreted(g.model(forwards, backwards))([x]), [x[1:2], x[3:]])


@pytest.mark.parametrize(("run", "seed", "count"), RUNS)
def test_reshape(run, seed, count):
    g, rng = Graph(), Random(seed)
    x, data = g.input("float32", ["n", 6, "m"]), g.input("int64", [3])
    n, m = size_of(g, x, 0), size_of(g, x, 2)
    zero, minus_one, six = (g.Gather(data, [i]) for i in range(3))

    def reshaped():
        factors = rng.choice([[n, [6], m], [n, six, m], [n, [2], [3], m], [g.Mul(n, m), [3], [2]]])
        shape = rng.sample(factors, len(factors))
        if shape[0] == n and rng.random() < 0.7:
            shape[0] = rng.choice([[0], zero])
        if rng.random() < 0.7:
            shape[rng.randrange(len(shape))] = rng.choice([[-1], minus_one])
        return g.Reshape(x, g.Concat(*shape, axis=0))

    model = g.model(*(reshaped() for _ in range(count)))
    check(model, *([counting(n, 6, m), [0, -1, 6]] for n, m in [(1, 1), (2, 5), (4, 1)]), run=run)


def test_a_size_of_zero_in_reshape_still_copies():
    g = Graph()
    x, other = g.input("float32", ["n", 4]), g.input("float32", ["k"])
    model = g.model(g.Reshape(x, g.Concat(g.Shape(other), [-1], axis=0)))
    check(model, [counting(3, 4), counting(6)], [counting(3, 4), counting(0)])


@pytest.mark.parametrize(("run", "seed", "count"), RUNS)
def test_pad(run, seed, count):
    g, rng = Graph(), Random(seed)
    x, data = g.input("float32", ["n", "m"]), g.input("int64", [1])
    to_multiple = g.Mod(g.Neg(size_of(g, x, 1)), [3])

    def padded():
        pads = [
            rng.choice([[0], [1], [2], [-1], data, to_multiple, g.Sub(to_multiple, [1])]) for _ in range(4)
        ]
        mode = rng.choice(["constant", "reflect", "edge", "wrap"])
        return g.Pad(x, g.Concat(*pads, axis=0), rng.choice([None, -2.0]), mode=mode)

    model = g.model(*(padded() for _ in range(count)))
    check(model, *([counting(5, m), [amount]] for m in (5, 6, 7) for amount in (-1, 0, 2)), run=run)


@pytest.mark.parametrize(("run", "seed", "count"), RUNS)
def test_sizes_that_are_one_at_run_time_broadcast(run, seed, count):
    g, rng = Graph(), Random(seed)
    shapes = [["a", "b"], ["c", "d"], ["d"], ["e", 1], [1, "b"]]
    inputs = [g.input("float32", shape) for shape in shapes]

    def combined(depth):
        if depth == 0:
            return rng.choice(inputs)
        x, y = combined(depth - 1), combined(rng.randrange(depth))
        match rng.randrange(4):
            case 0:
                return g.Sub(x, y)
            case 1:
                return g.Where(g.Less(x, y), x, rng.choice(inputs))
            case 2:
                return g.Expand(x, g.Shape(y))
        return g.Squeeze(g.MatMul(g.Unsqueeze(x, [-1, -2]), g.Unsqueeze(y, [-1, -2])), [-1, -2])

    def call(rows, columns):
        sizes = {name: rng.choice([1, rows if name in "ace" else columns]) for name in "abcde"}
        return [random(*(sizes.get(size, size) for size in shape), seed=i) for i, shape in enumerate(shapes)]

    model = g.model(*(g.Identity(combined(2)) for _ in range(count)))
    assert imported(model) is not None
    check(model, *(call(*sizes) for sizes in [(3, 19), (2, 2), (0, 3), (4, 0)] * 4), run=run)


def test_the_last_row_of_a_strided_slice_broadcasts():
    g = Graph()
    rows = g.Slice(g.input("float32", ["n", 3]), [0], [INT64.max], [0], [2])
    model = g.model(g.Div(rows, g.Slice(rows, [-1], [INT64.max], [0])))
    check(model, *([random(n, 3)] for n in (0, 1, 2, 9)), run=interpreted)


def test_sizes_that_do_not_broadcast_are_an_error():
    g = Graph()
    run = interpreted(g.model(g.Add(g.input("float32", ["a"]), g.input("float32", ["b"]))))
    with pytest.raises(wootz.Error, match="is 1 or"):
        run([random(2), random(3)])


@pytest.mark.parametrize(("run", "seed", "count"), RUNS)
def test_arithmetic_on_sizes_rounds_as_the_tensors_would(run, seed, count):
    g, rng = Graph(), Random(seed)
    x = g.input("float32", ["n", "m"])
    sizes = [size_of(g, x, 0), size_of(g, x, 1)]

    def integer(depth):
        if depth == 0:
            return rng.choice([*sizes, [rng.randint(-9, 9)]])
        a, b = integer(depth - 1), integer(rng.randrange(depth))
        match rng.randrange(5):
            case 0:
                return g.node(rng.choice(["Add", "Sub", "Mul", "Min", "Max"]), a, b)
            case 1:
                return g.node(rng.choice(["Div", "Mod"]), a, rng.choice([[2], [7], [-3], sizes[1]]))
            case 2:
                return g.Where(g.node(rng.choice(["Less", "Equal"]), a, b), g.Abs(a), b)
        real = g.Cast(a, to=TensorProto.FLOAT)
        for _ in range(rng.randint(1, 2)):
            number = rng.choice([[2.0], [3.0], [0.7], [1.5], [-0.25], g.Cast(sizes[1], to=TensorProto.FLOAT)])
            real = g.node(rng.choice(["Add", "Mul", "Div"]), real, number)
        return g.Cast(g.node(rng.choice(["Floor", "Ceil", "Round", "Identity"]), real), to=TensorProto.INT64)

    def used(number):
        return g.Concat(number, g.Shape(g.Range(0, g.Squeeze(g.Min(number, [99]), [0]), 2)), axis=0)

    model = g.model(*(used(integer(3)) for _ in range(count)))
    check(model, *([random(n, m)] for n in (0, 1, 10, 49) for m in (1, 3, 30)), run=run)


def test_the_shape_chains_of_exporters_leave_no_work(tmp_path):
    g = Graph(opset=17)
    x = g.input("float32", ["batch", "length", 8])
    batch, length = (g.Gather(g.Shape(x), axis) for axis in (0, 1))

    def shape(*sizes):
        return g.Concat(*(g.Unsqueeze(size, [0]) for size in sizes), axis=0)

    half = g.Cast(g.Floor(g.Div(g.Cast(g.Mul(length, 2), to=TensorProto.FLOAT), 2.0)), to=TensorProto.INT64)
    wanted = shape(batch, -1, 8)
    wanted = g.Where(g.Equal(wanted, -1), 1, wanted)
    positions = g.Expand(g.Slice(random(1, 512, 8), [0], shape(length), [1]), wanted)
    heads = g.Reshape(g.Add(x, positions), shape(batch, half, -1, 4))
    model = g.model(g.Reshape(g.Relu(heads), shape(g.ReduceProd(shape(batch, length), keepdims=0), -1)))
    check(model, [random(2, 5, 8)], [random(1, 1, 8)], run=interpreted)
    assert "float32[batch*length, 8]" in str(imported(model))
    assert "measure" not in str(imported(model))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    command = [WOOTZ, "inspect", tmp_path / "model.onnx", "--json"]
    assert json.loads(subprocess.check_output(command))["entries"][0]["steps"] == 1


def test_slices_of_one_length_have_one_formula():
    g = Graph()
    x = g.input("float32", ["n"])
    model = g.model(
        g.Sub(g.Slice(x, [1], [INT64.max]), g.Slice(x, [0], [-1])),
        g.Sub(g.Slice(x, [0], [INT32.max]), g.Slice(x, [-1], [-INT64.max], [0], [-1])),
        g.Sub(g.Pad(g.Slice(x, [0], g.Shape(x)), [0, 0]), g.Cast(g.Range(0, g.Size(x), 1), to=1)),
    )
    assert not re.search("guard|measure", str(imported(model)))


def test_what_the_operators_need_of_a_size_narrows_its_range():
    g = Graph()
    x = g.input("float32", [1, 1, "n"])
    strided = g.Conv(x, random(1, 1, 7), strides=[4])
    length = g.Add(g.Div(g.Sub(size_of(g, x, 2), [7]), [4]), [1])
    model = g.model(g.Add(g.Reshape(strided, length), g.Slice(random(100), [0], length)))
    assert "symbol n in [7, 406]" in str(imported(model))
    assert not re.search(r"guard|min\(|max\(", str(imported(model)))
    check(model, [random(1, 1, 7)], [random(1, 1, 406)], run=interpreted)


def test_a_size_that_depends_on_data_is_measured_once():
    g = Graph()
    count = g.ReduceSum(g.input("int64", [3]))
    model = g.model(g.Add(g.ConstantOfShape(count), g.Reshape(g.Expand(1.0, count), count)))
    check(model, [[1, 2, 3]], run=interpreted)
    assert str(imported(model)).count("= measure") == 1


def test_sizes_that_are_measured_with_a_sign_can_be_multiplied():
    g = Graph()
    padded = g.Pad(g.input("float32", [2, 3]), g.input("int64", [4]))
    check(g.model(g.Reshape(padded, [-1])), [counting(2, 3), [1, -1, 2, 3]])


def test_a_formula_that_doubles_at_each_node_does_not_take_forever():
    g = Graph()
    x = g.input("float32", ["n"])
    number = g.Shape(x)
    for _ in range(100):
        number = g.Add(g.Div(number, [2]), g.Mod(number, [7]))
    check(g.model(g.ConstantOfShape(number)), [random(1000)], run=interpreted)
    for _ in range(100):
        x = g.Concat(g.Slice(x, [2], [9]), g.Slice(x, [0], [INT64.max], [0], [3]), axis=0)
    check(g.model(x), [random(1000)], run=interpreted)


def test_a_number_keeps_its_value_after_a_slice_has_measured_it():
    g = Graph()
    end = g.input("int64", [1])
    piece = g.Slice(g.input("float32", ["n"]), [0], end)
    model = g.model(piece, g.Sub(end, [1]), g.Equal(end, [INT64.max]), g.Identity(end))
    check(model, *([[end], random(3)] for end in (INT64.max, 2, -1, -INT64.max)), run=interpreted)


@pytest.mark.parametrize("size", ["n", 5])
def test_a_slice_that_the_data_cuts_to_one_broadcasts(size):
    g = Graph()
    x = g.input("float32", [size])
    model = g.model(g.Add(g.Slice(x, [0], g.input("int64", [1])), x))
    check(model, *([random(5), [end]] for end in (1, -4, 5, INT64.max)), run=interpreted)


def test_sizes_that_divide_by_a_dimension_broadcast():
    g = Graph()
    x = g.input("float32", ["n"])
    rest, quotient = (g.ConstantOfShape(divide([6], g.Shape(x))) for divide in (g.Mod, g.Div))
    check(g.model(g.Add(rest, g.input("float32", ["m"]))), [random(5), random(3)], run=interpreted)
    g.nodes.pop()
    check(g.model(g.Add(quotient, g.Pad(x, [0, 1]))), [random(2), random(3)], run=interpreted)


def test_sizes_choose_between_a_size_and_the_largest_integer():
    g = Graph()
    size = g.Shape(g.input("float32", ["n"]))
    check(g.model(g.Where(g.Less(size, [3]), [INT64.max], size)), [random(2)], [random(5)], run=interpreted)


def test_the_common_size_of_many_dimensions_stays_short():
    g = Graph()
    model = g.model(g.Sum(*(g.input("float32", [None]) for _ in range(30))))
    result = next(line for line in reversed(str(imported(model)).splitlines()) if " = add" in line)
    assert len(set(re.findall(r"size\w*", result))) == 8
    check(model, [random(3 if i % 3 == 1 else 1, seed=i) for i in range(30)], run=interpreted)


@pytest.mark.parametrize("name", ["?", "-1", "None"])
def test_placeholders_for_unknown_dimensions_are_unrelated(name):
    g = Graph()
    check(g.model(g.Transpose(g.input("float32", [name, name]))), [random(2, 3)], run=interpreted)


def test_the_defaults_of_quantised_weights_do_not_count_as_work_on_constants():
    g = Graph()
    axis = g.Cast(g.ReduceMin(g.ConstantOfShape([2**24]), keepdims=0), to=TensorProto.INT64)  # Uses it up.
    x = g.CumSum(g.input("float32", [1, 4096]), axis)
    codes, scales = np.zeros((1024, 256, 8), "uint8"), np.ones((1024, 256), "float32")
    product = g.MatMulNBits(x, codes, scales, K=4096, N=1024, block_size=16, domain="com.microsoft")
    assert "float32[1, 1024]" in str(imported(g.model(product)))
