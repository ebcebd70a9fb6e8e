"""Sorting, searching, scattering and counting, where OpInfo does not reach: dynamic sizes, NaN, errors."""

import math

import pytest
import torch
from exports import assert_same, both_forms, check, export, random
from torch.export import Dim

import wootz

# Without a bound on a length, the steps of a search are a loop. With one, they are written out.
both_lengths = pytest.mark.parametrize(
    "length", [Dim.DYNAMIC, Dim("n", min=1, max=300)], ids=["any", "bounded"]
)


def integers(high, *shape):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(sum(shape)))


def with_nan(x):
    x = x.clone()
    x[0, 1::3] = math.nan
    x[-1, 0] = -math.inf
    return x


def test_order_statistics():
    def model(x):
        ties = x.nan_to_num(9, 9, -9).round()
        return (
            ties.sort(stable=True, descending=True),
            x.argsort(dim=0, stable=True),
            [x.topk(x.shape[1]).values, x.topk(1, largest=False).values],
            x.kthvalue(x.shape[1]).values,
            [x.median(1), x.nanmedian(1).values, ties.median(1), x.nanmedian(), ties.mode().values],
            x.quantile(torch.tensor([0.25, 1]), 1),
            x.nanquantile(0.5, 1, interpolation="higher"),
        )

    also = [(with_nan(random(3, n)),) for n in (1, 2, 70, 3000)] + [(torch.full((3, 4), math.nan),)]
    check(model, random(3, 8), dynamic=[{1: Dim.DYNAMIC}], also=also)


@both_lengths
def test_search(length):
    def model(rows, x):
        return (
            torch.searchsorted(rows, x),
            torch.bucketize(x, rows[0], right=True),
            torch.isin(x, rows.flip(1)),
        )

    def inputs(n):
        return with_nan((random(2, n) * 9).round()).sort().values, with_nan((random(2, 50) * 9).round())

    also = [inputs(n) for n in (1, 2, 255, 256, 300)]
    check(model, *inputs(7), dynamic=[{1: length}, None], also=also)


@both_lengths
def test_scatter_reductions(length):
    def model(x, index, source):
        return (
            {
                f"{how} {own}": x.scatter_reduce(1, index, source, how, include_self=own)
                for how in ("prod", "mean", "amax", "amin")
                for own in (False, True)
            },
            x.long().index_reduce(1, index[0], source.nan_to_num(0, 0, 0).long(), "amin"),
        )

    def inputs(n):
        return random(2, 9) * 3, integers(8, 2, n), with_nan(random(2, n) * 2)

    also = [inputs(n) for n in (1, 2, 65)] + [(random(2, 9), integers(1, 2, 33), random(2, 33).sign() * 2)]
    check(model, *inputs(7), dynamic=[None, {1: length}, {1: length}], also=also)


@both_forms
def test_sizes_from_counts(decomposed):
    def model(x, counts):
        return (
            x.unique(return_inverse=True, return_counts=True),
            x.unique(dim=0, return_inverse=True, return_counts=True),
            x.unique_consecutive(dim=0, return_inverse=True, return_counts=True),
            counts.unique_consecutive(),
            x.repeat_interleave(counts, 0),
            counts.bincount(minlength=2),
        )

    def inputs(n, high=3):
        return integers(2, n, 3).float(), integers(high, n)

    also = [inputs(1), inputs(200), inputs(4, high=1)]
    check(model, *inputs(7), decomposed=decomposed, dynamic=[{0: Dim.DYNAMIC}] * 2, also=also)


@both_forms
def test_slices_by_data(decomposed):
    def model(x, bounds, lengths):
        first, last = bounds.tolist()
        y = x.clone()
        y[first:last] *= 2
        return (
            x[first:last],
            x[:last].sort(0),
            y,
            x[first],
            x.split(lengths.tolist()),
            x.tensor_split(bounds),
            x.T.narrow(1, last % 3, 2),
        )

    def inputs(first, last, cut):
        return random(6, 2), torch.tensor([first, last]), torch.tensor([cut, 6 - cut])

    also = [inputs(-4, -1, 0), inputs(5, 2, 6), inputs(0, 99, 1), inputs(-6, -99, 3)]
    check(model, *inputs(1, 4, 2), decomposed=decomposed, also=also)


def test_writes_through_a_mask_measure_nothing(tmp_path):
    def model(x, mask, values):
        return (
            x.index_put((mask,), values),
            x.index_put((mask,), values[:, :1], accumulate=True),
            torch.ops.aten.index_put(x.T, (None, mask), values.T),
            x.index_put((mask[0],), values[0, 0]),
            x.masked_scatter(mask[:, None], values),
            mask.nonzero_static(size=3),
            x.repeat_interleave(mask.long(), 0, output_size=values.shape[0]),
        )

    def inputs(*mask):
        return random(len(mask), 2), torch.tensor(mask).bool(), random(sum(mask), 2)

    also = [inputs(0, 1), inputs(1, 1, 1, 0, 1)]
    dynamic = [{0: Dim.DYNAMIC}] * 3
    check(model, *inputs(1, 0, 1), dynamic=dynamic, also=also)

    def measures(function):
        wootz.compile(export(function, *inputs(1, 0, 1)), keep_intermediate="changed", dump_dir=tmp_path)
        return any("= measure" in stage.read_text() for stage in tmp_path.glob("*/*.wir"))

    assert not measures(model)
    assert measures(lambda x, mask, _: x[mask])


def test_errors_are_where_pytorch_has_them():
    operators = {
        "take": lambda x, i: x.take(i),
        "take_along_dim": lambda x, i: x.take_along_dim(i, 0),
        "put": lambda x, i: x.put(i, x[:2]),
        "index_fill": lambda x, i: x.index_fill(0, i, 1),
        "index_add": lambda x, i: x.index_add(0, i, x[:2]),
        "index_reduce": lambda x, i: x.index_reduce(0, i, x[:2], "prod"),
        "scatter_reduce": lambda x, i: x.scatter_reduce(0, i, x, "amax"),
        "searchsorted": lambda x, i: torch.searchsorted(x[:2], x, sorter=i),
        "max_unpool2d": lambda x, i: torch.ops.aten.max_unpool2d(x[None, None, :2], i[None, None], [2, 2]),
        "bincount": lambda x, i: i.bincount(),
        "repeat_interleave": lambda x, i: x[:2].repeat_interleave(i, output_size=2),
        "masked_scatter": lambda x, i: x[:2].masked_scatter(i != 1, x[:1]),
        "index_put": lambda x, i: x.index_put((torch.arange(4) <= i[0],), x[2:]),
        "quantile": lambda x, i: x.quantile(i / 4),
    }
    x, good = random(4), torch.ones(2, dtype=torch.int64)
    program = export(
        lambda x, *each: [f(x, i) for f, i in zip(operators.values(), each, strict=True)],
        x,
        *(good.clone() for _ in operators),
    )
    model = wootz.compile(program)
    for place, (name, function) in enumerate(operators.items()):
        for pair in ([0, 2], [3, 0], [4, 1], [5, 5], [-1, 3], [-4, 0], [0, -5]):
            each = [torch.tensor(pair) if other == name else good for other in operators]
            try:
                expected = function(x, each[place])
            except (IndexError, RuntimeError):
                with pytest.raises(wootz.Error, match=name):
                    model(x, *each)
            else:
                assert_same({name: model(x, *each)[place]}, {name: expected})
