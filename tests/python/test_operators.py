"""Each supported operator against PyTorch. A test compiles one model with many outputs."""

import math
import random as python_random

import pytest
import torch
import torch.nn.functional as F
from exports import both_forms, check, random
from torch.export import Dim

import wootz

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -3.0, 25.0, -25.0, math.inf, -math.inf, math.nan]


def named(namespace, names, *arguments):
    return {name: getattr(namespace, name)(*arguments) for name in names.split()}


def both_forms_in(*dtypes):
    """Decomposing is slow, so `make test` does it only for the first dtype."""
    cases = [pytest.param(dtype, False, id=f"{dtype}-raw") for dtype in dtypes]
    for dtype in dtypes:
        marks = () if dtype == dtypes[0] else pytest.mark.exhaustive
        cases.append(pytest.param(dtype, True, id=f"{dtype}-decomposed", marks=marks))
    return pytest.mark.parametrize(("dtype", "decomposed"), cases)


def with_special_values(dtype=torch.float32):
    return torch.cat([torch.tensor(SPECIAL), 2 * random(25)]).to(dtype)


@both_forms_in(torch.float32, torch.float64, torch.bfloat16)
def test_unary(dtype, decomposed):
    def model(x):
        return (
            named(torch, "neg abs sqrt rsqrt exp exp2 expm1 log log2 log10 log1p erf tanh sin cos tan", x),
            named(torch, "floor ceil round trunc reciprocal square sign nan_to_num", x),
            named(torch, "isnan isinf isfinite logical_not", x),
            {p: x**p for p in (0, 1, 2, 3, 4, 7, -1, -2, 0.5, -0.5, 1.5)},
            2**x,
            x.nan_to_num(1, 2, 3),
        )

    check(model, with_special_values(dtype), decomposed=decomposed)


@both_forms_in(torch.float32, torch.float16)
def test_activations(dtype, decomposed):
    def model(x, slope):
        rows = x[:36].view(3, 3, 4)
        finite = x[len(SPECIAL) :]
        return (
            named(F, "relu relu6 sigmoid silu mish logsigmoid hardsigmoid hardswish hardtanh", x),
            named(F, "leaky_relu elu selu celu softplus softsign tanhshrink", x),
            [F.gelu(finite), F.gelu(finite, approximate="tanh"), F.leaky_relu(x, 0.3), F.elu(x, 0.7)],
            [F.celu(x, 2.0), F.softplus(x, 2, 3), F.hardtanh(x, -2, 0.5), F.threshold(x, 0.5, -7)],
            [F.prelu(rows, slope), F.prelu(x, slope[:1]), F.glu(rows), F.dropout(x, 0.5, training=False)],
            [rows.softmax(1), rows.log_softmax(1), rows.softmax(0, dtype=torch.float64), x[2].softmax(0)],
            rows.log_softmax(-1),
        )

    check(model, with_special_values(dtype), random(3, dtype=dtype), decomposed=decomposed)


