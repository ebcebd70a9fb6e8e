"""What an export holds besides operators (weights, sizes, guards, state, nesting), and what is refused."""

import collections
import json
import re
import zipfile

import pytest
import torch
import torch.nn.functional as F
from exports import assert_same, both_forms, check, export, random
from torch import nn
from torch.export import Dim

import wootz


def saved(program, folder):
    path = folder / "model.pt2"
    torch.export.save(program, path)
    return path


def rewritten(path, change=None, compression=zipfile.ZIP_STORED):
    """A copy of an archive, in which change(name, document) has edited each JSON member."""
    copy = path.with_name("rewritten.pt2")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w", compression) as target:
        for name in source.namelist():
            data = source.read(name)
            if change and name.endswith(".json"):
                document = json.loads(data)
                change(name.rpartition("/")[2], document)
                data = json.dumps(document)
            target.writestr(name, data)
    return copy


def refusal(source):
    with pytest.raises(wootz.Error) as error:
        wootz.compile(source)
    return str(error.value)


class Weights(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(5, 4)
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.embedding.weight
        storage = random(6, 10)
        self.register_buffer("whole", storage)
        self.register_buffer("strided", storage.t()[1:9:2, 1:])
        self.register_buffer("offset", storage[2, 3:8])
        self.register_buffer("expanded", random(1, 5).expand(3, 5))
        self.register_buffer("empty", torch.zeros(0, 5))
        self.register_buffer("temporary", random(5), persistent=False)
        self.attribute = torch.tensor(3, dtype=torch.int8)

    def forward(self, ids):
        x = self.embedding(ids)
        y = self.head(x) + x @ self.strided + self.offset + self.expanded + self.temporary
        return torch.cat([y, self.empty]) * self.attribute + torch.tensor([1.0, 2, 3, 4, 5]), self.whole


@both_forms
def test_tied_strided_and_lifted_weights(decomposed):
    check(Weights(), torch.tensor([4, 0, 2]), decomposed=decomposed)


@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["misaligned", "deflated"]
)
def test_repacked_archive(compression, tmp_path):
    module, ids = Weights(), torch.tensor([4, 0, 2])
    path = rewritten(saved(export(module, ids), tmp_path), compression=compression)
    assert_same(wootz.compile(path)(ids), module(ids))


