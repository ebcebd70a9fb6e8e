"""Sizes that Python computes with floats, against eager PyTorch over whole ranges."""

import math
import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from exports import COMMAND, Function, assert_same, compile_and_reread, export, random
from torch.export import Dim

import wootz

pytestmark = pytest.mark.filterwarnings("error::wootz.FallbackWarning")


def formulas(n):
    return [
        int(n * 0.7),
        int(n * 0.7 * 10),  # sympy makes this 7.0 * n, which differs at 3, 6, 12 and so on.
        int(n * 0.1 + 0.2 + 0.7),
        int(-n * 1.1) + 2 * n,
        math.ceil(n / 4),
        math.ceil(n * 1.1),
        math.floor(n / 0.1),
        math.floor(1000 / n),
        round(n / 2),
        round(n * 0.35),
        int(round(n * 0.025, 2) * 100),
        int(round(n * 2.5, -1)),
        int(n**0.5),
        int(n ** (1 / 3)),
        math.ceil(math.sqrt(n)),
        2 ** math.ceil(n / 500),
        int(max(n * 0.3, 20.5)),
        int(min(n * 0.3, 500 / n) * 3),
        int(abs(50.5 - n * 0.7)),
    ]


def lengths(x):
    return [x.new_ones(size + 2) for size in formulas(x.shape[0])]


def test_an_export_gets_pythons_sizes(tmp_path):
    # Only strict tracing follows int() and math.sqrt().
    program = torch.export.export(
        Function(lengths), (torch.ones(100),), dynamic_shapes=(({0: Dim.DYNAMIC},),), strict=True
    )
    compile_and_reread(program).save(tmp_path / "model.wootz")
    assert b"float_sizes" in (tmp_path / "model.wootz").read_bytes()
    model = wootz.load(tmp_path / "model.wootz")
    for n in range(2, 1500):
        assert [len(x) - 2 for x in model(np.ones(n, np.float32))] == formulas(n), n


def test_the_backend_gets_pythons_sizes():
    torch.compiler.reset()
    compiled = torch.compile(lengths, backend="wootz", dynamic=True, fullgraph=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for n in range(100, 400):
            assert [len(x) - 2 for x in compiled(torch.ones(n))] == formulas(n), n


def test_integers_that_no_float_holds():
    def function(x, k):
        return x + int(k / 3), x + math.floor(k * 0.5), x + math.ceil(math.log2(k))

    torch.compiler.reset()
    compiled = torch.compile(function, backend="wootz", dynamic=True, fullgraph=True)
    x = torch.zeros(2, dtype=torch.int64)
    for k in (7, 2**53 + 3, 2**60 + 129, 3 * 2**59 + 383):
        assert_same(compiled(x, k), function(x, k))


def test_floats_as_values_and_sizes_from_data():
    def function(x, k):
        n = x.shape[0]
        count = k.item()
        torch._check(count >= 0)
        return x * round(-n / 7, 1), x.new_ones(torch.sym_int(count * 0.7 * 10))

    model = compile_and_reread(export(function, random(9), torch.tensor(5), dynamic=({0: Dim.DYNAMIC}, None)))
    for n in range(2, 40):
        assert_same(model(random(n), torch.tensor(n)), function(random(n), torch.tensor(n)))
    wootz.check(export(function, random(9), torch.tensor(5), dynamic=({0: Dim.DYNAMIC}, None)))


def test_guards_compare_floats():
    def holds(n):
        return n * 0.1 > 0.3 and n**0.5 - 1e-7 * n < 9 and int(n * 0.7) != 63 and n / 3 < 1e20

    model = wootz.compile(
        export(lambda x: x + 1 if holds(x.shape[0]) else x, torch.ones(10), dynamic=({0: Dim.AUTO},))
    )
    for n in range(2, 100):
        # int() has fixed its result.
        if holds(n) and int(n * 0.7) == 7:
            assert_same(model(torch.ones(n)), torch.full((n,), 2.0))
        else:
            with pytest.raises(wootz.Error, match="exported on the condition"):
                model(torch.ones(n))


def test_same_padding_stays_integer_arithmetic(tmp_path):
    weight = random(2, 2, 3)

    def same(x):
        for _ in range(2):
            n = x.shape[2]
            padding = max((math.ceil(n / 2) - 1) * 2 + 3 - n, 0)
            x = F.conv1d(F.pad(x, (padding // 2, padding - padding // 2)), weight, stride=2)
        return x

    model = wootz.compile(export(same, random(1, 2, 99), dynamic=({2: Dim.AUTO},)))
    model.save(tmp_path / "model.wootz")
    assert b"float_sizes" not in (tmp_path / "model.wootz").read_bytes()
    for n in range(5, 100):
        assert_same(model(random(1, 2, n)), same(random(1, 2, n)), atol=1e-4, rtol=1e-4)


def test_text_takes_pythons_arithmetic(tmp_path):
    sizes = ["trunc(n * 0.7)", "floor(n // 0.1)", "round(n % 2.5 * 3)", "(n / 10 <= 7e-1)", "pow(3, n % 5)"]
    nodes = [f'%{i} = fill_size {size} : int64[]\noutput "y{i}" = %{i}' for i, size in enumerate(sizes)]
    head = 'wootz-ir 1\ngraph "forward" {\nsymbol n in [0, inf]\n%x = input "x" : float32[n]'
    (tmp_path / "sizes.wir").write_text("\n".join([head, *nodes, "}\n"]))
    model = wootz.compile(tmp_path / "sizes.wir")
    for n in range(200):
        expected = [int(n * 0.7), n // 0.1, round(n % 2.5 * 3), n / 10 <= 0.7, 3 ** (n % 5)]
        assert [int(y) for y in model(np.ones(n, np.float32))] == expected, n

    (tmp_path / "sizes.wir").write_text(f"{head}\n%y = fill_size n * 0.5 : int64[]\n}}\n")
    refused = subprocess.run([COMMAND, "opt", tmp_path / "sizes.wir"], capture_output=True, text=True)
    assert "a float stands where an integer is needed" in refused.stderr


@pytest.mark.parametrize(
    "size", [lambda n: int(n * 0.7), lambda n: int(n**0.5), lambda n: int(math.sqrt(n)), lambda n: int(n / 4)]
)
def test_a_module_keeps_the_int_of_a_float_dynamic(size):
    model = wootz.compile(
        Function(lambda x: x.new_ones(size(x.shape[0]))),
        (torch.ones(20),),
        dynamic_shapes=(({0: Dim.DYNAMIC},),),
    )
    for n in (10, 33, 170):
        assert len(model(torch.ones(n))) == size(n)