@both_forms_in(torch.float32, torch.float16)
def test_binary(dtype, decomposed):
    def model(a, b):
        return (
            named(torch, "add sub mul div floor_divide remainder fmod minimum maximum pow", a, b),
            named(torch, "eq ne lt le gt ge logical_and logical_or logical_xor", a, b),
            [a.add(b, alpha=2), a.sub(b, alpha=-4), 1 - a, 3 / a, a * 1, a / 1, a % 2, a // 2, a > 0.5],
            [a.div(b, rounding_mode="trunc"), a.clamp(-1, 2), a.clamp(min=b), a.clamp_max(1), a.clamp(2, 1)],
            [a.addcmul(a, b, value=2), a.addcdiv(a, b), a.lerp(b, 0.25), a.lerp(b, 0.75)],
            [torch.where(a > b, a, b), torch.where(a > b, 1.0, b), a.masked_fill(a < 0, -math.inf)],
        )

    values = torch.tensor(SPECIAL, dtype=dtype)
    check(model, values[:, None], values, decomposed=decomposed)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_16_bit_floats_round_where_pytorch_does(dtype):
    def model(x, y):
        return [
            x * 0.1,
            x / 0.3,
            x + 0.1,
            0.1 - x,
            x > 0.1,
            (x + y) * y,
            x * y[0].float(),
            x.clone().add_(y.float()),
        ]

    check(model, random(500, dtype=dtype), random(1, 500, dtype=dtype)[0], rtol=0, atol=0)


@both_forms_in(torch.int8, torch.uint8, torch.int64)
def test_integers(dtype, decomposed):
    def model(a, b):
        return (
            named(torch, "add sub mul div floor_divide remainder fmod minimum maximum lt ge", a, b),
            named(torch, "neg abs sign floor round sqrt sigmoid bitwise_not relu square isnan isfinite", a),
            [a & b, a | b, a ^ b, a**3, a**0, a + 0, a * 2.5, a.clamp(1, 9), a.div(b, rounding_mode="trunc")],
            [a.sum(), a.prod(0), a.cumsum(0), a.amax(), a.argmin(), a.any(), a.sum(dtype=dtype)],
        )

    a = torch.tensor([[-128], [-7], [0], [3], [127]]).to(dtype)
    check(model, a, torch.tensor([-3, 1, 2, 100]).to(dtype), decomposed=decomposed)


def test_promotion_and_casts():
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.float16, torch.bfloat16, torch.float64]

    def model(*tensors):
        pairs = [(a, b) for a in tensors for b in tensors]
        return (
            [(a + b, a < b, a[1] * b, a[2] == b, a.to(b.dtype)) for a, b in pairs],
            [(a * 2, a + True, a == 2.5, a.clone().mul_(tensors[0])) for a in tensors],
        )

    check(model, *(torch.tensor([0, 1, 2.5, 100]).to(dtype) for dtype in dtypes))


@both_forms
def test_reductions(decomposed):
    def model(x):
        return (
            named(torch, "sum prod mean amax amin max min argmax argmin var std norm", x),
            named(torch, "sum prod mean amax argmax argmin var std logsumexp cumsum cumprod", x, 1),
            named(torch, "any all", x > 1, -1),
            [*x.max(1), *x.min(-1, keepdim=True), *torch.var_mean(x, 0), *torch.std_mean(x, (0, 2))],
            [x.sum((0, 2), keepdim=True), x.mean((-1, 0)), x.var(1, correction=0), x.std(0, unbiased=False)],
            [x.argmax(keepdim=True), (x > 0).sum(0), (x > 0).any(), (x > 0).all((0, 1)), x[0, 0, 0].sum(0)],
            [torch.linalg.vector_norm(x, p, dim=1) for p in (0, 1, 2, 3, math.inf, -math.inf)],
            [F.normalize(x, dim=-1), x.sum(1, dtype=torch.float64), x.diff(dim=1), x.diff(2, prepend=x)],
        )

    check(model, random(3, 5, 4), decomposed=decomposed, dynamic=[{0: Dim.AUTO}], also=[(random(2, 5, 4),)])


@both_forms_in(torch.float32, torch.bfloat16)
def test_norms(dtype, decomposed):
    def model(x, scale, shift):
        variance = scale * scale + 1
        return [
            F.layer_norm(x, (6,), scale, shift),
            F.layer_norm(x, (5, 6), eps=0.1),
            F.rms_norm(x, (6,), scale),
            F.rms_norm(x, (5, 6), eps=0.1),
            F.group_norm(x, 2, scale, shift),
            F.group_norm(x[:, :, 0], 3),
            F.batch_norm(x, shift, variance, scale, shift),
            F.batch_norm(x[:, :, 0, 0], shift, variance),
            F.batch_norm(x, None, None, scale, shift, training=True),
            F.instance_norm(x, weight=scale, bias=shift),
        ]

    # PyTorch's bfloat16 batch norm rounds its statistics, which costs an absolute error near zero.
    tolerance = {"rtol": 2**-6, "atol": 2**-6} if dtype == torch.bfloat16 else {}
    inputs = random(4, 6, 5, 6, dtype=dtype), *random(2, 6, dtype=dtype).clone().unbind()
    check(model, *(x.clone() for x in inputs), decomposed=decomposed, **tolerance)


