"""Attention of every kind, and the other operators that ONNX Runtime's optimiser leaves in transformers."""

import random as seeded
import re

import numpy as np
import onnx
import pytest
from exhaustive import sampled
from onnx_models import Graph, check, compiled, imported, interpreted, random, reference_evaluator

import wootz

SEEDS = sampled(range(40), quick=range(10))
RUNS = sampled([interpreted, compiled], quick=[interpreted])
LOWEST = float(np.finfo(np.float32).min)


def microsoft(g, operator, *inputs, **attributes):
    return g.node(operator, *inputs, domain="com.microsoft", **attributes)


def int32(numbers):
    return np.array(numbers, np.int32)


@pytest.mark.parametrize("seed", SEEDS)
def test_attention(seed):
    draw = seeded.Random(seed)
    g = Graph(25)
    batch = draw.choice([1, "batch"])
    q, k, v = (g.input("float32", [batch, "new", width]) for width in (16, 8, 6))
    past = [g.input("float32", [batch, 2, "past", depth]) for depth in (4, 3)]
    mask, counts = g.input("float32", [batch, 1, "new", "seen"]), g.input("int64", [batch])
    attributes = {
        "is_causal": draw.randrange(2),
        "left_window_size": draw.choice([-1, -1, 0, 2]),
        "softcap": draw.choice([0.0, 0.0, 0.0, 1.5]),
        "qk_matmul_output_mode": draw.randint(1, 3),
    }
    if not attributes["is_causal"]:
        attributes["right_window_size"] = draw.choice([-1, 1])
    cache = draw.choice([[], past, past, [None, None, counts]])
    given = draw.choice([None, None, mask, g.Greater(mask, 0.3)])
    outputs = g.Attention(q, k, v, given, *cache, q_num_heads=4, kv_num_heads=2, outputs=4, **attributes)
    if len(cache) == 3:
        g.nodes[-1].output[1:3] = ["", ""]
        del outputs[1:3]

    def call(n, new, old):
        n = 1 if batch == 1 else n
        fresh = [random(n, new, width) for width in (16, 8, 6)]
        seen = new + old * (cache == past)
        return [
            *fresh,
            random(n, 2, old, 4),
            random(n, 2, old, 3),
            random(n, 1, new, seen),
            np.arange(new - n, new),
        ]

    check(
        g.model(*outputs),
        call(2, 5, 0),
        call(2, 3, 4),
        call(1, 1, 6),
        run=interpreted,
        reference=reference_evaluator,
    )


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("filter_value", [-100.0, LOWEST])
def test_fused_attention_with_each_kind_of_mask(filter_value, run):
    g = Graph()
    x, past = g.input("float32", ["batch", "new", 8]), g.input("float32", [2, "batch", 2, "past", 4])
    keys, pairs = g.input("int32", ["batch", "all"]), g.input("int32", ["batch", "new", "all"])
    ends, bias = g.input("int32", ["batch"]), g.input("float32", [1, 2, "new", "all"])
    bounds = g.Concat(ends, g.Div(ends, int32(2)), axis=0)
    outputs = []
    # ONNX Runtime takes no bias beside a past.
    biased = g.Slice(bias, [0], g.Shape(x, start=1, end=2), [3])
    for causal in (0, 1):
        attributes = {"num_heads": 2, "unidirectional": causal, "mask_filter_value": filter_value}
        layer = x, random(8, 24) / 3, random(24)
        for mask in (None, keys, pairs, ends, bounds):
            outputs += microsoft(g, "Attention", *layer, mask, past, outputs=2, **attributes)
        outputs += [
            microsoft(g, "Attention", *layer, mask, None, biased, **attributes) for mask in (None, ends)
        ]

    def call(new, old):
        visible = int32(random(3, new, old + new) > 0)
        visible[0] = 0  # A query that sees only padding.
        visible[1, :, 0] = 0  # And one whose only keys are later ones.
        return [
            random(3, new, 8),
            random(2, 3, 2, old, 4),
            visible[:, 0].copy(),
            visible,
            int32([0, 1, old + new]),
            random(1, 2, new, old + new),
        ]

    check(g.model(*outputs), call(4, 0), call(3, 2), call(1, 3), run=run, atol=1e-4)


