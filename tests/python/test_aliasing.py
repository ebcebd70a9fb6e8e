"""Which tensors share memory, what depends on strides, and the forms of operators that write to arguments."""

import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from exports import COMMAND, Function, assert_same, check, compile_and_reread, export, random
from torch.export import Dim

import wootz


def transposed(x):
    return x.mT.contiguous().mT


def test_a_write_through_einsum_reaches_its_operand():
    def model(x):
        y, z = x * 2, x * 1
        torch.einsum("ii->i", y).zero_()
        torch.einsum("ij->ji", z)[0].fill_(-1)
        return y.diagonal(), z[:, 0]

    x = torch.arange(9.0).view(3, 3)
    assert_same(wootz.compile(export(model, x))(x), (torch.zeros(3), -torch.ones(3)))


def test_a_write_to_a_result_reaches_the_operand_where_it_does_in_eager():
    operators = [
        *(lambda x, e=e: torch.einsum(e, x) for e in ("ij", "ji", "...i->i...", "ii->i", "ii", "ij->i")),
        *(torch.positive, torch.real, torch.conj, torch.conj_physical, torch.resolve_neg, torch.ravel),
        *(torch.atleast_1d, torch.atleast_3d, torch.flatten, torch.round, torch.nan_to_num, torch.block_diag),
        lambda x: torch.einsum("ij->j", x[:1]),
        lambda x: F.dropout(x, training=False),
        lambda x: F.alpha_dropout(x, training=False),
        lambda x: x.to(torch.float32),
        lambda x: x.to(torch.float32, copy=True),
        lambda x: x.T.to(memory_format=torch.contiguous_format),
        lambda x: x[None, None].to(memory_format=torch.channels_last),
        lambda x: x[None, None].contiguous(memory_format=torch.channels_last),
        lambda x: x.type_as(x),
        lambda x: x[:, 0].ravel(),
        lambda x: x[:, 0].flatten(),
        lambda x: x.sum_to_size(3, 3),
        lambda x: x[:1].sum_to_size(3),
        lambda x: torch.broadcast_tensors(x, x[0])[0],
        lambda x: torch.cartesian_prod(x[0]),
        lambda x: torch.meshgrid(x[0], indexing="ij")[0],
        lambda x: x.diff(0),
        lambda x: x.rot90(0),
        lambda x: x.tile(1),
        lambda x: F.pad(x, (0, 0)),
        lambda x: torch.cat([x]),
    ]

    def model(x):
        operands = [x + i for i in range(len(operators))]
        for operator, operand in zip(operators, operands, strict=True):
            operator(operand).neg_()
        return operands

    check(model, random(3, 3))


class WritesContiguous(torch.nn.Module):
    def forward(self, x):
        y = x.contiguous()
        y += 1
        return x * 1


@pytest.mark.parametrize("source", ["module", "export"])
@pytest.mark.parametrize("example", [torch.zeros(2, 3), torch.zeros(3, 2).T], ids=["dense", "transposed"])
def test_other_strides_are_refused_where_a_write_shows_them(source, example):
    if source == "module":
        model = wootz.compile(Function(WritesContiguous().forward), (example.clone(),))
    else:
        model = compile_and_reread(torch.export.export(WritesContiguous(), (example.clone(),)))
    other = transposed(example) if example.is_contiguous() else example.contiguous()
    assert_same(model(example.clone()), torch.full((2, 3), float(example.is_contiguous())))
    for x in (other, other.numpy()):
        with pytest.raises(wootz.Error, match=r"must have the strides \[\d, \d\].* but has \[\d, \d\]"):
            model(x)
    assert not other.any()


def test_a_question_about_the_layout_holds_for_every_call():
    def writes(x):
        y = x if x.is_contiguous() else x.contiguous()
        y += 1
        return x * 1

    functions = {
        "writes": writes,
        "stride": lambda x: x * (x + 1).stride(0),
        "branch": lambda x: x * 2 if x.is_contiguous() else x * 3,
        "order": lambda x: x + x.dim_order()[0],
        "identity": lambda x: x * 2 if x.contiguous() is x else x * 3,
        "offset": lambda x: x + x.storage_offset(),
    }
    model = wootz.compile(
        {name: Function(f) for name, f in functions.items()}, {name: (random(2, 3),) for name in functions}
    )
    x = random(2, 3)
    for name, function in functions.items():
        assert_same(model.entry(name)(x.clone()), function(x.clone()))
        with pytest.raises(wootz.Error, match=r"must have the (strides|storage offset)"):
            model.entry(name)(random(3, 3)[1:] if name == "offset" else transposed(x))


