"""torch.compile(backend="wootz"), against eager PyTorch."""

import copy
import gc
import math
import os
import subprocess
import sys
import warnings
import weakref
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from exports import assert_same
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed

import wootz
from wootz import _native

pytestmark = pytest.mark.filterwarnings("error::wootz.FallbackWarning")
frozen_or_not = pytest.mark.parametrize("freeze", [False, True], ids=["live", "frozen"])


@pytest.fixture(autouse=True)
def compiles(monkeypatch):
    """The entry point of each successful native compile."""
    entries, compile_graph = [], _native.compile_aten_graph

    def counted(*arguments):
        session = compile_graph(*arguments)
        entries.append(session.entries[0].signature)
        return session

    monkeypatch.setattr(_native, "compile_aten_graph", counted)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield entries


def compiled(function, dynamic=None, **options):
    return torch.compile(function, backend="wootz", dynamic=dynamic, options=options)


def compare(function, calls, **settings):
    ours = compiled(function, **settings)
    for arguments in calls:
        assert_same(ours(*arguments), function(*arguments))


def layouts(tensors):
    """All that later code can tell of them but their values: strides, and which share memory or are one."""
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    ids = list(map(id, tensors))
    return [
        (tensor.stride(), tensor.storage_offset(), storages.index(storage), ids.index(id(tensor)))
        for tensor, storage in zip(tensors, storages, strict=True)
    ]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 4)
        self.register_buffer("shift", torch.randn(4))

    def forward(self, x):
        return self.linear(x).relu() + self.shift


def test_pytorch_finds_the_backend_without_an_import():
    program = (
        "import sys, torch\n"
        "assert 'wootz' not in sys.modules\n"
        "print(torch.compile(lambda x: x + 1, backend='wootz', options={'strict': True})(torch.ones(2)))"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(wootz.__file__).parents[1])}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == "tensor([2., 2.])\n"


@pytest.mark.parametrize(("dynamic", "count"), [(True, 1), (None, 2), (False, 3)])
def test_changing_sizes(compiles, dynamic, count):
    compare(Net(), [(torch.randn(rows, 8),) for rows in (3, 5, 70)], dynamic=dynamic)
    assert len(compiles) == count


@pytest.mark.parametrize("mark", [torch._dynamo.mark_dynamic, torch._dynamo.decorators.mark_unbacked])
def test_a_marked_axis(compiles, mark):
    first = torch.randn(3, 8)
    mark(first, 0)
    compare(Net(), [(first,), (torch.randn(9, 8),)])
    assert len(compiles) == 1


def test_integers_in_and_out(compiles):
    def function(x, shift, count):
        rows = x.shape[0]
        return x * rows + shift, x.new_ones(count), rows * 2 + shift, rows / 2, rows > shift

    calls = [(torch.randn(5, 3), 7, 4), (torch.randn(6, 2), -9, 11), (torch.randn(9, 4), 2**40, 2)]
    compare(function, calls, dynamic=True)
    assert len(compiles) == 1


def test_a_graph_with_no_tensor_inputs(compiles):
    compare(lambda n: torch.arange(n).bfloat16() + torch.tensor([0.5]).bfloat16(), [(3,), (8,)], dynamic=True)
    assert len(compiles) == 1


def test_a_graph_of_numbers_alone():
    compare(lambda a, b: (a * b + 1, a / b), [(3, 4), (8, 5)], dynamic=True)


def test_a_size_that_only_a_product_gives(compiles):
    compare(
        lambda x, a, b: x.view(a, b).sum(1), [(torch.randn(6), 2, 3), (torch.randn(20), 5, 4)], dynamic=True
    )
    assert len(compiles) == 1


def test_attention_with_every_size_dynamic(compiles):
    calls = [[torch.randn(shape) for _ in "qkv"] for shape in ((2, 3, 5, 8), (3, 2, 9, 20))]
    compare(lambda q, k, v: F.scaled_dot_product_attention(q, k, v), calls, dynamic=True)
    assert len(compiles) == 1


def test_changing_floats(compiles):
    x = torch.randn(4, 8)
    compare(
        lambda x, t: (x / (t * 2)).clamp(max=t) if t < 9 else x, [(x, t) for t in (0.5, 0.7, 0.9, -1.1, 1.3)]
    )
    assert len(compiles) == 2


