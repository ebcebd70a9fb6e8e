"""vmap, scan and map in an export."""

import pytest
import torch
import torch.nn.functional as F
from exports import assert_same, check, export, random
from torch import vmap
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops.scan import scan

import wootz

DYNAMIC = torch.export.Dim.DYNAMIC


def mapped(x, w, ids):
    """x is [n, 3, 4], w is [4, 4], and ids are [n, 2]."""
    rows = torch.arange(x.shape[0])

    def written(one, where):
        result = one.new_zeros(3, 4)
        result.index_put_((where,), one[:2])
        result[0].add_(1)
        return result

    return (
        vmap(lambda one: (one @ w).softmax(-1) + one.sum())(x),
        vmap(lambda a, b: a @ b.T, in_dims=(1, None))(x, w),
        vmap(lambda one: one, in_dims=1, out_dims=1)(x),
        vmap(lambda one: F.conv2d(w[None], one[None, None, :2]))(x),
        vmap(lambda one: (w @ one.T, one @ one.T, w.sum()))(x),
        vmap(vmap(lambda i, j: (i >= j) & (ids[i, 0] > 0), in_dims=(None, 0)), in_dims=(0, None))(rows, rows),
        vmap(lambda one, where: (one[where], w[where], written(one, where)))(x, ids),
        vmap(lambda one: torch.cat([F.pad(one, (1, 2)).cumsum(1), one.sort(0)[0].flip(1)], 1))(x),
        vmap(lambda one: one[1].argmax())(x),
    )


def inputs(n):
    return random(n, 3, 4), random(4, 4), (torch.arange(2 * n) % 3).view(n, 2)


def test_vmap(tmp_path):
    program = export(mapped, *inputs(5))
    torch.export.save(program, tmp_path / "model.pt2")
    model = wootz.compile(tmp_path / "model.pt2")
    assert_same(model(*inputs(5)), mapped(*inputs(5)))
    result = wootz.check(program)
    assert result and "reaches no result" not in str(result), result


def test_vmap_over_a_dynamic_batch():
    def function(x):
        return vmap(lambda a: vmap(lambda b: (a - 2 * b).sum())(x))(x)

    check(
        function, random(4, 3), dynamic=({0: DYNAMIC, 1: DYNAMIC},), also=[(random(1, 5),), (random(7, 2),)]
    )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_layers_and_a_decomposed_operator_under_vmap():
    def function(q, kv):
        attended = F.scaled_dot_product_attention(q, kv, kv)
        return torch.trapezoid(attended), F.conv2d(q, kv[..., :2, :2])

    check(vmap(function, in_dims=(1, None)), random(2, 3, 2, 5, 4), random(2, 2, 6, 4))


@pytest.mark.parametrize(
    "function",
    [lambda x: vmap(lambda row: row.add_(1) * 2)(x), lambda x: (vmap(lambda row: row[0])(x).zero_(), x + 1)],
)
def test_a_write_across_vmap_is_refused(function):
    with pytest.raises(wootz.Error, match="writes to an argument of vmap"):
        wootz.compile(export(function, random(2, 3)))


def scanned(x, w):
    def step(carry, pair):
        state = (carry["state"] @ w + pair[0]).tanh()
        return {"state": state, "count": carry["count"] + 1}, (state * pair[1], torch.trapezoid(state))

    start = {"state": torch.zeros(3), "count": torch.tensor(0)}
    return (
        scan(step, start, (x, x.flip(1))),
        scan(lambda total, one: (total + one.sum(), total * one), torch.ones(()), x, dim=1, reverse=True),
        map_rows(lambda row, w: row @ w, x, w),
    )


def test_scan_and_map():
    w = random(3, 3)
    program = export(scanned, random(4, 3), w, dynamic=({0: DYNAMIC}, None))
    model = wootz.compile(program)
    for length in (4, 9, 1):
        assert_same(model(random(length, 3), w), program.module()(random(length, 3), w))
    assert_same(model(random(4, 3), w)[2], random(4, 3) @ w)
    assert wootz.check(program)


def test_flex_attention_is_refused_by_name():
    from torch.nn.attention.flex_attention import flex_attention

    program = export(lambda q: flex_attention(q, q, q), random(1, 1, 16, 16))
    with pytest.raises(wootz.Error, match=r"calls flex_attention.*scaled_dot_product"):
        wootz.compile(program)
