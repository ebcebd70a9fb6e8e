"""Corners where compilers have shipped wrong answers, with the right values written out."""

import locale
import subprocess
from math import inf, nan

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from exports import assert_same, check, export, random
from torch import tensor

import wootz

# A tail alone, a vector and a tail, and enough for several threads.
lengths = pytest.mark.parametrize("length", [3, 17, 65537])


def expect(function, inputs, expected):
    exact = {"rtol": 0, "atol": 0}
    assert_same(function(*(x.clone() for x in inputs)), expected, **exact)
    assert_same(wootz.compile(export(function, *inputs))(*inputs), expected, **exact)


def cycle(values, length, dtype=None):
    return tensor(values, dtype=dtype).repeat(length)[:length].clone()


@lengths
def test_nan_propagates(length):
    row = cycle([5.0, 7.0], length)
    row[length // 2] = nan
    expect(
        lambda a, b, row: (torch.maximum(a, b), torch.minimum(a, b), a.relu(), row.amax(), row.amin()),
        (cycle([nan, 3], length), cycle([3, nan], length), row),
        (cycle([nan], length), cycle([nan], length), cycle([nan, 3], length), tensor(nan), tensor(nan)),
    )


@lengths
def test_argmax_takes_nan_and_then_the_first(length):
    inputs = cycle([2, nan, 9], length), cycle([3.0, 8, 8, 1], length)
    expect(lambda a, b: (a.argmax(), b.argmax()), inputs, (tensor(1), tensor(1)))


@lengths
def test_integer_division_rounds_down(length):
    inputs = cycle([-9, 9], length), cycle([4, -4], length)
    expect(lambda a, b: (a // b, a % b), inputs, (cycle([-3], length), cycle([3, -3], length)))


@lengths
def test_integer_division_does_not_trap(length):
    def ints(*values):
        return cycle(values, length, torch.int32)

    expect(
        lambda a, b, smallest, minus_one: (a % b, smallest // minus_one),
        (ints(10, 11, 12, 13, 14), ints(4), ints(-(2**31)), ints(-1)),
        (ints(2, 3, 0, 1, 2), ints(-(2**31))),
    )


def test_integer_division_by_zero_is_an_error():
    model = wootz.compile(export(lambda a, b: a // b, tensor([6, 8]), tensor([2, 2])))
    with pytest.raises(wootz.Error, match=r"floor_divide.*\.py:\d+"):
        model(tensor([6, 8]), tensor([2, 0]))
    assert model(tensor([6, 8]), tensor([3, 2])).tolist() == [2, 4]


@lengths
def test_16_bit_floats_round_inside_a_kernel(length):
    inputs = cycle([2049.0], length), cycle([256], length, torch.bfloat16)
    expect(
        lambda a, b: (a.half().float(), b + 1 == b), inputs, (cycle([2048.0], length), cycle([True], length))
    )


def test_long_sums_do_not_stall():
    inputs = torch.ones(1024, dtype=torch.bfloat16), torch.ones(2**25)
    expect(lambda a, b: (a.sum(), b.sum()), inputs, (tensor(1024, dtype=torch.bfloat16), tensor(33554432.0)))


def test_layer_norm_survives_a_large_mean():
    x = tensor([30000.0, 30002, 30000, 30002])
    model = wootz.compile(export(lambda x: F.layer_norm(x, (4,)), x))
    assert_same(model(x), tensor([-1.0, 1, -1, 1]) * 0.999995, rtol=1e-6, atol=0)


@lengths
def test_times_zero_is_not_zero(length):
    expect(lambda x: x * 0, (cycle([inf, nan, 6], length),), cycle([nan, nan, 0], length))


@lengths
def test_constants_keep_every_bit(length):
    expected = cycle([0x3EAAAAAB], length, torch.int32).view(torch.float32)
    expect(lambda x: x * (1 / 3), (torch.ones(length),), expected)


def test_constants_ignore_a_decimal_comma(tmp_path, monkeypatch):
    before = locale.setlocale(locale.LC_NUMERIC)
    source = tmp_path / "source"
    source.write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n')
    # localedef complains about the missing categories, and writes the locale all the same.
    subprocess.run(["localedef", "-c", "-i", source, tmp_path / "comma"], capture_output=True, check=False)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("WOOTZ_CACHE_DIR", str(tmp_path / "cache"))
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma")
    except locale.Error:
        pytest.skip("localedef cannot build a locale with a decimal comma here")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        expect(
            lambda x: x * (1 / 3), (torch.ones(5),), cycle([0x3EAAAAAB], 5, torch.int32).view(torch.float32)
        )
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def test_masked_rows():
    mask = tensor([[True, True], [False, False]])
    expect(
        lambda q, v, mask, row: (F.scaled_dot_product_attention(q, q, v, mask), row.softmax(0)),
        (torch.zeros(1, 1, 2, 1), tensor([2.0, 6]).view(1, 1, 2, 1), mask, tensor([-inf, -inf])),
        (tensor([4.0, 0]).view(1, 1, 2, 1), tensor([nan, nan])),
    )


@lengths
def test_a_copy_reads_before_it_writes(length):
    x = torch.arange(1.0, length + 1)
    backwards = torch.arange(float(length), 0, -1)
    expect(lambda x: x.copy_(x.flip(0)), (x,), backwards)
    assert torch.equal(x, backwards)


def test_empty_sums_are_zero():
    def function(a, b):
        return a @ b, a.sum(1)

    expect(function, (torch.ones(2, 0), torch.ones(0, 3)), (torch.zeros(2, 3), torch.zeros(2)))
    inner = torch.export.Dim("inner")
    model = wootz.compile(export(function, random(2, 4), random(4, 3), dynamic=[{1: inner}, {0: inner}]))
    model(random(2, 4), random(4, 3))  # Leaves the buffers dirty.
    assert_same(model(torch.ones(2, 0), torch.ones(0, 3)), (torch.zeros(2, 3), torch.zeros(2)))


def test_float16_attention_does_not_overflow():
    q = torch.full((1, 1, 1, 64), 40, dtype=torch.float16)
    v = torch.full_like(q, 3)
    expect(lambda q, v: F.scaled_dot_product_attention(q, q, v), (q, v), v)


def test_inputs_are_read_by_their_strides():
    def function(x):
        return x.flatten(1) * 2

    layouts = [
        random(2, 3, 4, 5),
        random(2, 3, 4, 5).contiguous(memory_format=torch.channels_last),
        random(2, 3, 5, 4).mT,
        random(2, 4, 4, 10)[:, 1:, :, ::2],
        random(1, 3, 1, 5).expand(2, 3, 4, 5),
    ]
    for example in layouts[:2]:
        model = wootz.compile(export(function, example))
        for x in layouts:
            assert torch.equal(model(x), function(x))


def test_a_bad_index_is_an_error_and_the_next_call_works():
    table = random(4, 65536)
    model = wootz.compile(export(lambda table, rows: F.embedding(rows, table), table, tensor([0, 1, 2])))
    for bad in (4, -1, 2**40):
        with pytest.raises(wootz.Error, match=r"embedding.*\.py:\d+"):
            model(table, tensor([0, 1, bad]))
    assert torch.equal(model(table, tensor([3, 0, 3])), table[[3, 0, 3]])


def test_a_sum_of_one_negative_zero_is_positive():
    expect(
        lambda x: (1 / x.sum(1), 1 / x.mean(1), 1 / x.cumsum(1), 1 / x.prod(1)),
        (tensor([[-0.0]]),),
        (tensor([inf]), tensor([inf]), tensor([[inf]]), tensor([-inf])),
    )


def test_offsets_beyond_32_bits():
    table = np.zeros((65537, 32768), np.int8)  # Only the pages that are touched take memory.
    table[-1] = np.arange(32768) % 100
    rows = tensor([65536, 0])

    def read(table, rows):
        return table[rows], table[-1] + 1, table[::32768, 5]

    model = wootz.compile(
        export(read, torch.empty(table.shape, dtype=torch.int8, device="meta"), rows.to("meta"))
    )
    assert_same(model(torch.from_numpy(table), rows), read(torch.from_numpy(table), rows))


def test_cosine_similarity_normalises_each_operand_in_its_own_dtype():
    check(F.cosine_similarity, random(4, 5, dtype=torch.bfloat16), random(4, 5).flip(0))


def test_the_largest_of_rank_0_is_at_0():
    expect(lambda x: (x.argmax(0), x.argmin(-1)), (tensor(5.0),), (tensor(0), tensor(0)))