def test_multi_head_attention():
    g = Graph()
    q, k, v = (
        g.input("float32", ["batch", length, width]) for length, width in [("n", 8), ("m", 8), ("m", 6)]
    )
    past, mask = g.input("float32", ["batch", 2, "past", 4]), g.input("int32", ["batch", "m"])

    def attend(*inputs, **attributes):
        return microsoft(g, "MultiHeadAttention", *inputs, num_heads=2, **attributes)

    outputs = [
        *attend(q, k, v, random(22), mask, scale=0.3, mask_filter_value=-50.0, outputs=4),
        attend(q, past, g.Neg(past), random(24)),
        *attend(q, g.Neg(q), q, random(24), None, None, past, g.Neg(past), unidirectional=1, outputs=3),
        microsoft(g, "Attention", q, random(8, 22), random(22), num_heads=2, qkv_hidden_sizes=[8, 8, 6]),
    ]
    calls = [
        [
            random(2, n, 8),
            random(2, m, 8, seed=1),
            random(2, m, 6),
            random(2, 2, old, 4),
            int32(random(2, m) > 0),
        ]
        for n, m, old in [(3, 5, 2), (1, 1, 4)]
    ]
    model = g.model(*outputs)
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT  # Nothing infers the scores'.
    check(model, *calls, run=interpreted)


def test_causal_multi_head_attention_refuses_more_keys_than_queries():
    g = Graph()
    q, kv = g.input("float32", [1, "queries", 4]), g.input("float32", [1, "keys", 4])
    model = g.model(g.MultiHeadAttention(q, kv, kv, domain="com.microsoft", num_heads=1, unidirectional=1))
    check(model, *([random(1, n, 4), random(1, 3, 4)] for n in (1, 3, 4)), run=interpreted)
    with pytest.raises(wootz.Error, match="no fewer than"):
        interpreted(model)([random(1, 2, 4), random(1, 3, 4)])


def test_packed_inputs_of_multi_head_attention():
    def model(packed):
        g = Graph()
        x = g.input("float32", ["batch", "n", 2, 3, 4])
        parts = [g.Reshape(g.Gather(x, i, axis=3), [0, 0, 8]) for i in range(3)]
        forms = [[x, None, None], [parts[0], g.Slice(x, [1], [3], [3]), None]] if packed else [parts] * 2
        return g.model(
            *(microsoft(g, "MultiHeadAttention", *form, random(24), num_heads=2) for form in forms)
        )

    check(model(False), [random(2, 3, 2, 3, 4)], run=lambda _: interpreted(model(True)))


