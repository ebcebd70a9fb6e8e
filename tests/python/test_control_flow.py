"""torch.cond, while_loop, and sizes that depend on data."""

import math

import pytest
import torch
from exports import assert_same, both_forms, check, export, random
from torch._higher_order_ops.while_loop import while_loop

import wootz

ROWS = ({0: torch.export.Dim.DYNAMIC},)


class Router(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.small, self.large = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)

    def forward(self, x):
        y, z = torch.cond(
            x.sum() > 0,
            lambda x: (self.small(x) * x.shape[0], x.argmax(1)),
            lambda x: (torch.cond(x[0, 0] > 0, torch.sin, self.large, (x,)), x.argmin(1)),
            (x,),
        )
        return torch.cond(x.shape[0] > 4, lambda y: y + 1, lambda y: y.softmax(0), (y,)), z


@both_forms
def test_cond(decomposed):
    x = random(5, 3).abs()
    first_positive = -x
    first_positive[0, 0] = 0.1
    also = [(-x,), (first_positive,), (x[:2],), (-x[:1],)]
    check(Router(), x, decomposed=decomposed, dynamic=ROWS, also=also)


@both_forms
def test_while_loop(decomposed):
    def collatz(x, number):
        def step(number, count, y):
            following = torch.where(number % 2 == 0, number // 2, 3 * number + 1)
            return following, count + 1, y * 0.5 + x

        return while_loop(lambda number, *_: number > 1, step, (number, torch.tensor(0), x.cos()))

    x = random(4, 3)
    also = [(x, torch.tensor(1)), (random(9, 3), torch.tensor(27))]
    model = check(collatz, x, torch.tensor(6), decomposed=decomposed, dynamic=(*ROWS, None), also=also)
    assert model(x, torch.tensor(27))[1] == 111


def test_the_branch_not_taken_cannot_fail(tmp_path):
    def lookup(table, index):
        return torch.cond(index[0] < 9, lambda: table[index], lambda: table[:1] * 0, ())

    table = random(4)
    wootz.compile(export(lookup, table, torch.tensor([1]))).save(tmp_path / "model.wootz")
    model = wootz.load(tmp_path / "model.wootz")
    assert model(table, torch.tensor([9])) == 0
    with pytest.raises(wootz.Error, match=r"index 8 is out of range .* aten\.index.* at .*\.py:\d+"):
        model(table, torch.tensor([8]))
    assert model(table, torch.tensor([2])) == table[2]


@both_forms
def test_sizes_from_masks(decomposed):
    def select(x):
        rows = x[x[:, 0] > 0]
        y = x.clone()
        y[x < 0] = x[x < 0] * 2
        return (
            rows.softmax(1) @ x.T,
            rows[rows > 1].sum(),
            x[:, x[0] > 0],
            (x > 0.5).nonzero(),
            torch.where(x > 1),
            x.masked_select(x[:, :1] > 0),
            rows.shape[0] + 1,
            y,
        )

    x = random(7, 3)
    also = [(-x.abs(),), (x.abs() + 2,), (random(3000, 3),), (x[:1],)]
    check(select, x, decomposed=decomposed, dynamic=ROWS, also=also, rtol=1e-5, atol=1e-5)


@both_forms
def test_sizes_from_numbers(decomposed):
    def use(x, numbers):
        count, shift = numbers.tolist()
        torch._check(count >= 0)
        torch._check(count <= 6)
        torch._check(count + shift >= 0)
        return x[:count] * 2, torch.arange(count + shift), count * shift

    x = random(6, 2)
    also = [(x, torch.tensor(numbers)) for numbers in ([0, 0], [6, -4], [1, 300])]
    model = check(use, x, torch.tensor([3, 1]), decomposed=decomposed, also=also)
    with pytest.raises(wootz.Error, match="7"):
        model(x, torch.tensor([7, 0]))
    assert_same(model(x, torch.tensor([2, 0])), use(x, torch.tensor([2, 0])))


def test_a_refusal_within_a_branch_is_listed_once():
    def either(x):
        return torch.cond(x.sum() > 0, lambda x: torch.poisson(x) + 1, torch.cos, (x,)) + 1

    with pytest.raises(wootz.Error, match=r"because of this operation:\n  aten\.poisson"):
        wootz.compile(export(either, random(3)))


def test_branches_of_different_sizes_are_refused():
    def either(x):
        return torch.cond(x.sum() > 0, lambda x: x[:2] + 1, torch.cos, (x,))

    with pytest.raises(wootz.Error, match=r"higher_order\.cond .* different sizes"):
        wootz.compile(export(either, random(3)))


def test_branches_agree_on_a_size_that_depends_on_data():
    def either(x):
        return torch.cond(x.sum() > 0, lambda y: y * 2, lambda y: y + 1, (x[x > 0],))

    check(either, torch.tensor([1.0, -2, 3]), also=[(torch.tensor([1.0, -2, -3]),)])


def test_a_loop_writes_the_row_that_it_counts():
    def doubled(x):
        def step(i, rows):
            rows, row = rows.clone(), i.item()
            rows[row] = x[row] * 2
            return i + 1, rows

        return while_loop(lambda i, rows: i < x.shape[0], step, (torch.tensor(0), torch.zeros_like(x)))[1]

    model = wootz.compile(export(doubled, random(4, 3), dynamic=ROWS))
    assert_same(model(random(6, 3)), random(6, 3) * 2)


def test_the_magnitude_of_a_number_from_data():
    model = wootz.compile(export(lambda x, k: x * abs(k.item()), random(3), torch.tensor(2)))
    assert_same(model(random(3), torch.tensor(-4)), random(3) * 4)


def test_a_rounding_that_pytorch_cannot_save():
    check(lambda x: x[: math.ceil(x.shape[0] / 3)], random(9), dynamic=({0: torch.export.Dim.AUTO},))


@pytest.mark.parametrize("count", [lambda x: x[x > 0].shape[0], lambda x: (x > 0).sum().item()])
def test_python_does_not_divide_by_zero(count):
    model = check(lambda x: x * (1 / count(x)), torch.ones(3))
    with pytest.raises(wootz.Error, match="the divisor is not zero"):
        model(-torch.ones(3))