def test_an_example_with_gaps_can_be_asked_for_its_strides():
    x = random(2, 6)[:, 1::2]
    model = wootz.compile(Function(lambda x: x * x.stride(0) + x.storage_offset()), (x,))
    assert_same(model(x), x * 6 + 1)
    with pytest.raises(wootz.Error, match=r"must have the strides \[6, 2\]"):
        model(random(2, 4)[:, 1:])


def test_size_1_is_refused_where_it_changes_the_answer_to_a_question():
    class Model(torch.nn.Module):
        def forward(self, x):
            return x * 2 if x.T.is_contiguous() else x * 3

    model = wootz.compile(Model(), (random(2, 3),), dynamic_shapes=[{0: Dim("batch")}])
    assert_same(model(torch.ones(4, 3)), torch.full((4, 3), 3.0))
    with pytest.raises(wootz.Error, match="makes a copy and no view"):
        model(torch.ones(1, 3))


def test_harmless_questions_and_views_of_computed_tensors_take_any_strides():
    class Model(torch.nn.Module):
        def forward(self, x):
            y, mask = x + 1, torch.zeros_like(x)
            y.view(-1, 5)[:, 0] = 0
            mask.view(2, -1)[:, 0] = 1
            if not x.is_contiguous():
                x = x.contiguous()
            return y, mask, x.view(-1) * 2

    model = wootz.compile(Model(), (random(2, 4, 5, 5),))
    for x in (random(2, 4, 9, 9)[:, :, :5, :5], random(1, 4, 5, 5).expand(2, 4, 5, 5)):
        assert_same(model(x), Model()(x))


def test_as_strided_needs_the_layout_of_the_example(tmp_path):
    def model(x, y):
        return x.as_strided((3,), (2,)), (y * 2).as_strided((2,), (1,), 1), y.as_strided((2,), (1,), 1)

    x, y = transposed(random(2, 3)), random(2, 3)
    check(model, x, y).save(tmp_path / "m.wootz")
    loaded = wootz.load(tmp_path / "m.wootz")
    assert_same(loaded(x, y), model(x, y))
    with pytest.raises(wootz.Error, match=r"'inputs_1' must have the strides \[3, 1\]"):
        loaded(x, transposed(y))
    with pytest.raises(wootz.Error, match=r"'inputs_1' must have the storage offset 0.* but has 3"):
        loaded(x, random(3, 3)[1:])

    def run(*arrays):
        paths = [tmp_path / f"{i}.npy" for i in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array.numpy())  # In Fortran order if it is transposed.
        command = [
            COMMAND,
            "run",
            tmp_path / "m.wootz",
            "-i",
            paths[0],
            "-i",
            paths[1],
            "-o",
            tmp_path / "out",
        ]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(x, y).returncode == 0
    assert_same(torch.from_numpy(np.load(tmp_path / "out/output_0.npy")), model(x, y)[0])
    assert "'inputs_0' must have the strides [1, 2]" in run(x.contiguous(), y).stderr
    assert "'inputs_1' must have the strides [3, 1]" in run(x, transposed(y)).stderr


def test_a_check_lays_its_inputs_out_like_the_example():
    x = transposed(random(2, 3))
    assert wootz.check(export(lambda x: x.as_strided((3,), (2,)) + x.add_(1), x), (x,))