@both_forms_in(torch.float32, torch.float64)
def test_matmuls(dtype, decomposed):
    def model(a, b, v):
        m, n = a[0], b[0]
        return (
            [a @ b, a @ n, m @ b, a @ v, v @ b, v @ v, m.mm(n), a.bmm(b), m.mv(v), v.dot(v), v.outer(v)],
            [F.linear(a, n.t(), n[0]), F.linear(v, m), n[0].addmm(m, n), m[:, 0].addmv(m, v, beta=2)],
            [n[0].addmm(m, n, beta=0.5, alpha=3), (n[0] / 0).addmm(m, n, beta=0), n[0].baddbmm(a, b)],
            [
                torch.einsum(rule, a, b)
                for rule in ("bij,bjk->bik", "bij,bjk", "...ij,...jk->k...", "aij,bjk->")
            ],
            [torch.einsum("bij->jb", a), torch.einsum("bij,j,bjk->ikb", a, v, b), torch.einsum("i,j", v, v)],
            (a * 9).long() @ (b * 9).long(),
        )

    inputs = random(2, 3, 5, dtype=dtype), random(2, 5, 7, dtype=dtype), random(5, dtype=dtype)
    check(model, *inputs, decomposed=decomposed)


@both_forms
def test_attention(decomposed):
    def model(q, k, v, bias):
        attend = F.scaled_dot_product_attention
        return [
            attend(q, k, v),
            attend(q, k, v, is_causal=True),
            attend(q, k, v, bias, scale=0.2),
            attend(q, k, v, bias > 0),
            attend(q, k[:, :2], v[:, :2], enable_gqa=True),
            attend(q, k[:, :2], v, enable_gqa=True),
            attend(q.repeat(1, 3, 1, 1), k[:, :2], v[:, :3], enable_gqa=True),
            attend(q[0], k[0], v[0]),
        ]

    def inputs(queries, keys):
        return random(2, 4, queries, 8), random(2, 4, keys, 8), random(2, 4, keys, 6), random(queries, keys)

    queries, keys = Dim("queries", max=99), Dim("keys", max=99)
    dynamic = [{2: queries}, {2: keys}, {2: keys}, {0: queries, 1: keys}]
    check(model, *inputs(5, 7), decomposed=decomposed, dynamic=dynamic, also=[inputs(1, 1), inputs(33, 18)])


@both_forms
def test_convolutions(decomposed):
    def model(x, w, bias):
        line, taps = x[:, :, 0], w[:, :, 0]
        return [
            F.conv2d(x, w, bias),
            F.conv2d(x, w, stride=(2, 3), padding=(1, 2), dilation=(2, 1)),
            F.conv2d(x, w, bias, padding="same"),
            F.conv2d(x, w, padding="same", dilation=3),
            F.conv2d(x, w, padding="valid"),
            F.conv2d(x, w[:, :2], bias, groups=2),
            F.conv2d(x, w[:4, :1], groups=4, padding=1),
            F.conv2d(x[0], w),
            F.conv1d(line, taps, bias, stride=2, padding=3),
            F.conv1d(line, taps, padding="same"),
            F.conv1d(line[0], taps[:, :2], groups=2, dilation=2),
        ]

    w, bias = random(6, 4, 3, 2), random(6)
    dynamic = [{0: Dim.DYNAMIC, 2: Dim.DYNAMIC}, None, None]
    check(
        model,
        random(2, 4, 11, 9),
        w,
        bias,
        decomposed=decomposed,
        dynamic=dynamic,
        also=[(random(1, 4, 14, 9), w, bias)],
    )


