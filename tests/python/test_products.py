"""Products of two inputs, in every dtype and in the shapes that leave a tile nearly empty."""

import math

import pytest
import torch
from exhaustive import sampled
from exports import assert_same, check, export, random
from torch.export import Dim

import wootz

DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float64]
DTYPES += [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]


def matrix(dtype, *shape):
    """Integers of the whole range, or floats whose sums are exact."""
    generator = torch.Generator().manual_seed(math.prod(shape) + shape[0])
    if dtype.is_floating_point:
        return torch.randint(-3, 4, shape, generator=generator).to(dtype)
    info = torch.iinfo(dtype)
    return torch.randint(info.min, info.max, shape, generator=generator, dtype=dtype)


def operands(dtype, rows, depth, columns):
    shapes = [(rows, depth), (depth, columns), (depth, rows), (columns, depth)]
    return tuple(matrix(dtype, *shape) for shape in shapes)


def each_layout(product):
    return lambda a, b, at, bt: (product(a, b), product(at.T, bt.T))


# Rows, depth and columns: whole tiles, ragged ones, few rows, and several tasks and blocks of depth.
SIZES = [(13, 37, 21), (12, 64, 128), (2, 7, 64), (5, 3203, 70), (271, 18, 35)]
ALL_DYNAMIC = [{0: Dim.AUTO, 1: Dim.AUTO}] * 4


@pytest.mark.parametrize("dtype", sampled(DTYPES, [torch.float32, torch.bfloat16, torch.int32]), ids=str)
def test_matmul_of_inputs(dtype):
    function = each_layout(torch.mm)
    model = wootz.compile(export(function, *operands(dtype, *SIZES[0]), dynamic=ALL_DYNAMIC))
    for sizes in SIZES:
        inputs = operands(dtype, *sizes)
        assert_same(model(*inputs), function(*inputs), rtol=0, atol=0)


@pytest.mark.parametrize("left", [torch.int8, torch.uint8], ids=str)
def test_bytes_are_summed_in_int32(left):
    def inputs(*sizes):
        (a, _, at, _), (_, b, _, bt) = operands(left, *sizes), operands(torch.int8, *sizes)
        a[0], b[:, 0], b[:, 1] = torch.iinfo(left).max, 127, -128  # Pairs of these saturate 16 bits.
        return a, b, at, bt

    model = wootz.compile(export(each_layout(torch._int_mm), *inputs(*SIZES[0]), dynamic=ALL_DYNAMIC))
    for sizes in SIZES:
        assert_same(model(*inputs(*sizes)), each_layout(lambda a, b: a.int() @ b.int())(*inputs(*sizes)))


@pytest.mark.parametrize(
    "dtype",
    sampled([torch.float32, torch.bfloat16, torch.float64, torch.int32], [torch.float32, torch.int32]),
    ids=str,
)
def test_degenerate_products(dtype):
    def products(a, v, tiny):
        square = a[:, :70]
        return (
            (v @ v, square @ v, square.T @ v, v @ a, v @ square.T),
            (square @ a[:, :3], square.T @ a[:, :3], a[:, :2] @ a[:2], a[:, :1] @ a[:1]),
            (torch.einsum("bd,bd->b", a, a), tiny @ tiny.mT),
        )

    inputs = matrix(dtype, 70, 131), matrix(dtype, 70), matrix(dtype, 19, 5, 6)
    assert_same(wootz.compile(export(products, *inputs))(*inputs), products(*inputs), rtol=0, atol=0)


def test_float64_layers_with_epilogues():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 7, 3), torch.nn.Tanh(), torch.nn.Linear(9, 75), torch.nn.ReLU()
    check(torch.nn.Sequential(*layers).double(), random(2, 3, 8, 11, dtype=torch.float64))


def test_results_have_the_same_bits_on_any_threads():
    inputs = random(30, 900), random(900, 128)
    model = wootz.compile(export(lambda a, b: (a @ b, a.double() @ b.double()), *inputs))
    wootz.set_threads(1)
    alone = model(*inputs)
    for threads in (16, 3, 2):
        wootz.set_threads(threads)
        assert_same(model(*inputs), alone, rtol=0, atol=0)


def test_alpha_does_not_scale_a_product_of_no_terms():
    def sums(x, a, b):
        return (
            torch.addmm(x, a, b, alpha=math.inf),
            torch.addmv(x[:, 0], a, b[:, 0], alpha=math.nan),
            torch.baddbmm(x[None], a[None], b[None], beta=2, alpha=math.inf),
            torch.addbmm(x, a[None], b[None], alpha=-math.inf),
        )

    check(sums, random(2, 3), random(2, 0), random(0, 3))


def test_a_short_sum_rounds_each_multiply_add_once():
    # The second product is 1 + 2^-11 + 2^-24, whose last term is lost if it is rounded before it is added.
    left = torch.tensor([[-1, 1 + 2**-12]]).repeat(7, 1)
    right = torch.tensor([[1 + 2**-11], [1 + 2**-12]]).repeat(1, 40)

    class Product(torch.nn.Module):
        def forward(self, a, b):
            return a @ b

    result = wootz.compile(Product(), (left, right))(left, right)
    assert torch.equal(result, torch.full((7, 40), 2.0**-24))