def test_size_1_is_refused_only_where_it_turns_a_copy_into_a_view():
    def writes_to(copy):
        def model(x):
            y = x + 0
            copy(y).add_(1)
            return y

        return export(model, torch.zeros(2, 3, 4), dynamic=[{0: Dim("batch")}])

    model = wootz.compile(
        {
            "contiguous": writes_to(lambda y: y.transpose(0, 1).contiguous()),
            "reshape": writes_to(lambda y: y.transpose(0, 1).reshape(-1)),
            "sum": writes_to(lambda y: y.sum_to_size(1, 3, 4)),
            "integers": export(
                lambda x: x.sum_to_size(1, 3), torch.zeros(2, 3).char(), dynamic=[{0: Dim("batch")}]
            ),
            "always_copies": writes_to(lambda y: y.mT.contiguous()),
        }
    )
    for entry in map(model.entry, ["contiguous", "reshape", "sum"]):
        assert not entry(torch.zeros(5, 3, 4)).any()
        with pytest.raises(wootz.Error, match=r"makes a copy and no view.*\.py:\d+.* = 1 \(axis 0"):
            entry(torch.zeros(1, 3, 4))
    with pytest.raises(wootz.Error, match="has something to sum"):  # Eager would give int8, and not int64.
        model.entry("integers")(torch.zeros(1, 3).char())
    assert not model.entry("always_copies")(torch.zeros(1, 3, 4)).any()


def test_any_strides_and_sizes_are_taken_where_nothing_shows_them():
    class Model(torch.nn.Module):
        def forward(self, x, total):
            total += x
            alone = (x * 2).T.reshape(-1).add_(1)
            product = x @ torch.ones(3, 3)
            product.view(-1)[0] = 7
            before = x * 3
            before[0] = 1
            return alone, product, before.reshape(-1) + 1, x.contiguous().as_strided((2,), (2,))

    batch = {0: Dim("batch")}
    model = wootz.compile(Model(), (random(2, 3), torch.zeros(2, 3)), dynamic_shapes=[batch, batch])
    for x in (random(1, 3), random(3, 4).T, random(4, 6)[:, ::2], random(1, 3).expand(4, 3)):
        ours, theirs = transposed(torch.ones(x.shape)), transposed(torch.ones(x.shape))
        assert_same((model(x, ours), ours), (Model()(x, theirs), theirs))
    with pytest.raises(wootz.Error, match="'total', but its elements share memory"):
        model(random(2, 3), torch.zeros(4).unfold(0, 3, 1))