@both_forms
def test_pools_and_resizing(decomposed):
    def model(x):
        line = x[:, :, 0]
        return (
            [
                F.max_pool2d(x, 2),
                F.max_pool2d(x, 3, 2, 1),
                F.max_pool2d(x[0], (2, 3), 2, 1, 2, ceil_mode=True),
            ],
            [F.avg_pool2d(x, 3, 2, 1, ceil, count) for ceil in (False, True) for count in (False, True)],
            [
                F.avg_pool2d(x, 2, divisor_override=3),
                F.avg_pool1d(line, 3, 2, 1, True),
                F.max_pool1d(line, 3),
            ],
            [F.adaptive_avg_pool2d(x, size) for size in (1, (11, 5), (3, 4), (13, 1))],
            [
                F.adaptive_max_pool2d(x, (4, 2)),
                F.adaptive_avg_pool1d(line, 3),
                F.adaptive_max_pool1d(line, 1),
            ],
            [
                F.interpolate(x, scale_factor=2),
                F.interpolate(x, size=(7, 23)),
                F.interpolate(line, scale_factor=1.7),
            ],
            F.adaptive_avg_pool2d(x.contiguous(memory_format=torch.channels_last), 1),
        )

    check(model, random(2, 3, 11, 10), decomposed=decomposed)


@both_forms
def test_views(decomposed):
    def model(x):
        n = x.shape[0]
        return (
            [
                x.view(-1),
                x.reshape(n, -1),
                x.mT.reshape(-1, 2),
                x.flatten(1),
                x.unflatten(2, (2, -1)),
                x.ravel(),
            ],
            [x.permute(2, 0, 1), x.transpose(0, -1), x[0].t(), x[0].T, x.movedim(0, 2), x.swapaxes(0, 1)],
            [x[:, None], x[:, :1].squeeze(1), x[:, :1, :1].squeeze((1, 2)), x[:, :1].expand(2, -1, 3, -1)],
            [x[-1], x[:, 1:], x[..., -5:-1:2], x[:, 9:], x[:, -99:99], x[::2], x[:, 2], x.narrow(2, -3, 2)],
            [*x.split(3, 1), *x.split([1, 5], 2), *x.chunk(4, 2), *x.unbind(1)],
            [x.unfold(2, 3, 2), x.diagonal(1, 1, 2), x.diagonal(-1, 2, 1), x.as_strided((2, 3), (5, 2), 1)],
            [
                (x.mT + 1).as_strided((3,), (2,)),
                x.view_as(x),
                x[:, :1].expand_as(x),
                x.detach(),
                x.mT.contiguous(),
            ],
        )

    check(model, random(5, 4, 6), decomposed=decomposed, dynamic=[{0: Dim.AUTO}], also=[(random(8, 4, 6),)])


@both_forms
def test_rearrangements(decomposed):
    def model(x):
        return (
            [
                torch.cat([x, x + 1]),
                torch.cat([x, x[:, :0], x.long()], 1),
                torch.cat([torch.tensor([]), x], -1),
            ],
            [torch.stack([x, -x], 2), x.flip(0, 2), x.roll(2, 1), x.roll((1, -7), (0, 2)), x.roll(5)],
            [x.repeat(2, 1, 3, 1), x.tile(2), x.repeat_interleave(2, 1), x.repeat_interleave(3)],
            [F.pad(x, (1, 2)), F.pad(x, (-1, 2, 3, -2, 1, 0), value=1.5), F.pad(x.long(), (0, 1), value=7)],
            [F.pad(x, (2, 3, 1, 0), mode) for mode in ("reflect", "replicate", "circular")],
            [
                x.tril(),
                x.triu(1),
                x.tril(-2),
                x.slice_scatter(-x[:, ::2], 1, step=2),
                x.select_scatter(x[:, 0], 1, -1),
            ],
        )

    check(model, random(3, 4, 6), decomposed=decomposed, dynamic=[{0: Dim.AUTO}], also=[(random(7, 4, 6),)])


