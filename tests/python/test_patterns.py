"""Layers that are spelled out run as the steps of the whole operators, and keep their meaning."""

import math
import re
import subprocess

import numpy as np
import onnx_models
import torch
import torch.nn.functional as F
from exports import COMMAND, assert_same, export, random

import wootz

BATCH, LENGTH = torch.export.Dim("batch", min=1, max=8), torch.export.Dim("length", min=1, max=64)


def steps(path):
    """The operations of each step."""
    text = subprocess.run([COMMAND, "opt", path, "--passes", "all"], capture_output=True, check=True).stdout
    kernels = {}
    for name, kernel in re.findall(rb"%\d+ = (\w+) .* kernel %(\d+)", text):
        kernels.setdefault(int(kernel), []).append(name.decode())
    return [kernels[last] for last in sorted(kernels)]


def heads_of(x, count):
    return x.unflatten(-1, (count, 16)).transpose(1, 2)


def whole(q, k, v, seen):
    heads = heads_of(q, 4), heads_of(k, 2), heads_of(v, 2)
    mixed = F.scaled_dot_product_attention(*heads, seen[:, None, None], enable_gqa=True)
    return mixed.transpose(1, 2).flatten(2)


def by_hand(q, k, v, seen, hidden):
    k, v = (heads_of(x, 2).repeat_interleave(2, 1) for x in (k, v))
    scores = torch.einsum("bhid,bhjd->bhij", heads_of(q, 4), k) / math.sqrt(16)
    weights = scores.masked_fill(~seen[:, None, None], hidden).softmax(-1)
    return torch.einsum("bhij,bhjd->bihd", weights, v).flatten(2)


def attention_inputs(batch, length):
    """The first text has no keys, and the last has a hidden key that is NaN."""
    q, k, v = random(batch, length, 64), random(batch, length, 32), random(batch, length, 32).flip(1)
    seen = torch.arange(length) < torch.linspace(0, length - 1, batch)[:, None]
    k[-1, -1, 0] = math.nan
    return q, k, v, seen


def test_decomposed_and_handwritten_attention_is_one_step(tmp_path):
    def layers(*inputs):
        return whole(*inputs), by_hand(*inputs, -math.inf), by_hand(inputs[0].flip(0), *inputs[1:], -1e4)

    dynamic = [{0: BATCH, 1: LENGTH}] * 4
    program = export(layers, *attention_inputs(3, 7), decomposed=True, dynamic=dynamic)
    torch.export.save(program, tmp_path / "model.pt2")
    found = steps(tmp_path / "model.pt2")
    assert [step for step in found if "select" not in step and step != ["bit_not"]] == [["attention"]] * 3

    model = wootz.compile(program)
    for inputs in (attention_inputs(3, 7), attention_inputs(1, 1), attention_inputs(4, 37)):
        assert_same(model(*inputs), program.module(check_guards=False)(*inputs))
    finite = (random(3, 7, 64), random(3, 7, 32), random(3, 7, 32), torch.ones(3, 7, dtype=torch.bool))
    assert wootz.check(program, finite)


def test_an_encoder_layer_of_opset_11_is_seven_steps(tmp_path):
    g = onnx_models.Graph(opset=11)
    x, seen = g.input("float32", ["batch", "length", 32]), g.input("bool", ["batch", 1, 1, "length"])

    def weight(*shape):
        return onnx_models.random(*shape, seed=len(g.nodes)) / 4

    def linear(x):
        return g.Add(weight(32), g.MatMul(x, weight(32, 32)))

    def norm(x):
        rest = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(rest, 2.0), axes=[-1]), 1e-12))
        return g.Add(g.Mul(g.Div(rest, deviation), weight(32)), weight(32))

    q, k, v = (
        g.Transpose(g.Reshape(linear(x), [0, 0, 2, 16]), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    weights = g.Softmax(g.Add(g.MatMul(g.Mul(q, 0.5), g.Mul(k, 0.5)), g.Where(seen, 0.0, -math.inf)), axis=3)
    mixed = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), v)
    attended = norm(g.Add(linear(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 32])), x))
    up = linear(attended)
    gelu = g.Mul(g.Mul(up, g.Add(g.Erf(g.Div(up, math.sqrt(2))), 1.0)), 0.5)
    model = g.model(norm(g.Add(linear(gelu), attended)))

    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    found = [step for step in steps(tmp_path / "model.onnx") if step != ["select"]]
    assert [step[0] for step in found] == ["matmul", "attention", "matmul", "add", "matmul", "matmul", "add"]
    assert "div" not in found[4]
    calls = [
        [onnx_models.random(batch, length, 32), np.arange(length) < np.arange(batch).reshape(-1, 1, 1, 1)]
        for batch, length in [(1, 1), (3, 19)]
    ]
    onnx_models.check(model, *calls)


def test_rewrites_hold_at_the_ends_of_the_ranges():
    """Float32 attention of bfloat16, tiny scales, a huge variance, and integer sums that cancel."""

    def layers(narrow, huge, x, codes, correction):
        wide, scaled = narrow.float(), huge * 1e-25
        mixed = [(q @ q.mT).softmax(-1) @ v for q, v in [(wide, wide), (scaled, x)]]
        rows = huge.flatten(1) * 1e-7
        deviation = (rows.var(-1, correction=0, keepdim=True) + 1e-5).sqrt()
        sums = torch._int_mm(codes, codes[:8].T) + correction
        return *mixed, (rows - rows.mean(-1, keepdim=True)) / deviation, sums.float()

    x = random(2, 40, 16) / 2
    codes, correction = torch.full((17, 2049), 127, dtype=torch.int8), torch.tensor(1 - 2049 * 127**2).int()
    inputs = x.bfloat16(), x * 4e25, x, codes, correction
    assert_same(wootz.compile(export(layers, *inputs))(*inputs), layers(*inputs), rtol=1e-4, atol=1e-5)


def test_one_constant_becomes_codes_of_a_symbolic_size():
    number = torch.tensor([3.0])
    program = export(lambda x: number.expand(x.shape[0]).byte(), random(5), dynamic=[{0: LENGTH}])
    assert wootz.compile(program)(random(2)).tolist() == [3, 3]