class WithBuffer(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("buffer", torch.zeros(1, 3))

    def forward(self, x):
        self.function(x, self.buffer)
        return x + 1, self.buffer + 1


@pytest.mark.parametrize(
    "change",
    [
        lambda x, buffer: x.t_(),
        lambda x, buffer: x.add_(1).float().transpose_(0, 1),
        lambda x, buffer: x.contiguous().t_(),
        lambda x, buffer: x.resize_(2, 2),
        lambda x, buffer: x.as_strided_((2, 2), (1, 2)),
        lambda x, buffer: x.set_(x * 2),
        lambda x, buffer: setattr(x, "data", x * 2),
        lambda x, buffer: buffer.t_(),
        lambda x, buffer: buffer.squeeze_(0),
        lambda x, buffer: buffer.unsqueeze_(0),
        lambda x, buffer: torch.neg(x[0], out=buffer),
    ],
)
def test_a_lasting_change_of_shape_is_refused(change):
    with pytest.raises(wootz.Error, match=r"\.py:\d+: (it changes the shape|it would resize|not supported)"):
        wootz.compile(WithBuffer(change), (random(3, 3),))


def test_other_changes_of_shape_are_taken():
    def change(x, buffer):
        x.t_()[0].zero_()
        x.t_()
        x.detach().t_()[1].fill_(2)
        x.view(3, 3).unsqueeze_(0).add_(1)

    check(WithBuffer(change), random(3, 3))


def test_out_arguments():
    def model(x, small, into):
        def empty(dtype=torch.float32):
            return torch.empty(0, dtype=dtype)

        rows = torch.zeros_like(x)
        torch.sum(x, 0, out=rows[0])
        torch.cumsum(x, 1, out=into)
        torch.add(into, x, alpha=2, out=into)
        return [
            rows,
            torch.matmul(x, x.T, out=empty()),
            torch.cat([x, small], out=empty(torch.float64)),
            tuple(torch.max(x, 1, out=(empty(), empty(torch.int64)))),
            tuple(torch.sort(x, out=(empty(), empty(torch.int64)))),
            torch.max(x, -x, out=empty()),
            torch.where(x > 0, x, -x, out=empty()),
            torch.xlogy(x, x.abs(), out=empty()),
            torch.outer(small[0], small[0], out=empty(torch.int32)),
            torch.gt(x, 0, out=empty()),
            torch.mul(x, 1e38, out=empty(torch.float64)).isinf(),
            torch.add(small, small, out=empty(torch.int32)),
            torch.mul(small, 2, out=empty()),
            torch.div(small, 7, out=empty()),
            torch.div(small, 7, rounding_mode="floor", out=empty()),
            torch.sum(small, 1, out=empty(torch.int8)),
        ]

    def inputs(rows):
        return random(rows, 3) * 9, torch.full((rows, 3), 100, dtype=torch.int8), torch.zeros(rows, 3)

    check(model, *inputs(2), dynamic=[{0: Dim.AUTO}] * 3, also=[inputs(5)])


def test_foreach_operators():
    def model(a, b):
        both = [a, b]
        sums = torch._foreach_add(both, both, alpha=2)
        torch._foreach_mul_(sums, [2.0, 3.0])
        torch._foreach_addcdiv_(both, sums, torch._foreach_exp(both), 0.5)
        torch._foreach_lerp_(both, sums, 0.25)
        torch._foreach_clamp_min_(both, -1)
        copies = [torch.empty_like(x) for x in both]
        torch._foreach_copy_(copies, sums)
        torch._foreach_zero_([sums[0][0]])
        return [
            *(sums, copies, torch._foreach_norm(both, 1), torch._foreach_max(both)),
            *(torch._foreach_maximum(both, 0.5), torch._foreach_div(both, b[0]), torch._foreach_pow(2, both)),
            *(torch._foreach_clamp_max(both, sums), torch._foreach_lerp(both, sums, copies)),
        ]

    check(lambda a, b: [list(x) for x in model(a, b)], random(2, 3), random(4))


def test_writes_through_a_view_of_another_dtype():
    def model(x, flags):
        bits = x.view(torch.int32)
        x.add_(1)
        bits[0] ^= -(2**31)
        halves = x * 3
        halves[:, 2:].view(torch.int16)[:, ::2] = 0
        before = halves * 1
        halves.view(torch.int64).T[0].zero_()
        flags.view(torch.bool)[0] = True
        return bits, before, halves, bits.as_strided((2,), (3,))

    def inputs(rows):
        return random(rows, 4), torch.tensor([0, 7, 0], dtype=torch.uint8)

    check(model, *inputs(2), dynamic=[{0: Dim.AUTO}, None], also=[inputs(5)])
    with pytest.raises(wootz.Error, match="other bytes than 0 and 1"):
        wootz.compile(export(lambda x: (x > 0).view(torch.uint8).add_(1), random(3)))


@pytest.mark.parametrize(
    "use", [lambda result: (), lambda result: (result + 1)[:1]], ids=["unused", "sliced"]
)
def test_an_operation_raises_whatever_becomes_of_its_result(use):
    def model(x, read, written, divisors):
        copy = x.clone()
        copy[written] = 1
        return x + 1, use(x[read]), use(copy), use(x // divisors)

    x, good = torch.arange(4), [torch.tensor([0, -4]), torch.tensor([3, -1]), torch.tensor([1, 2, 3, 4])]
    compiled = check(model, x, *good)
    for place, bad in [(0, [0, 4]), (0, [0, -5]), (1, [0, 4]), (2, [1, 1, 1, 0])]:
        operands = [*good[:place], torch.tensor(bad), *good[place + 1 :]]
        with pytest.raises((IndexError, RuntimeError)):
            model(x, *operands)
        with pytest.raises(wootz.Error, match=r"(index|floor_divide).*\.py:\d+"):
            compiled(x, *operands)


def test_a_contiguous_parameter_can_be_assigned_back():
    class Model(torch.nn.Linear):
        def forward(self, x):
            self.weight = self.weight.contiguous()
            return super().forward(x)

    model, x = Model(3, 3).requires_grad_(False), random(4, 3)
    assert_same(wootz.compile(model, (x,))(x), model(x))
