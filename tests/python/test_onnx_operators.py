"""ONNX's operators on shapes, elements, indices and matrices, where engines have gone wrong."""

import numpy as np
import onnx
import pytest
from exhaustive import sampled
from onnx_models import Graph, check, compiled, interpreted, random, reference_evaluator

import wootz

INT64 = np.iinfo(np.int64)
both_ways = pytest.mark.parametrize("run", sampled([interpreted, compiled], quick=[interpreted]))


def assert_outputs(outputs, *expected):
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, np.asarray(wanted, actual.dtype), strict=True)


@pytest.mark.parametrize("source", ["constants", "inputs"])
def test_known_traps(source):
    """With constants the importer folds each, and with inputs the call works it out."""
    g, feed = Graph(opset=18), []

    def given(value, dtype="int64"):
        if source == "constants":
            return g.constant(np.asarray(value, dtype))
        feed.append(np.asarray(value, dtype))
        return g.input(dtype, np.shape(value))

    square, five = given([[1, -2], [3, 4]], "float32"), given([10, 20, 30, 40, 50])
    cases = {
        g.Reshape(given(np.ones((3, 2, 2))), given([0, -1])): np.ones((3, 4)),
        g.Reshape(given(np.ones((4, 0))), given([0, 5]), allowzero=1): np.ones((0, 5)),
        g.ReduceSum(square): [[6]],
        g.ReduceSum(square, noop_with_empty_axes=1): [[1, -2], [3, 4]],
        g.ReduceSumSquare(square, noop_with_empty_axes=1): [[1, 4], [9, 16]],
        g.Slice(five, given([4]), given([1]), [0], given([-2])): [50, 30],
        g.Slice(five, given([-1]), given([INT64.min]), [0], given([-1])): [50, 40, 30, 20, 10],
        g.Slice(five, given([1]), given([3]), [0], given([-1])): [],
        g.Gather(five, given([-1, 0, -5])): [50, 10, 10],
        g.GatherElements(five, given([-2])): [40],
        g.GatherND(five, given([[-3]])): [30],
        g.ScatterElements(five, given([-1]), [7]): [10, 20, 30, 40, 7],
        g.ScatterND(five, given([[-5]]), [7]): [7, 20, 30, 40, 50],
        g.Div(given([-9, 9]), given([4, -4])): [-2, -2],
        g.Mod(given([-9, 9]), given([4, -4])): [3, -3],
        g.Mod(given([-9, 9]), given([4, -4]), fmod=1): [-1, 1],
        g.Round(given([0.5, 1.5, -2.5], "float32")): [0, 2, -2],
        g.Cast(given([-1.9, 1.9], "float32"), to=7): [-1, 1],
        g.Sign(given([np.nan, -3], "float32")): [np.nan, -1],
        g.Pow(given([3, -1]), given([39, 2**40 + 1])): [3**39, -1],
        g.Pow(given([-1], "float32"), given([2**24 + 1])): [-1],
        g.ReduceMax(given(np.ones((1, 0)), "float32"), [1]): [[-np.inf]],
        g.ArgMax(given([3, 8, 8, 1]), select_last_index=1): [2],
    }
    assert_outputs(compiled(g.model(*cases))(feed), *cases.values())


@pytest.mark.parametrize(("opset", "share"), [(11, 0.25), (13, 0.5)])
def test_softmax_means_what_its_opset_says(opset, share):
    g = Graph(opset)
    model = g.model(g.Softmax(g.input("float32", [1, 2, 2])))
    assert_outputs(interpreted(model)([np.zeros((1, 2, 2), "float32")]), np.full((1, 2, 2), share))


@both_ways
def test_attributes_of_old_opsets(run):
    g = Graph(opset=9)
    x = g.input("float32", ["n", 1, 6])
    model = g.model(
        g.Slice(x, starts=[1, -4], ends=[INT64.max, -1], axes=[0, 2]),
        g.Pad(x, pads=[1, 0, -1, 0, 0, 2], value=2.5),
        g.Clip(x, min=-0.5),
        g.Unsqueeze(g.Squeeze(x, axes=[1]), axes=[3, 0]),
        g.ReduceL2(x, axes=[2, 0], keepdims=0),
        g.LogSoftmax(x, axis=0),
        g.Hardmax(x, axis=0),
        *g.Split(x, split=[2, 4], axis=2, outputs=2),
        *g.TopK(x, k=2, outputs=2),
    )
    check(model, [random(3, 1, 6)], [random(1, 1, 6)], run=run)


@pytest.mark.parametrize("opset", [11, 13])
def test_squeeze_with_an_empty_list_drops_every_axis_of_1(opset):
    g = Graph(opset)
    y = g.Squeeze(g.input("float32", [1, 4, 1]), *[np.zeros(0, "int64")] * (opset == 13))
    if opset == 11:
        g.nodes[0].attribute.append(onnx.AttributeProto(name="axes", type=onnx.AttributeProto.INTS))
    check(g.model(y), [random(1, 4, 1)], run=interpreted)