def test_only_the_floats_that_must_be_fixed_are(compiles):
    def function(x, slope, scale):
        return F.layer_norm(F.leaky_relu(x, slope), (8,), eps=slope) * scale

    x = torch.randn(4, 8)
    compare(function, [(x, 0.1, 2.5), (x, 0.1, 3.5), (x, 0.2, 4.5), (x, 0.2, 5.5)], dynamic=True)
    assert len(compiles) == 2


def test_only_the_sizes_that_must_be_fixed_are(compiles):
    def function(x, weight, padding):
        return F.hardtanh(F.conv1d(x, weight, padding=padding), -1.0 * padding, 2.0 * padding)

    shapes = [((2, 3, 9), (4, 3, 5)), ((6, 3, 14), (4, 3, 5)), ((6, 3, 14), (4, 3, 7))]
    compare(function, [(torch.randn(x), torch.randn(weight), 8) for x, weight in shapes], dynamic=True)
    assert len(compiles) == 2


def test_sizes_from_floats(compiles):
    def function(x, fraction):
        return x[: math.ceil(x.shape[0] / 2)] + 1, x[: int(fraction * 4)] + 1

    compare(function, [(torch.randn(9), 0.5), (torch.randn(12), 0.5), (torch.randn(12), 0.8)], dynamic=True)
    assert len(compiles) == 2


def test_graph_breaks(compiles):
    def function(x):
        y = x.sin()
        return y * 2 if y.sum() > 0 else y - 1

    compare(function, [(torch.ones(4),), (-torch.ones(4),), (torch.ones(4),)])
    assert len(compiles) == 3


@frozen_or_not
def test_instances_share_a_graph(compiles, freeze):
    nets, x = [Net(), Net(), Net()], torch.randn(3, 8)
    ours = [compiled(net, freeze=freeze) for net in nets]
    for _ in range(2):
        assert_same([net(x) for net in ours], [net(x) for net in nets])
    assert len(compiles) == (3 if freeze else 1)


@frozen_or_not
def test_updated_parameters(compiles, freeze):
    net, x = Net(), torch.randn(3, 8)
    weight = net.linear.weight

    def assign_twice():  # The second may get the address that the parameter had before.
        for _ in range(2):
            weight.data = torch.randn(4, 8)

    updates = [
        lambda: None,
        lambda: net.load_state_dict(Net().state_dict()),
        lambda: weight.mul_(2),
        assign_twice,
        lambda: compiled(lambda p: p.add_(1))(weight),
        lambda: setattr(net.linear, "weight", nn.Parameter(torch.randn(4, 8))),
        lambda: net.linear.weight.data.add_(1),
        lambda: net.linear.bias.detach().numpy().put(2, 7),
    ]
    ours = compiled(net, freeze=freeze)
    for update in updates:
        update()
        for _ in range(2):
            assert_same(ours(x), net(x))
    assert len(compiles) == 1 + (len(updates) if freeze else 1)
    assert ("weight" in compiles[0]) != freeze


def test_freezing_notices_an_update_during_its_compile(monkeypatch):
    """Another thread may make one, since a compile does not hold the GIL."""
    net, x, compile_graph = Net(), torch.randn(3, 8), _native.compile_aten_graph

    def compile_and_update(*arguments):
        monkeypatch.setattr(_native, "compile_aten_graph", compile_graph)
        session = compile_graph(*arguments)
        net.linear.weight.data.mul_(2)
        return session

    monkeypatch.setattr(_native, "compile_aten_graph", compile_and_update)
    ours = compiled(net, freeze=True)
    ours(x)
    assert_same(ours(x), net(x))


def test_freezing_notices_a_row_a_column_and_any_write_by_wootz():
    net, x = nn.Linear(256, 256), torch.randn(3, 256)
    ours, weight = compiled(net, freeze=True), net.weight

    class Bump(nn.Module):
        def forward(self, w):
            w[7, 100] += 1
            return w[0] + 0

    bump = wootz.jit(lambda w: w[9, 200].__iadd__(1))
    updates = [
        lambda: None,
        lambda: weight.data[7].zero_(),
        lambda: weight.data[:, 101].zero_(),
        lambda: wootz.compile(Bump(), (weight.data.clone(),))(weight.data),
        lambda: bump(weight.data),
        lambda: bump(weight.detach().numpy()),
    ]
    for update in updates:
        update()
        assert_same(ours(x), net(x))