def group_query_model(draw, batch):
    """Its inputs are as those of the decoders that ONNX Runtime's model builder writes."""
    g = Graph()
    x, mask = g.input("float32", [batch, "new", 128]), g.input("int64", [batch, "all"])
    past = g.input("float32", [batch, 2, "past", 16])
    last = g.Cast(g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), to=onnx.TensorProto.INT32)
    total = g.Cast(g.Gather(g.Shape(mask), 1), to=onnx.TensorProto.INT32)
    fresh = draw.choice([[x, None, None], g.Split(x, [64, 32, 32], axis=2, outputs=3)])
    attributes = {"local_window_size": draw.choice([-1, 2]), "softcap": draw.choice([0.0, 0.0, 2.0])}
    attributes |= {
        "do_rotary": draw.randrange(2),
        "rotary_interleaved": draw.randrange(2),
        "scale": draw.choice([0.0, 0.4]),
    }
    tables = [random(20, 8), random(20, 8, seed=1)] if attributes["do_rotary"] else [None, None]
    sinks = draw.choice([None, None, random(4)])
    positions = g.Cast(g.Greater(g.ReduceSum(x, [2], keepdims=0), 0.0), to=onnx.TensorProto.INT64)
    bias = g.Mul(g.Unsqueeze(g.ReduceMax(x, [2]), [1]), g.Cast(g.Unsqueeze(g.CumSum(mask, 1), [1, 2]), to=1))
    optional = [draw.choice([None, None, each]) for each in (positions, bias)]
    inputs = [*fresh, past, g.Neg(past), last, total, *tables, *optional, sinks]
    return g.model(
        *microsoft(g, "GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, **attributes)
    )


def group_query_calls(batch):
    """A prompt, more of it, tokens of sequences of different lengths, and a cache with room to spare."""
    steps = [(4, [4, 4], 0), (3, [7], 4), (1, [6, 3], 5), (1, [4, 2], 9)]
    for new, lengths, held in steps:
        lengths = np.array(lengths[: 1 if batch == 1 else 2])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        past = (
            random(len(lengths), 2, held, 16) * (np.arange(held) < lengths[:, None] - new)[:, None, :, None]
        )
        yield [random(len(lengths), new, 128) / 2, mask, past]


@pytest.mark.parametrize("seed", SEEDS)
def test_group_query_attention(seed):
    batch = [1, "batch"][seed % 2]
    check(group_query_model(seeded.Random(seed), batch), *group_query_calls(batch), run=interpreted)


def test_group_query_attention_with_a_past_that_is_fixed_as_empty():
    g = Graph()
    x, past = g.input("float32", [1, 3, 16]), g.input("float32", [1, 1, 0, 16])
    inputs = x, x, x, past, past, np.int32([2]), np.int32(3)
    outputs = microsoft(g, "GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, outputs=3)
    check(g.model(*outputs), [random(1, 3, 16), random(1, 1, 0, 16)], run=interpreted)


@pytest.mark.parametrize("batch", sampled([1, "batch"], quick=["batch"]))
def test_group_query_attention_compiled_never_reads_unused_slots(batch):
    model = group_query_model(seeded.Random(4), batch)
    calls = list(group_query_calls(batch))
    check(model, *calls)
    x, mask, past = calls[-1]
    run = compiled(model)
    assert np.array_equal(run([x, mask, np.where(past == 0, np.float32("nan"), past)])[0], run(calls[-1])[0])


def test_attention_is_one_primitive_that_skips_the_keys_it_cannot_see():
    def primitives(operator, *inputs, **attributes):
        g = Graph(25)
        x, past = g.input("float32", [1, 2, "new", 4]), g.input("float32", [1, 2, "past", 4])
        given = [{"x": x, "past": past, "rows": g.Reshape(x, [1, -1, 8])}.get(name) for name in inputs]
        return re.findall(
            r"= (?:matmul|attention .*?(causal|ranged))",
            str(imported(g.model(g.node(operator, *given, **attributes)))),
        )

    assert primitives("Attention", "x", "x", "x", is_causal=1) == ["causal"]
    assert primitives("Attention", "x", "x", "x", None, "past", "past", is_causal=1) == ["ranged"]
    assert primitives("Attention", "x", "x", "x", left_window_size=3) == ["ranged"]
    fused = {"domain": "com.microsoft", "num_heads": 2, "unidirectional": 1}
    assert primitives("MultiHeadAttention", "rows", "rows", "rows", **fused) == ["causal"]


def test_rotary_embedding():
    g = Graph(23)
    x, positions = g.input("float32", ["batch", "n", 16]), g.input("int64", ["batch", "n"])
    heads = g.Transpose(g.Reshape(x, [0, 0, 2, 8]), perm=[0, 2, 1, 3])
    whole, part = [random(9, 4), random(9, 4, seed=1)], [random(9, 2), random(9, 2, seed=1)]
    outputs = [
        microsoft(g, "RotaryEmbedding", x, positions, *whole),
        microsoft(g, "RotaryEmbedding", heads, [3], *whole, interleaved=1),
        microsoft(g, "RotaryEmbedding", x, positions, *part, num_heads=2, rotary_embedding_dim=4),
        g.RotaryEmbedding(heads, *part, positions, rotary_embedding_dim=4, interleaved=1),
    ]
    check(g.model(*outputs), [random(2, 3, 16), np.array([[0, 8, 2], [5, 5, 1]])], run=interpreted)


def test_fused_elementwise_layers_and_norms():
    g = Graph()
    x, ids = g.input("float32", ["batch", "n", 8]), g.input("int32", ["batch", "n"])
    skip, scale, bias = g.Sin(x), random(8), random(8, seed=1)
    outputs = [microsoft(g, name, x, bias) for name in ("BiasGelu", "FastGelu")]
    outputs += [microsoft(g, name, x) for name in ("Gelu", "FastGelu", "QuickGelu")]
    for name, rest in [
        ("SkipLayerNormalization", [bias, -bias]),
        ("SkipSimplifiedLayerNormalization", [bias]),
    ]:
        outputs += microsoft(g, name, x, skip, scale, *rest, epsilon=0.01, outputs=4)[::3]
        g.nodes[-1].output[1:3] = ["", ""]
    tables = [random(5, 8), random(7, 8), random(6, 8), scale, bias]
    for rest in ([g.Min(ids, int32(1))], [None, ids]):
        outputs += microsoft(g, "EmbedLayerNormalization", ids, ids, *tables, *rest, outputs=3)
    check(g.model(*outputs), [random(2, 3, 8), int32([[4, 2, 0], [1, 0, 0]])], run=interpreted)


def test_fused_products():
    g = Graph()
    x = g.input("float32", [3, 3, "n", 4])
    rows = g.Flatten(x, axis=3)
    outputs = [
        microsoft(g, "FusedMatMul", x, x, transA=1, alpha=0.5),
        microsoft(g, "FusedMatMul", x, g.Sin(x), transB=1, transBatchA=1, transBatchB=1),
        microsoft(
            g,
            "FusedGemm",
            rows,
            random(5, 4),
            random(5),
            transB=1,
            activation="LeakyRelu",
            activation_alpha=0.2,
        ),
        microsoft(
            g,
            "FusedConv",
            x,
            random(3, 3, 1, 1),
            random(3),
            x,
            activation="Clip",
            activation_params=[-1.0, 0.5],
        ),
        microsoft(
            g, "FusedConv", x, random(2, 3, 1, 2), activation="HardSigmoid", activation_params=[0.3, 0.4]
        ),
    ]
    check(g.model(*outputs), [random(3, 3, 2, 4)], run=interpreted)


def test_operators_that_onnx_runtime_has_only_for_gpus():
    def model(is_fused):
        g = Graph()
        x, skip = g.input("float32", ["n", "h", 3, 4]), g.input("float32", ["n", 1, 1, 4])
        scale, bias, weight = random(4), random(4, seed=1), random(5, 2, 2, 4)
        if is_fused:
            return g.model(
                microsoft(g, "BiasAdd", x, bias, skip),
                microsoft(g, "BiasSplitGelu", x, bias),
                microsoft(g, "GemmFastGelu", x, random(4, 4), bias),
                microsoft(g, "NhwcConv", x, weight, pads=[1, 0, 0, 0]),
                microsoft(g, "SkipGroupNorm", x, scale, bias, skip, bias, groups=2, activation=1),
            )
        first, last = [0, 3, 1, 2], [0, 2, 3, 1]
        total = g.Sum(x, bias, skip)
        left, right = g.Split(g.Add(x, bias), [2, 2], axis=3, outputs=2)
        normal = g.Transpose(
            g.GroupNormalization(g.Transpose(total, perm=first), scale, bias, num_groups=2), perm=last
        )
        return g.model(
            total,
            g.Mul(left, g.Gelu(right)),
            g.Gelu(g.Add(g.MatMul(x, random(4, 4)), bias), approximate="tanh"),
            g.Transpose(
                g.Conv(g.Transpose(x, perm=first), weight.transpose(first), pads=[1, 0, 0, 0]), perm=last
            ),
            g.Mul(normal, g.Sigmoid(normal)),
        )

    check(model(False), [random(2, 2, 3, 4), random(2, 1, 1, 4)], run=lambda _: interpreted(model(True)))
