"""Quantised ONNX files mean what the specification says, and end in the narrow kernels."""

import itertools
import re

import gguf
import huggingface_hub
import ml_dtypes
import numpy as np
import onnx
import pytest
import tokenizers
import torch
from downloads import skip_if_asked
from exhaustive import sampled
from onnx import TensorProto, helper
from onnx_cases import Case, Compiled, in_runtime
from onnx_models import onnx_runtime
from onnxruntime import quantization

import wootz
from bench.onnx.speech import KOKORO, kokoro_inputs
from bench.onnx.speech import SENTENCES as PHONEMES

MS = {"domain": "com.microsoft"}
f32, u8, i8 = np.float32, np.uint8, np.int8


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(rng, *shape):
    return rng.standard_normal(shape, dtype=f32)


def codes(rng, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def scales(rng, *shape):
    return rng.uniform(0.005, 0.02, shape).astype(f32)


def error(got, expected):
    expected = np.asarray(expected, np.float64)
    assert got.shape == expected.shape
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def assert_equal(graph, got, expected):
    for name, ours, theirs in zip(graph.outputs, got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=name, strict=True)


def assert_near(graph, got, expected, tolerance=1e-5):
    """Another order of summation may move a few results to the next code."""
    for name, ours, theirs in zip(graph.outputs, got, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        if ours.dtype in (u8, i8):
            distance = np.abs(ours.astype(int) - theirs)
            assert distance.max() <= 1 and distance.mean() < 0.01 and len(np.unique(theirs)) > 2, name
        else:
            assert error(ours, theirs) <= tolerance, name


def test_mistakes_that_other_engines_have_made(tmp_path):
    g = Case()
    g.output(g.QuantizeLinear(g.given(f32([1, 3, 5, -1, -3, 600, -600])), f32(2), i8(3)))

    pixels, ones = g.given(u8([[[101, 102, 103]]])), np.ones((1, 1, 3), i8)
    image, kernel = g.DequantizeLinear(pixels, f32(1), u8(100)), g.DequantizeLinear(ones, f32(1))
    g.output(g.Conv(image, kernel, pads=[1, 1]))
    g.output(g.ConvInteger(pixels, ones, g.given(u8(100)), pads=[1, 1]))
    g.output(g.QLinearConv(pixels, f32(1), u8(100), ones, f32(1), i8(0), f32(1), u8(0), pads=[1, 1]))

    row = g.given(i8([[1, 2, 3, 4, 5]]))
    g.output(g.DequantizeLinear(row, f32([[1, 10, 100]]), axis=1, block_size=2))
    g.output(g.DequantizeLinear(g.given(np.ones((2, 2), i8)), f32([2, 5]), axis=-1))
    g.output(g.MatMulInteger(g.given(u8([[250, 250]])), i8([[120, -120], [120, -120]])))
    expected = [
        i8([3, 5, 5, 3, 1, 127, -128]),
        *(dtype([[[3, 6, 5]]]) for dtype in (f32, np.int32, u8)),
        f32([[1, 2, 30, 40, 500]]),
        f32([[2, 5], [2, 5]]),
        np.int32([[60000, -60000]]),
    ]
    assert_equal(g, Compiled(g.save(tmp_path), tmp_path)(g.feed), expected)


INTEGERS = ["uint8", "int8", "int4", "uint4", "int2", "uint2", "int16", "uint16"]
FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
    "float6_e2m3fn",
    "float6_e3m2fn",
]


@pytest.mark.parametrize("kind", sampled(INTEGERS, ["int4"]))
def test_quantising_is_exact_for_a_tensor_an_axis_and_blocks(kind, rng, tmp_path):
    dtype = np.dtype(kind)
    g = Case(25)
    x = g.given(np.round(normal(rng, 3, 10, 4) * 16) / 4, ["batch", 10, 4])  # With many ties.
    fixed = g.given(normal(rng, 7, 3) * 9)
    for source, shape, attributes in [
        (x, (), {}),
        (x, (10,), {"axis": -2}),
        (fixed, (3, 3), {"axis": 0, "block_size": 3}),
    ]:
        scale, zero = rng.choice(f32([0.5, 0.3, 2]), shape), codes(rng, dtype, *shape)
        quantized = g.QuantizeLinear(source, scale, zero, **attributes)
        g.output(g.DequantizeLinear(quantized, scale, zero, **attributes))
    g.output(*g.DynamicQuantizeLinear(x, outputs=3))
    model = Compiled(g.save(tmp_path), tmp_path)
    given = g.feed[x]
    for values in (given, np.abs(given[:1]), -np.abs(given), given * 0):
        inputs = g.feed | {x: values}
        assert_equal(g, model(inputs), g.by_reference(inputs))


@pytest.mark.parametrize(
    "kinds",
    sampled(
        ["float8_e4m3fn float8_e5m2 int4", " ".join(FLOATS + INTEGERS[2:] + ["uint32"])],
        ["float8_e4m3fn float8_e5m2 int4"],
    ),
)
def test_types_without_a_dtype_are_read_and_cast_exactly(kinds, rng, tmp_path):
    g = Case(28)
    every_half = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    reals = g.given(
        np.concatenate([every_half[~np.isnan(every_half)].astype(f32), normal(rng, 999), f32([3e38])])
    )
    integers = g.given(rng.integers(-(1 << 33), 1 << 33, 99))
    for kind in kinds.split():
        dtype = np.dtype(kind)
        to, is_float = helper.np_dtype_to_tensor_dtype(dtype), kind in FLOATS
        bits = (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(dtype).bits
        stored = np.arange(1 << bits, dtype=u8).view(dtype) if bits <= 8 else codes(rng, dtype, 300)
        results = [stored[1:], g.Cast(reals if is_float else integers, to=to)]
        if kind.startswith("float8"):
            results.append(g.Cast(reals, to=to, saturate=0))
        g.output(*(g.Cast(result, to=TensorProto.DOUBLE) for result in results))
    got, expected = Compiled(g.save(tmp_path), tmp_path)(g.feed), g.by_reference()
    assert_equal(g, got, expected)
    assert_equal(g, [np.signbit(x) & (x == 0) for x in got], [np.signbit(x) & (x == 0) for x in expected])


@pytest.mark.exhaustive
def test_exponents_and_packed_words(rng, tmp_path):
    g = Case(29)
    x = g.given(np.exp(normal(rng, 200) * 9))
    for mode in ("up", "down", "nearest"):
        g.output(g.Cast(g.Cast(x, to=TensorProto.FLOAT8E8M0, round_mode=mode), to=TensorProto.FLOAT))
    for radix, packing in [
        (8, {"bits": 3}),
        (3, {"radix": 3, "group_size": 5}),
        (251, {"radix": 251, "group_size": 7}),
    ]:
        digits = g.given(rng.integers(0, radix, (11, 2), u8))
        for word in (TensorProto.UINT8, TensorProto.UINT32):
            words = g.Pack(digits, axis=0, output_type=word, **packing)
            g.output(g.Cast(words, to=TensorProto.INT64), g.Unpack(words, np.int64(11), axis=0, **packing))
    assert_equal(g, Compiled(g.save(tmp_path), tmp_path)(g.feed), g.by_reference())


def exact_convolution(x, w, x_zero, w_zero, pads, group=1, strides=1, dilations=1):
    """In float64, which holds these sums."""
    axes = w.ndim - 2
    x = np.pad(x.astype(float) - x_zero, [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)])
    w = w.astype(float) - np.reshape(w_zero, (-1, 1) + (1,) * axes)
    convolve = torch.conv1d if axes == 1 else torch.conv2d
    return convolve(torch.tensor(x), torch.tensor(w), None, strides, 0, dilations, group).numpy()


@pytest.mark.parametrize("seed", sampled(range(12), [0]))
def test_integer_products_take_any_zero_points(seed, tmp_path):
    rng = np.random.default_rng(seed)
    g, expected = Case(), []

    def operands(x_shape, w_shape, outputs):
        left, right = rng.choice([u8, i8], 2)
        w_zero = codes(rng, right, *rng.choice(np.array([(), (outputs,)], object)))
        return codes(rng, left, *x_shape), codes(rng, right, *w_shape), codes(rng, left), w_zero

    def given(zero_point):
        return g.given(zero_point) if seed % 3 < 2 else zero_point

    depth, outputs = rng.integers(17, 250), rng.integers(2, 80)
    x, w, x_zero, w_zero = operands((2, 7, depth), (depth, outputs), outputs)
    g.output(g.MatMulInteger(g.given(x, ["batch", "rows", int(depth)]), w, given(x_zero), w_zero))
    expected.append((x.astype(int) - x_zero) @ (w.astype(int) - w_zero))

    for groups, channels, filters in [(1, 7, 20), (2, 5, 9), (12, 1, 1)]:
        axes = rng.integers(1, 3)
        before = rng.integers(0, 3, axes).tolist()
        after = before if rng.random() < 0.6 else rng.integers(0, 3, axes).tolist()
        attributes = {"group": groups, "pads": before + after}
        attributes |= {name: rng.integers(1, 3, axes).tolist() for name in ("strides", "dilations")}
        shapes = (2, groups * channels, 9, 8)[: 2 + axes], (groups * filters, channels, 3, 2)[: 2 + axes]
        x, w, x_zero, w_zero = operands(*shapes, groups * filters)
        g.output(g.ConvInteger(g.given(x), w, given(x_zero), w_zero, **attributes))
        expected.append(exact_convolution(x, w, x_zero, w_zero, **attributes))

    model = Compiled(g.save(tmp_path), tmp_path)
    assert_equal(g, model(g.feed), [sums.astype(np.int32) for sums in expected])
    assert model.products["quantized_product"] == 3 and "matmul" not in model.products


def test_sums_beyond_the_bits_of_a_float_are_exact_unless_they_become_floats(rng, tmp_path):
    x, w = rng.integers(200, 256, (1, 700, 4), u8), rng.integers(200, 256, (17, 700, 3), u8)
    bias = rng.integers(-999, 999, (17, 1), np.int32)
    g = Case()
    image = g.given(x)
    g.output(g.ConvInteger(image, w, u8(1), u8(2), pads=[1, 1]))
    g.output(g.Cast(g.Add(g.ConvInteger(image, w, u8(1), u8(2), pads=[1, 1]), bias), to=TensorProto.FLOAT))
    model = Compiled(g.save(tmp_path), tmp_path)
    sums = exact_convolution(x, w, 1, 2, pads=[1, 1])
    exact, rounded = model(g.feed)
    assert sums.min() > 1 << 25 and (exact == sums).all()
    assert error(rounded, sums + bias) < 2e-7
    assert model.products == {"matmul": 1, "quantized_product": 1}
    assert model.package()["weight_bytes"] < 3.2 * w.size


def residual_network(rng):
    g = Case()

    def conv(x, channels, filters, **attributes):
        weights = normal(rng, filters, channels, 3, 3) / np.sqrt(f32(9 * channels))
        return g.Conv(x, weights, normal(rng, filters) / 4, pads=[1] * 4, **attributes)

    x = g.Relu(conv(g.given(normal(rng, 2, 3, 24, 24)), 3, 64))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for _ in range(3):
        x = g.Relu(g.Add(conv(g.Relu(conv(x, 64, 64)), 64, 64), x))
    g.output(g.Gemm(g.Flatten(g.GlobalAveragePool(x)), normal(rng, 40, 64), normal(rng, 40), transB=1))
    return g


class Samples(quantization.CalibrationDataReader):
    def __init__(self, *samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


SCHEMES = {
    f"{form} {activations} {weights}": {
        "quant_format": quantization.QuantFormat[form],
        "activation_type": quantization.QuantType[activations],
        "weight_type": quantization.QuantType[weights],
        "per_channel": weights == "QInt8",
    }
    for form in ("QDQ", "QOperator")
    for activations, weights in [("QInt8", "QInt8"), ("QUInt8", "QInt8"), ("QUInt8", "QUInt8")]
}


@pytest.mark.parametrize("scheme", sampled([*SCHEMES, "dynamic"], ["QDQ QInt8 QInt8"]))
def test_a_network_that_onnx_runtime_quantised_hands_codes_from_layer_to_layer(scheme, rng, tmp_path):
    g, path = residual_network(rng), tmp_path / "quantized.onnx"
    if scheme == "dynamic":
        quantization.quantize_dynamic(g.save(tmp_path), path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(g.save(tmp_path), path, Samples(g.feed), **SCHEMES[scheme])
    model = Compiled(path, tmp_path)
    (got,), (theirs,), (wide,) = model(g.feed), in_runtime(path)(g.feed), g.by_runtime()
    assert error(got, wide) < 1.2 * error(theirs, wide) < 0.05
    assert model.products == {"quantized_product": 8}
    facts = model.package()
    if scheme.endswith(" QInt8"):
        assert model.steps <= 14 and facts["kernels"] <= 11
    assert facts["weight_bytes"] < 1.1 * sum(np.prod(weight.dims) for weight in g.initializers)


def test_the_qlinear_operators(rng, tmp_path):
    g = Case()
    a, b = ((g.given(codes(rng, u8, 2, 20, 6, 5)), scales(rng), codes(rng, u8)) for _ in range(2))
    result = f32(0.02), u8(120)
    small = f32(1 / 256), u8(0)
    g.output(g.QLinearAdd(*a, *b, *result, **MS))
    g.output(g.QLinearMul(*a, codes(rng, u8, 5), f32(0.01), u8(9), *result, **MS))
    g.output(g.QLinearConcat(*result, *a, *b, axis=1, **MS))
    g.output(g.QLinearSigmoid(*a, *small, **MS))
    g.output(g.QLinearLeakyRelu(*a, *result, alpha=0.2, **MS))
    g.output(g.QLinearSoftmax(*a, *small, axis=-1, opset=13, **MS))
    g.output(g.QLinearSoftmax(*a, *small, opset=11, **MS))
    g.output(g.QLinearAveragePool(*a, *result, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 1], **MS))
    g.output(g.QLinearGlobalAveragePool(*a, *result, channels_last=1, **MS))
    g.output(g.QLinearWhere(g.given(rng.random((6, 1)) < 0.5), *a, *b, *result, **MS))
    assert_near(g, Compiled(g.save(tmp_path), tmp_path)(g.feed), g.by_runtime())


@pytest.mark.exhaustive
def test_the_fused_products_of_onnx_runtime(rng, tmp_path):
    g = Case()
    x = g.given(normal(rng, 2, 7, 48))
    rows, matrix = g.given(codes(rng, u8, 2, 7, 48)), g.given(codes(rng, u8, 48, 9))
    w, scale, zero = codes(rng, u8, 48, 144), scales(rng, 144) / 8, rng.integers(100, 150, 144, u8)
    bias, sums_bias = normal(rng, 144), rng.integers(-9999, 9999, 144, np.int32)
    coded, result = (f32(0.01), u8(131)), (f32(0.03), u8(120))
    g.output(g.DynamicQuantizeMatMul(x, w, scale, zero, bias, **MS))
    g.output(g.MatMulIntegerToFloat(rows, w, coded[0], scale, coded[1], zero, bias, **MS))
    g.output(g.QLinearMatMul(rows, *coded, w, scale, zero, *result))
    for codes_out in ((), result):
        g.output(
            g.QGemm(
                matrix, *coded, w.T, scale, zero, sums_bias, *codes_out, transA=1, transB=1, alpha=0.5, **MS
            )
        )
    lengths = g.given(np.int32([7, 4]))
    g.output(g.QAttention(rows, w, bias, coded[0], scale, lengths, coded[1], zero, num_heads=3, **MS))
    image, filters = g.given(codes(rng, u8, 1, 6, 5, 16)), w.reshape(144, 16, 3, 1)
    g.output(
        g.QLinearConv(
            image,
            *coded,
            filters,
            scale,
            u8(125),
            *result,
            sums_bias,
            channels_last=1,
            pads=[1, 0, 0, 0],
            **MS,
        )
    )
    tables = [codes(rng, u8, *shape) for shape in [(30, 48), (9, 48), (2, 48), (48,), (48,)]]
    ids = [g.given(rng.integers(0, count, (2, 7), np.int32)) for count in (30, 2)]
    g.output(
        g.QEmbedLayerNormalization(*ids, *tables, None, *scales(rng, 5), *codes(rng, u8, 5), outputs=2, **MS)[
            0
        ]
    )
    model = Compiled(g.save(tmp_path), tmp_path)
    assert_near(g, model(g.feed), g.by_runtime())
    assert not {"matmul", "conv"} & set(model.products)


@pytest.mark.exhaustive
def test_a_quantised_lstm_is_no_further_from_its_float_weights_than_in_onnx_runtime(rng, tmp_path):
    w, r, bias = codes(rng, i8, 2, 40, 128), codes(rng, i8, 2, 32, 128), normal(rng, 2, 256)
    w_scale, r_scale = scales(rng, 2, 128) / 4, scales(rng, 2, 128) / 4
    zeros, x = np.zeros((2, 128), i8), normal(rng, 6, 2, 40)
    attributes = {"hidden_size": 32, "direction": "bidirectional", "outputs": 3}
    g, wide = Case(), Case()
    g.output(
        *g.DynamicQuantizeLSTM(
            g.given(x), w, r, bias, *[None] * 4, w_scale, zeros, r_scale, zeros, **attributes, **MS
        )
    )
    floats = [
        (weights * scale[:, None]).transpose(0, 2, 1) for weights, scale in [(w, w_scale), (r, r_scale)]
    ]
    wide.output(*wide.LSTM(wide.given(x), *floats, bias, **attributes))
    model = Compiled(g.save(tmp_path), tmp_path)
    for ours, theirs, exact in zip(model(g.feed), g.by_runtime(), wide.by_runtime(), strict=True):
        assert error(ours, exact) < 1.1 * error(theirs, exact) < 0.05
    assert model.package()["weight_bytes"] < 1.5 * (w.size + r.size)


def packed(values, bits):
    """Along the last axis, with the low bits first."""
    return np.packbits(
        np.unpackbits(values[..., None], -1, bits, "little").reshape(*values.shape[:-1], -1), -1, "little"
    )


def add_nbits(g, rng, x, bits, block, zero_points, level):
    """Adds a MatMulNBits, and gives the product by its definition."""
    depth, outputs = g.feed[x].shape[-1], 70
    blocks = -(-depth // block)
    weights = rng.integers(0, 1 << bits, (outputs, blocks, block), u8)
    scale, bias = scales(rng, outputs, blocks) * f32(1e-4), normal(rng, outputs) * f32(1e-5)
    zero = (
        rng.integers(0, 1 << bits, (outputs, blocks), u8)
        if zero_points
        else np.full(scale.shape, 1 << (bits - 1))
    )
    zero = zero + f32(0.25) if zero_points == "float" else zero
    given = packed(zero, bits) if zero_points == "packed" else zero if zero_points else None
    sizes = {"K": depth, "N": outputs, "bits": bits, "block_size": block, "accuracy_level": level}
    g.output(g.MatMulNBits(x, packed(weights, bits), scale, given, None, bias, **sizes, **MS))
    matrix = ((weights - zero[..., None].astype(float)) * scale[..., None]).reshape(outputs, -1)
    return g.feed[x] @ matrix[:, :depth].T + bias


NBITS = list(itertools.product((2, 4, 8), (16, 64), (None, "packed", "float")))


@pytest.mark.parametrize(
    ("bits", "block", "zero_points"),
    [
        pytest.param(*case, marks=() if case == (4, 64, "packed") else pytest.mark.exhaustive)
        for case in NBITS
    ],
)
def test_matmul_nbits_rounds_activations_only_where_it_may(bits, block, zero_points, rng, tmp_path):
    g = Case()
    x = g.given(normal(rng, 2, 5, 300), ["batch", "rows", 300])
    expected = [add_nbits(g, rng, x, bits, block, zero_points, level) for level in (0, 4)]
    model = Compiled(g.save(tmp_path), tmp_path)
    exact, rounded = model(g.feed)
    assert error(exact, expected[0]) < 1e-5
    may_round = block % 32 == 0 and (bits < 8 or not zero_points)
    assert 1e-3 < error(rounded, expected[1]) < 7e-3 if may_round else error(rounded, expected[1]) < 1e-5
    assert model.products == {"block_matmul": 2}
    if (bits, block) == (4, 64):
        assert error(exact, g.by_runtime()[0]) < 1e-5
        assert model.package()["weight_bytes"] < 2 * 80 * 320 * 0.7


def test_tables_and_matrices_in_blocks_stay_in_four_bits(rng, tmp_path):
    g = Case()
    ids = g.given(np.int64([[3, -1, 199], [-200, 0, 7]]))
    table, scale, zero = (
        rng.integers(0, 16, (200, 96), u8),
        scales(rng, 200, 3),
        rng.integers(0, 16, (200, 3), u8),
    )
    g.output(g.GatherBlockQuantized(packed(table, 4), ids, scale, packed(zero, 4), block_size=32, **MS))
    signed = codes(rng, ml_dtypes.int4, 200, 96)
    g.output(g.GatherBlockQuantized(signed, ids, scale, block_size=32, **MS))
    rows = g.Gather(g.DequantizeLinear(signed, scale, axis=1, block_size=32), ids)
    g.output(g.MatMul(rows, g.DequantizeLinear(signed.T, scale.T, axis=0, block_size=32)))
    model = Compiled(g.save(tmp_path), tmp_path)
    assert_near(g, model(g.feed), g.by_runtime())
    assert model.products == {"block_rows": 3, "block_matmul": 1}
    assert model.package()["weight_bytes"] < 4 * 0.75 * table.size
    with pytest.raises(wootz.Error, match="-201"):
        model({ids: np.full((2, 3), -201)})


@pytest.mark.parametrize(
    "kinds", sampled(["q4_k", "q4_0 q5_1 q8_0 q2_k q6_k iq4_xs iq2_xs iq1_m mxfp4"], ["q4_k"])
)
def test_the_blocks_of_gguf_stay_packed(kinds, rng, tmp_path):
    g, expected, stored = Case(29), [], 0
    for kind in kinds.split():
        number = gguf.GGMLQuantizationType[kind.upper()]
        shape = gguf.quants.quant_shape_to_byte_shape((2, 15, 256), number)
        payload = rng.integers(0, 256, shape, u8) & 0xBB  # So that every scale is finite.
        g.output(g.DequantizePacked(payload.ravel(), format=f"gguf:{kind}", shape=[2, 15, 256]))
        expected.append(gguf.dequantize(payload, number))
        stored += payload.size
    model = Compiled(g.save(tmp_path), tmp_path)
    assert_near(g, model({}), expected, 1e-6)
    assert model.package()["weight_bytes"] < 1.2 * stored


def test_what_is_not_understood_is_refused_by_name(rng, tmp_path):
    g = Case()
    x, w, scale = g.given(normal(rng, 2, 32)), codes(rng, u8, 8, 1, 16), scales(rng, 8, 1)
    q = g.given(codes(rng, u8, 2, 32))
    sizes = {"K": 32, "N": 8, "block_size": 32, **MS}
    reasons = {
        g.MatMulNBits(x, w, scale, None, np.zeros(32, np.int32), **sizes): "g_idx",
        g.MatMulNBits(x, w[:7], scale, **sizes): "must be 8 rows of 16 bytes",
        g.MatMulNBits(x, w, scale, **sizes, bits=3): "2, 4 or 8 bits",
        g.MatMulNBits(x, w, scale, **sizes | {"N": 1 << 60}): "cannot have K=32",
        g.MatMulNBits(x, w, scale, **sizes, weight_prepacked=1): "one kind of GPU",
        g.QLinearAveragePool(
            codes(rng, u8, 1, 1, 5),
            *[f32(1), u8(0)] * 2,
            kernel_shape=[2],
            ceil_mode=1,
            count_include_pad=1,
            **MS,
        ): "ceil_mode with count_include_pad",
        g.DequantizeLinear(q, f32(1), i8(1)): "zero point is of int8",
        g.DequantizeLinear(q, scales(rng, 5)): "number of scales",
        g.DequantizeLinear(q, scales(rng, 2, 3), block_size=8): "that of the blocks",
        g.QuantizeLinear(x, scales(rng, 2), axis=2): "no axis 2",
        g.QuantizeLinear(x, f32(1), f32(0)): "cannot quantise to float32",
        g.DequantizePacked(w.ravel(), format="gguf:tq1_0", shape=[256]): "tq1_0",
        g.DequantizePacked(w.ravel(), format="gguf:q4_0", shape=[32]): "is not the bytes",
        g.MatMulInteger(x, x): "uint8 or int8",
    }
    g.output(*reasons)
    with pytest.raises(wootz.Error) as refusal:
        wootz.compile(g.save(tmp_path))
    for node, reason in reasons.items():
        assert re.search(f"{node}.*{reason}", str(refusal.value)), str(refusal.value)


SENTENCES = [
    "The ferry leaves the harbour at a quarter past seven.",
    "Whisk the eggs with sugar until they are pale, and then fold in the flour.",
    "Interest rates rose for the third month in a row.",
    "My cat sleeps on the radiator.",
    "A compiler turns a graph of tensor operations into machine code ahead of time.",
    "Where is the nearest pharmacy?",
]


def minilm(name):
    skip_if_asked()
    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name)


def sentences(texts=SENTENCES):
    tokenizer = tokenizers.Tokenizer.from_file(minilm("tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.int64([getattr(each, field) for each in encodings]) for name, field in fields.items()}


def test_quantised_minilm_is_as_close_to_its_float_file_as_in_onnx_runtime(tmp_path):
    """One activation that moves to the next code moves others, so the two runtimes need not agree."""
    path = minilm("onnx/model_quantized.onnx")
    model = Compiled(path, tmp_path)
    feeds = [sentences(), *(sentences([text]) for text in SENTENCES)]

    def seen_tokens(run):
        return np.concatenate([run(feed)[0][feed["attention_mask"] == 1] for feed in feeds])

    ours, theirs, wide = map(seen_tokens, (model, in_runtime(path), in_runtime(minilm("onnx/model.onnx"))))
    assert error(ours, wide) < 1.05 * error(theirs, wide)
    assert model.products == {"quantized_product": 36, "attention": 6}
    facts = model.package()
    assert facts["weight_bytes"] < 23e6
    assert model.steps <= 220 and facts["kernels"] <= 20  # The six layers share theirs.


@pytest.mark.zoo
def test_quantised_kokoro_is_as_close_to_its_float_file_as_in_onnx_runtime(tmp_path):
    """Both get the float model's durations and STFT, whose phases would otherwise be noise."""
    skip_if_asked()
    feed, shapes = kokoro_inputs(PHONEMES["short"]), {"Round": [1, "tokens"], "STFT": [1, "frames", 11, 2]}
    wide = onnx.load(KOKORO.download())
    narrow = onnx.load(huggingface_hub.hf_hub_download(KOKORO.repository, "onnx/model_quantized.onnx"))
    for op_type, shape in shapes.items():
        [source], [node] = ([n for n in model.graph.node if n.op_type == op_type] for model in (wide, narrow))
        wide.graph.output.append(onnx.ValueInfoProto(name=source.output[0]))
        narrow.graph.input.append(helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, shape))
        node.output[0] = f"own {op_type}"
        narrow.graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    expected = onnx_runtime(wide)(feed.values())
    feed |= {port.name: x for port, x in zip(narrow.graph.input[-2:], expected[1:], strict=True)}
    onnx.save(narrow, tmp_path / "model.onnx")
    model = Compiled(tmp_path / "model.onnx", tmp_path)
    ours, theirs = model(feed), onnx_runtime(narrow)(feed.values())

    def spectrogram(results):
        frames = np.lib.stride_tricks.sliding_window_view(results[0].ravel(), 1024)[::256]
        return np.abs(np.fft.rfft(frames * np.hanning(1024)))

    noise = error(spectrogram(theirs), spectrogram(expected))
    assert error(spectrogram(ours), spectrogram(expected)) < 1.15 * noise
    assert error(spectrogram(ours), spectrogram(theirs)) < noise / 2
    assert np.abs(ours[1] - expected[1]).max() <= 1
    assert model.products["quantized_product"] >= 148 + 87