def test_one_package_serves_a_range():
    def model(x):
        n = x.shape[0]
        return (
            x.reshape(2 * n, 2),
            x.sum(0) * n**-0.5,
            x + n,
            x.new_ones(3 * n // 2 + n % 3 + 2),
            x[n - 1],
            2 * n,
        )

    model = check(
        model, random(5, 4), dynamic=[{0: Dim("n", min=2, max=9)}], also=[(random(n, 4),) for n in (1, 2, 9)]
    )
    with pytest.raises(wootz.Error, match="10"):
        model(random(10, 4))


def test_sizes_through_floats():
    def model(x):
        return x[: torch.sym_int(x.shape[0] / 2)], x / (x.shape[0] / 3)

    check(model, random(8), dynamic=[{0: Dim.AUTO}], also=[(random(11),)])


def test_derived_sizes():
    n = Dim("n", min=3, max=8)
    model = check(
        lambda a, b: a.view(-1, 2).sum(1) + b[1:],
        random(8),
        random(5),
        dynamic=[{0: 2 * n}, {0: n + 1}],
        also=[(random(6), random(4)), (random(16), random(9))],
    )
    for a, b in [(7, 4), (8, 6), (4, 3), (18, 10)]:
        with pytest.raises(wootz.Error):
            model(random(a), random(b))


class Branches(nn.Module):
    def forward(self, x, pair, *rest, table, **options):
        y = x + 1 if x.shape[0] % 4 == 0 else x
        if pair[1].shape[0] != table["k"].shape[0] and rest[0].shape[0] / 2 < options["z"].shape[0]:
            y = y * 2
        return y


@pytest.mark.parametrize("strict", [False, True])
def test_branches_on_sizes_become_checks(strict):
    def call(function, x=8, paired=3, rest=5, k=4, z=6):
        return function(
            random(x), (random(2), random(paired)), random(rest), table={"k": random(k)}, z=random(z)
        )

    free = {0: Dim.AUTO}
    shapes = {"x": free, "pair": (None, free), "rest": (free,), "table": {"k": free}, "z": free}
    program = call(
        lambda *args, **kwargs: torch.export.export(
            Branches(), args, kwargs, dynamic_shapes=shapes, strict=strict
        )
    )
    model = wootz.compile(program)
    for sizes, condition in [({"x": 6}, "% 4"), ({"k": 3}, "!="), ({"rest": 12}, "/ 2")]:
        with pytest.raises(wootz.Error, match=condition):
            call(model, **sizes)
    assert_same(call(model, x=12, rest=11), call(Branches(), x=12, rest=11))


def test_runtime_assertion_names_its_line():
    class Module(nn.Module):
        def forward(self, x):
            torch._check(x.shape[0] % 3 == 0)
            return x + 1

    program = torch.export.export(
        Module(),
        (random(6),),
        dynamic_shapes=[{0: Dim.AUTO}],
        prefer_deferred_runtime_asserts_over_guards=True,
    )
    compiled = wootz.compile(program)
    with pytest.raises(wootz.Error, match=r"_assert_scalar.*test_import\.py:\d+"):
        compiled(random(7))
    assert_same(compiled(random(9)), random(9) + 1)


def test_a_size_that_would_be_negative_is_an_error():
    model = check(lambda x: x.new_ones(x.shape[0] - 2), random(6), dynamic=[{0: Dim.AUTO}])
    with pytest.raises(wootz.Error):
        model(random(1))


def test_squeeze_of_a_dynamic_size_refuses_1():
    model = check(lambda x: x.squeeze(), random(3, 1), dynamic=[{0: Dim("n")}])
    with pytest.raises(wootz.Error, match="squeeze"):
        model(random(1, 1))


Pair = collections.namedtuple("Pair", "first second")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_import.Pair")


class Nested(nn.Module):
    def forward(self, pair, scale, items, *, mode, extra=None):
        total = pair.first * scale + pair.second + items[0]["a"] + items[1]
        return {
            "total": total,
            7: [None, 2.0, mode, True, (total, pair.first)],
            'quo"te\n': {"total": -total},
        }


@both_forms
def test_keyword_nested_and_constant_values(decomposed):
    args = Pair(random(3), random(1)), 2, [{"a": random(2, 3)}, random(2, 1)]
    kwargs = {"mode": "sum", "extra": None}
    program = torch.export.export(Nested(), args, kwargs)
    if decomposed:
        program = program.run_decompositions()
    assert_same(wootz.compile(program)(*args, **kwargs), Nested()(*args, **kwargs))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.zeros(2, 4, 3))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("strided", torch.ones(3, 2).t(), persistent=False)
        self.register_buffer("fixed", random(3))

    def forward(self, x):
        before = self.rows.sum(1)
        self.rows[1].index_copy_(0, self.count[None] % 4, x[None])
        self.rows.transpose(0, 2)[1:, :, 0].add_(1)
        with torch.no_grad():
            self.count += 1
            self.strided[0].mul_(x)
        return before, self.rows + self.fixed, self.count, self.strided


@both_forms
def test_mutated_buffers_persist(decomposed):
    check(Cache(), random(3), decomposed=decomposed, also=[(random(3) + i,) for i in range(5)])


def test_an_entry_that_only_reads_a_buffer_sees_the_writes_of_another():
    class Total(nn.Module):
        def __init__(self, adds):
            super().__init__()
            self.adds = adds
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            return x * (self.total.add_(x) if self.adds else self.total)

    x = torch.tensor([2.0, 3.0])
    model = wootz.compile({"read": export(Total(False), x), "add": export(Total(True), x)})
    assert model.entry("read")(x).tolist() == [0, 0]
    model.entry("add")(x)
    assert model.entry("read")(x).tolist() == [4, 9]


def test_a_write_shows_through_tied_buffers():
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("all", torch.zeros(6))
            self.register_buffer("tail", self.all[2:])

        def forward(self, x):
            self.tail.add_(x)
            return self.all * 2

    check(Tied(), random(4), also=[(random(4),)])


@both_forms
def test_mutated_inputs(decomposed):
    def model(x, y):
        old = x + 0.5
        x[:, 1:].mul_(y[1:])
        y.clamp_(min=0)
        return old, x.t(), x.sum() + y

    check(
        model,
        random(2, 3),
        random(3),
        decomposed=decomposed,
        dynamic=[{0: Dim.AUTO}, None],
        also=[(random(5, 3), random(3))],
    )