@both_forms
def test_indexing(decomposed):
    def put(x, index, value):
        x = x.clone()
        x[index] = value
        return x

    def model(x, i, grid):
        everything = slice(None)
        return (
            [x[i], x[:, -i], x[i, i], x[i, :, i], x[:, i[:, None], i], x[i.int()], x.index_select(2, i)],
            [F.embedding(grid, x[0]), x.gather(1, grid), x.index_fill(1, i, 2)],
            [put(x, i, 1), put(x, (everything, i), x[0, 0]), put(x, (i, everything, i), x[0, :, 0])],
            [put(x, x > 0, 3), put(x, x[:, 0, 0] > 0, x[0]), put(x, (everything, x[0] > 0), -1)],
            [x.index_put((i // 2,), x[:3], accumulate=True), x.index_copy(1, i, x[:, :3])],
            [x.index_add(0, i // 2, x[:3], alpha=2), x.scatter(1, grid, -x), x.scatter(1, grid, 9)],
            x.scatter_add(1, grid // 2, x),
        )

    grid = torch.tensor([[[0, 4], [3, 1]], [[2, 2], [1, 0]]])
    check(model, random(4, 5, 6), torch.tensor([3, 0, 1]), grid, decomposed=decomposed)


def test_one_hot_checks_its_classes():
    model = check(lambda i: F.one_hot(i, 5), torch.tensor([4, 0, 1]))
    with pytest.raises(wootz.Error, match="one_hot"):
        model(torch.tensor([5, 0, 1]))


@both_forms
def test_factories(decomposed):
    def model(x):
        n = x.shape[0]
        return (
            [
                torch.zeros(n, 2),
                torch.ones(3, dtype=torch.bool),
                torch.full((n,), n),
                torch.full((2,), 2**60 + 1),
            ],
            [torch.zeros_like(x), torch.ones_like(x, dtype=torch.int8), torch.full_like(x, 0.1)],
            [
                x.new_zeros(2),
                x.new_ones(n),
                x.new_full((2, n), -1),
                torch.empty(n).fill_(3),
                x.clone().zero_(),
            ],
            [torch.arange(n), torch.arange(2, 3 * n + 2, 3), torch.arange(9, 0, -2), torch.arange(0, 1, 0.3)],
            [torch.arange(n, dtype=torch.float32), torch.linspace(-1, 2, 7), torch.linspace(3, 4, 1)],
            [torch.eye(n), torch.eye(2, 3, dtype=torch.int32), torch.tensor([1, 2]), torch.scalar_tensor(n)],
        )

    check(model, random(4), decomposed=decomposed, dynamic=[{0: Dim.AUTO}], also=[(random(9),)])


def random_view(x, choose):
    """One of the operations that may or may not alias, depending on the strides of `x`."""
    a, b = choose.randrange(x.dim()), choose.randrange(x.dim())
    start = choose.randrange(x.shape[a])
    return choose.choice(
        [
            lambda: x.transpose(a, b),
            lambda: x.narrow(a, start, x.shape[a] - start),
            lambda: x[::2],
            lambda: x.select(a, start).unsqueeze(0),
            lambda: x.flatten(min(a, b), max(a, b)),
            lambda: x.reshape(2, -1) if x.numel() % 2 == 0 else x,
            lambda: x.contiguous(),
            lambda: x.to(torch.float32),
            lambda: x * 2,
        ]
    )()


@both_forms
@pytest.mark.parametrize("seed", range(2))
def test_random_writes_through_views(seed, decomposed):
    def model(x):
        choose = python_random.Random(seed)
        results = []
        for _ in range(12):
            chain = [x.clone()]
            for _ in range(4):
                chain.append(random_view(chain[-1], choose))
            for step in range(2):
                choose.choice(chain[1:]).add_(10**step)
            results.append(chain)
        return results

    check(model, random(4, 3, 6), decomposed=decomposed)