@pytest.mark.parametrize("shape", [(256, 256), (200, 1001), (9, 4096), (130, 50, 3, 3), (255, 131)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fingerprint_meets_every_row_and_column(shape, dtype):
    weight = torch.ones(shape, dtype=dtype)
    fingerprints = _native.Fingerprints([weight])
    for part in (*weight.unbind(0), *weight.unbind(-1)):
        part.zero_()
        assert fingerprints.changed() == [0]
        part.fill_(1)
    assert fingerprints.changed() == []


def test_freezing_notices_writes_that_pytorch_does_not_count(compiles):
    net = nn.Sequential(nn.Embedding(4096, 8), nn.BatchNorm1d(8)).eval()
    ids, ours = torch.tensor([1001, 1002]), compiled(net, freeze=True)
    table = net[0].weight

    def fused_step():  # It changes two rows of a table that is too large to compare in full.
        with torch.enable_grad():
            net(ids).sum().backward()
        torch.optim.SGD([table], lr=1, fused=True).step()

    def train(function):
        net.train()
        function(ids)
        net.eval()

    class Bump(nn.Module):
        def forward(self, x):
            x[1001] += 1
            return x[0] + 0

    updates = [
        lambda: None,
        fused_step,
        lambda: table.data.add_(1),
        lambda: wootz.compile(Bump(), (table.detach(),))(table),
        lambda: wootz.jit(lambda x: x[1002].__iadd__(1))(table),
        lambda: train(net),
        lambda: train(ours),
    ]
    for update in updates:
        update()
        assert_same(ours(ids), net(ids))
        before = len(compiles)
        ours(ids)
        assert len(compiles) == before


def test_a_frozen_norm_in_training_updates_its_statistics():
    nets, x = [nn.BatchNorm1d(8), nn.BatchNorm1d(8)], torch.randn(5, 8)
    ours = compiled(nets[0], freeze=True)
    for _ in range(2):
        assert_same(ours(x), nets[1](x))
    assert_same(nets[0].state_dict(), nets[1].state_dict())


def test_freezing_notices_writes_in_inference_mode():
    with torch.inference_mode():
        net, x = Net(), torch.randn(3, 8)
        ours = compiled(net, freeze=True)
        for _ in range(2):
            assert_same(ours(x), net(x))
            net.load_state_dict(Net().state_dict())


def test_a_frozen_buffer_that_changes_becomes_an_input(compiles):
    net, x = Net(), torch.randn(3, 8)
    ours = compiled(net, freeze=True)
    for _ in range(4):
        assert_same(ours(x), net(x))
        net.shift = net.shift + 1
    assert ["shift" in signature for signature in compiles] == [False, True]


def test_a_frozen_module_compiles_no_new_code_for_new_weights(monkeypatch, tmp_path):
    monkeypatch.setenv("WOOTZ_CACHE_DIR", str(tmp_path))
    net, x = Net(), torch.randn(3, 8)
    ours = compiled(net, freeze=True)
    ours(x)
    cached = sorted(tmp_path.rglob("*"))
    net.load_state_dict(Net().state_dict())
    assert_same(ours(x), net(x))
    assert cached and sorted(tmp_path.rglob("*")) == cached


def test_frozen_weights_go_with_their_module():
    nets = [Net(), Net()]
    for net in nets:
        compiled(net, freeze=True)(torch.randn(3, 8))
    storage = weakref.ref(net.linear.weight.untyped_storage())
    del net, nets
    gc.collect()
    assert storage() is None


@frozen_or_not
def test_inference_mode(compiles, freeze):
    with torch.inference_mode():
        compare(Net(), [(torch.randn(3, 8),)] * 2, freeze=freeze)
    assert len(compiles) == 1


@frozen_or_not
def test_mutated_inputs_and_buffers(compiles, freeze):
    class Counter(Net):
        def forward(self, x):
            self.shift[1:] += 1
            x[0].mul_(2)
            return super().forward(x)

    net = Counter()
    twin, x = copy.deepcopy(net), torch.randn(8, 3).t()
    ours, expected = compiled(net, freeze=freeze), x.clone()
    for _ in range(3):
        version = x._version
        assert_same((ours(x), x, net.shift), (twin(expected), expected, twin.shift))
        assert x._version > version
    assert len(compiles) == 1


def test_a_graph_that_only_writes():
    def function(x):
        x.data.add_(1)

    x = torch.zeros(3)
    assert compiled(function)(x) is None
    assert x.tolist() == [1, 1, 1]


def test_an_empty_result_can_grow():
    result = compiled(lambda x: x.new_empty(0))(torch.ones(2))
    assert torch.neg(torch.ones(2), out=result).tolist() == [-1, -1]


def test_a_write_to_overlapping_inputs_runs_in_pytorch(compiles):
    def function(a, b):
        a.add_(1)
        return b * 2

    ours, memory = compiled(function), torch.zeros(6)
    assert ours(memory[:3], memory[3:]).tolist() == [0, 0, 0]
    with pytest.warns(wootz.FallbackWarning, match="shares memory"):
        assert ours(memory[:3], memory[1:4]).tolist() == [4, 4, 0]
    assert len(compiles) == 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_the_strides_and_aliases_of_eager(compiles, dynamic):
    def function(x, image):
        y = x + 1
        z = x.t() * 2
        turned = (x * 3).t_()
        of_inputs = x[1:, ::2], x.t(), x.mul_(2), x.detach(), x.split(1)[1] if not dynamic else x[1]
        of_results = y, y[1:], y.contiguous(), y.view(y.shape), z, z.t(), turned, (x - 1)[:, 1:], *y.max(0)
        return *of_inputs, *of_results, x.sum(0).expand(2, -1), image.relu(), x.clone(), x.clone()

    ours = compiled(function, dynamic=dynamic)
    for offset, rows in ((2, 4), (3, 7 if dynamic else 4)):
        memory = torch.randn(20, 6)
        image = torch.randn(2, 3, rows, 5).to(memory_format=torch.channels_last)
        x, twin = memory[offset : offset + rows], memory.clone()[offset : offset + rows]
        actual, expected = ours(x, image), function(twin, image)
        assert_same(actual, expected)
        assert layouts([x, *actual]) == layouts([twin, *expected])
    assert len(compiles) == 1


@pytest.mark.parametrize("dynamic", [False, True])
def test_inputs_that_are_not_contiguous(dynamic):
    x = torch.randn(8, 12)
    compare(
        lambda *xs: [x.cumsum(1) for x in xs], [(x.t(), x[1::2, 3:], x[:1].expand(5, 12))], dynamic=dynamic
    )


def test_modes_that_change_nothing(compiles):
    net = Net()

    def function(x):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return net(x)

    with torch.enable_grad():
        compare(function, [(torch.randn(3, 8),), (torch.randn(4, 8, requires_grad=True)[1:],)])
        assert not compiled(lambda p: p.detach()[1:])(net.linear.weight).requires_grad
        assert torch.is_grad_enabled()
    assert len(compiles) == 3


def test_training_runs_in_pytorch_with_one_warning(compiles):
    net, x = Net(), torch.randn(3, 8)

    def loss(x):
        y = net(x)
        torch._dynamo.graph_break()
        return y.sum()

    with torch.enable_grad(), pytest.warns(wootz.FallbackWarning, match="gradients.*no_grad") as caught:
        ours = compiled(loss)
        gradients = [torch.autograd.grad(f(x), net.linear.weight) for f in (ours, ours, loss)]
    assert_same(gradients[0], gradients[2])
    assert [warning.category for warning in caught].count(wootz.FallbackWarning) == 1
    assert compiles == []


def writes_a_history(x):
    x.add_(PARAMETER)


PARAMETER = nn.Parameter(torch.ones(1))


@pytest.mark.parametrize(
    ("function", "device", "reason"),
    [
        (lambda x: x.slogdet()[0] + 1, "cpu", r"aten.\w*slogdet.default at .*test_backend.py:\d+"),
        (lambda x: x + 1, "meta", "on meta"),
        (lambda x: torch.ops.aten.t_(x) + 1, "cpu", "shape or strides"),
        (lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "cpu", "cond"),
        (lambda x: x.as_strided((2,), (1,), 1) + 1, "cpu", "as_strided"),
        (lambda x: torch.vmap(torch.sum)(x), "cpu", "torch.func"),
        (writes_a_history, "cpu", "gradients"),
        (lambda x: PARAMETER[None], "cpu", "gradients"),
    ],
)
def test_what_is_left_to_pytorch(function, device, reason):
    def x():
        return torch.arange(9.0, device=device).view(3, 3).flip(1)

    with torch.enable_grad():
        with pytest.raises(BackendCompilerFailed, match=reason) as failure:
            compiled(function, strict=True)(x())
        assert isinstance(failure.value.inner_exception, wootz.Error)
        with pytest.warns(wootz.FallbackWarning, match=reason):
            ours = compiled(function)
            assert_same(ours(x()), function(x()))
        with warnings.catch_warnings():
            warnings.simplefilter("error", wootz.FallbackWarning)
            ours(x())


def test_autocast_around_a_call(compiles):
    net, x = Net(), torch.randn(3, 8)
    ours = compiled(net.linear)
    assert_same(ours(x), net.linear(x))
    with torch.autocast("cpu"):
        assert_same(ours(x), net.linear(x))
    assert len(compiles) == 2


@frozen_or_not
@pytest.mark.parametrize("is_on_outside", [False, True])
def test_autocast_within_a_call(compiles, freeze, is_on_outside):
    net = Net()

    def function(x, n):
        with torch.autocast("cpu", dtype=torch.float16):
            y = net(x).softmax(-1), net.linear(x)[:n], x.T
            with torch.autocast("cpu", enabled=False):
                exact = torch.trapezoid(x @ x.T)
        return y, exact, x @ x.T

    with torch.autocast("cpu", enabled=is_on_outside):
        compare(function, [(torch.randn(3, 8), 2), (torch.randn(5, 8), 3)], dynamic=True, freeze=freeze)
        assert torch.is_autocast_enabled("cpu") == is_on_outside
    assert len(compiles) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"options": {"frozen": True}},
            "no option 'frozen'.*freeze, strict, winograd, precision, keep_wide, keep_intermediate, dump_dir",
        ),
        ({"options": {"strict": "no"}}, "True or False"),
        ({"options": {"keep_intermediate": "all"}}, "pipeline"),
        ({"options": {"dump_dir": 3}}, "must be a path"),
        ({"mode": "max-autotune"}, "no mode"),
    ],
)
def test_wrong_options(settings, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(lambda x: x + 1, backend="wootz", **settings)(torch.ones(2))


def test_errors_and_dumps_name_the_source(tmp_path):
    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = nn.ModuleList([nn.Embedding(4, 2)])

        def forward(self, ids):
            return self.tables[0](ids)

    line = f"test_backend.py:{Lookup.forward.__code__.co_firstlineno + 1}"
    net = Lookup()
    ours = compiled(net, keep_intermediate=True, dump_dir=tmp_path)
    with pytest.raises(wootz.Error, match=line) as failure:
        ours(torch.tensor([1, 4]))
    assert "tables.0" in str(failure.value)
    assert_same(ours(torch.tensor([1, 3])), net(torch.tensor([1, 3])))
    dump = min(tmp_path.glob("*/*.wir")).read_text()
    assert "test_backend.py" in dump and '"tables.0"' in dump


def test_the_fused_layers_of_torch_nn(compiles):
    attention = nn.MultiheadAttention(8, 2, batch_first=True).eval()
    layers = [
        nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **settings).eval()
        for settings in ({}, {"activation": "gelu", "norm_first": True})
    ]
    for parameter in nn.ModuleList([attention, *layers]).parameters():
        parameter.normal_(std=0.3)

    def function(x, padding, future):
        return (
            attention(x, x, x, key_padding_mask=padding),
            attention(x, x, x, attn_mask=future, average_attn_weights=False),
            attention(x, x, x, need_weights=False)[0],
            layers[0](x, src_key_padding_mask=padding),
            layers[1](x, src_mask=future),
        )

    padding = torch.arange(5) >= torch.tensor([[5], [2], [0]])  # The last hides every key.
    inputs = torch.randn(3, 5, 8), padding, torch.ones(5, 5, dtype=torch.bool).triu(1)
    assert_same(compiled(function)(*inputs), function(*inputs))
    assert len(compiles) == 1


@frozen_or_not
def test_a_transformer(compiles, freeze):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64
    )
    model = transformers.BertModel(config).eval()
    ours = compiled(model, dynamic=True, freeze=freeze)
    for shape in ((3, 7), (4, 19)):
        ids, mask = torch.randint(50, shape), torch.ones(shape, dtype=torch.int64)
        mask[0, -2:] = 0
        assert_same(dict(ours(ids, attention_mask=mask)), dict(model(ids, attention_mask=mask)))
    assert len(compiles) == 1