@both_forms
def test_in_place_operators(decomposed):
    def model(x):
        y = x.clone()
        row, copy, same = y[0], y.to(torch.float32, copy=True), y.float()
        y.relu_().sub_(1).masked_fill_(x > 1, 5)
        y[1:, ::2] = x[0, :2]
        y.diagonal().zero_()
        y.split(2, 1)[1].neg_()
        mask = x > 0
        mask &= x < 1
        return (
            y,
            row,
            copy,
            same,
            mask,
            x.clone().t_().unsqueeze_(0).add_(1),
            x.int().div_(2, rounding_mode="floor"),
        )

    check(model, random(3, 4), decomposed=decomposed)


def test_disabled_autocast_region():
    def model(x):
        with torch.autocast("cpu", enabled=False):
            y = x @ x
        return y + 1

    check(model, random(3, 3))


def test_a_refusal_gets_only_the_advice_that_fits_it():
    import torch.ao.quantization.fx._decomposed  # It defines the operators.

    library = torch.library.Library("wootz_advice", "FRAGMENT")
    library.define("nms(Tensor boxes) -> Tensor")
    library.impl("nms", lambda boxes: boxes.clone(), "CompositeExplicitAutograd")
    quantize = torch.ops.quantized_decomposed.fake_quant_per_channel
    cases = {
        "lacks some distributions": torch.poisson,
        "take complex tensors": lambda x: torch.fft.fft(x).acos(),
        "quantised operators": lambda x: quantize(x, x, x.int(), 0, -128, 127),
        "another library's operator": torch.ops.wootz_advice.nms,
        "decomposes many": torch.i0,
    }
    for fitting, function in cases.items():
        message = refusal(export(function, random(32)))
        assert [advice for advice in cases if advice in message] == [fitting]


def test_unsupported_operations_are_listed_together():
    def model(x):
        a = torch.binomial(x, x)
        b = F.rrelu(a, training=True)
        c = torch.fft.fft(x).acos()
        return b + 1, c, [torch.poisson(x + i) for i in range(3)]

    _, *lines, remedy = refusal(export(model, random(4, 4))).splitlines()
    assert remedy.count("lacks some distributions") == 1 and "take complex tensors" in remedy
    expected = ["binomial", "rrelu.*train", "acos.*complex", "poisson.*3 times"]
    assert len(lines) == len(expected), lines
    for line, pattern in zip(lines, expected, strict=True):
        assert re.search(pattern, line) and re.search(r"\.py:\d+", line), line


class Refused(nn.Module):
    def forward(self, x):
        return F.scaled_dot_product_attention(x, x, x, dropout_p=0.1)


def test_refusals_name_the_line_and_the_remedy():
    line = Refused.forward.__code__.co_firstlineno + 1
    message = refusal(export(Refused(), random(4, 4)))
    assert re.search(rf"attention.*test_import\.py:{line}: dropout_p.*model\.eval\(\)", message)


def test_unsupported_inputs():
    assert "complex" in refusal(export(lambda x: x + x, torch.ones(2, dtype=torch.complex64)))
    assert "dynamic Python number" in refusal(
        export(lambda x, n: x + n, random(2), 3, dynamic=[None, Dim.DYNAMIC])
    )
    assert "meta device" in refusal(export(nn.Linear(2, 2, device="meta"), torch.ones(2, device="meta")))


def test_other_pytorch_files(tmp_path):
    module = nn.Linear(2, 2)
    torch.save(module.state_dict(), tmp_path / "checkpoint.pt2")
    assert "torch.save checkpoint" in refusal(tmp_path / "checkpoint.pt2")
    path = saved(export(module, random(2)), tmp_path)
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in refusal(path)


def test_a_wrong_recorded_type_is_an_error(tmp_path):
    def change(name, document):
        if name == "model.json":
            document["graph_module"]["graph"]["tensor_values"]["linear"]["sizes"] = [{"as_int": 4}]

    message = refusal(rewritten(saved(export(nn.Linear(2, 3), random(2)), tmp_path), change))
    assert "computes float32[3] where the export recorded float32[4]" in message


def test_a_guard_is_never_run(tmp_path):
    marker = tmp_path / "marker"

    def change(name, document):
        if name == "model.json":
            document["guards_code"] = [f"open({str(marker)!r}, 'w')"]

    assert "cannot check" in refusal(rewritten(saved(export(nn.ReLU(), random(2)), tmp_path), change))
    assert not marker.exists()