def test_products_of_codes_broadcast_a_batch_that_is_1_in_a_call():
    g = Graph(opset=13)
    a, b = g.input("uint8", ["m", 3, 4]), g.input("uint8", ["n", 4, 2])
    zero = np.uint8(7)
    model = g.model(
        g.MatMulInteger(a, b, zero, zero),
        g.QLinearMatMul(a, 0.013, zero, b, 0.021, zero, 0.37, zero),
        g.MatMulIntegerToFloat(a, b, 0.5, 0.25, domain="com.microsoft"),
    )
    codes = np.random.default_rng(0).integers(0, 256, (2, 4, 4), "uint8")
    left, right = codes[:, :3].copy(), codes[..., :2].copy()
    check(model, [left[:1], right], [left, right[:1]], [left, right], run=interpreted)


@both_ways
def test_rarer_operators_take_any_size(run):
    g = Graph(opset=24)
    x = g.input("float32", ["n", "n"])
    whole = g.Cast(x, to=7)
    model = g.model(
        g.Det(x),
        g.Trilu(g.EyeLike(x, k=-1), -1),
        g.CumSum(x, -1, exclusive=1, reverse=1),
        g.CenterCropPad(x, [2, 5]),
        g.Compress(x, g.Greater(g.Gather(x, 0), 0.0), axis=1),
        g.NonZero(whole),
        g.OneHot(whole, g.Size(x), [2.0, 5.0], axis=1),
        g.Einsum(x, x, equation="ii,...j->j..."),
        g.Pad(x, [0, 1, 0, 2], g.ReduceMax(x, keepdims=0)),
        *g.Unique(whole, sorted=0, outputs=4),
    )
    check(model, *([random(n, n) * 2] for n in (1, 3, 6)), run=run)


def test_wrapping_goes_round_as_often_as_it_takes():
    g, x = Graph(), random(2, 3)
    model = g.model(g.Pad(g.input("float32", [2, 3]), [5, 1, 0, 8], mode="wrap"))
    assert_outputs(interpreted(model)([x]), np.pad(x, [(5, 0), (1, 8)], "wrap"))


@both_ways
def test_grouped_matmul_with_an_unused_group_and_no_rows(run):
    g = Graph(opset=29)
    x, chosen = g.input("float32", ["m", 4]), g.input("int64", ["m", 2])
    model = g.model(g.GroupedMatMul(x, random(3, 5, 4), chosen, random(3, 5), transB=1))
    calls = [random(3, 4), [[2, 0], [0, 0], [2, 2]]], [random(0, 4), np.zeros((0, 2), "int64")]
    check(model, *calls, run=run, reference=reference_evaluator)


def test_an_index_out_of_range_is_an_error():
    g = Graph()
    run = interpreted(g.model(g.Gather(g.input("float32", ["n"]), g.input("int64", []))))
    for index in (3, -4):
        with pytest.raises(wootz.Error, match="Gather"):
            run([random(3), index])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g, x: g.Reshape(x, [-1, -1]), "-1 more than once"),
        (lambda g, x: g.Reshape(x, [4, -1]), "element counts"),
        (lambda g, x: g.Reshape(x, [-2, -3]), "the size of an axis"),
        (lambda g, x: g.Slice(x, [0], [1], [0], [0]), "a step that is not 0"),
        (lambda g, x: g.Slice(x, [0, 0], [1]), "differ in length"),
        (lambda g, x: g.Split(x, [1, 1], axis=1, outputs=2)[0], "the sum of the parts"),
        (lambda g, x: g.Pad(x, [1, 1]), "2 pads for 2 axes"),
        (lambda g, x: g.Pad(x, [0, 0, 0, 0], mode="mirror"), "mode='mirror'"),
        (lambda g, x: g.Squeeze(x, [0]), "a squeezed axis"),
        (lambda g, x: g.Transpose(x, perm=[0, 0]), "twice"),
        (lambda g, x: g.Add(x, [1]), "one type"),
        (lambda g, x: g.Add(x, [1.0, 2.0]), "do not broadcast"),
        (lambda g, x: g.Gather(x, 2), "can never hold"),
        (lambda g, x: g.GatherND(x, [[0, 0, 0]]), "3 entries, for 2 axes"),
        (lambda g, x: g.Einsum(x, equation="i9->i"), "where a letter must be"),
        (lambda g, x: g.Range(0, 5, 0), "a step that is not 0"),
        (lambda g, x: g.DepthToSpace(g.Reshape(x, [1, 6, 1, 1]), blocksize=0), "positive"),
        (lambda g, x: g.ReduceSum(x, g.Expand([0], [2**30])), "too large"),
        (lambda g, x: g.Relu(x, leak=1), "attribute leak"),
    ],
)
def test_a_wrong_node_is_refused(build, reason):
    g = Graph()
    model = g.model(build(g, g.input("float32", [2, 3])))
    with pytest.raises(wootz.Error, match=reason):
        interpreted(model)
