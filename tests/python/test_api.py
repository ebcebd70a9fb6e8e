"""The Python package, as its user meets it. Expected values come from PyTorch."""

import collections
import gc
import os
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.testing import assert_close

import wootz

BATCH = {0: Dim.DYNAMIC}
Extremes = collections.namedtuple("Extremes", ["low", "high"])
torch.utils._pytree._register_namedtuple(Extremes, serialized_type_name=f"{__name__}.Extremes")


class Function(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.forward = forward


class Counter(torch.nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total.add_(x * self.step)
        return self.total.clone()


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(6, 20), torch.nn.GELU(), torch.nn.Linear(20, 3)
    ).requires_grad_(False)


@pytest.fixture(scope="module")
def model(net):
    return wootz.compile(net, (torch.randn(4, 6),), dynamic_shapes=(BATCH,))


@pytest.fixture(scope="module")
def package(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("package") / "modèle one.wootz"
    model.save(path)
    return path


def run_python(code, *arguments, **environment):
    environment = {**os.environ, "PYTHONPATH": str(Path(wootz.__file__).parents[1]), **environment}
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    return result


def refused(*words):
    return pytest.raises(wootz.Error, match=".*".join(map(re.escape, words)))


@pytest.mark.parametrize("rows", [1, 5, 333])
def test_gives_the_kind_of_tensor_it_takes(net, model, rows):
    x = torch.randn(rows, 6)
    assert_close(model(x), net(x))
    assert_close(model(x.numpy()), net(x).numpy())


def test_compiles_exports_and_files(net, tmp_path):
    x = torch.randn(4, 6)
    exported = torch.export.export(net, (x,))
    torch.export.save(exported, tmp_path / "net.pt2")
    models = [wootz.compile(source) for source in (exported, tmp_path / "net.pt2", str(tmp_path / "net.pt2"))]
    (tmp_path / "net.pt2").write_bytes(b"overwritten in place")
    for model in models:
        assert_close(model(x), net(x))
    assert exported.example_inputs is not None


def test_reads_inputs_as_they_lie(net, model):
    x = torch.randn(6, 6)
    tensors = [x.T, x[::2], x[:1].expand(5, 6), x.clone().requires_grad_(), torch.complex(x, x).conj().imag]
    for tensor in tensors:
        assert_close(model(tensor), net(tensor).detach())

    read_only = x.numpy().copy()
    read_only.flags.writeable = False
    records = np.zeros((6, 6), [("tag", "u1"), ("value", "f4")])
    records["value"] = x.numpy()
    misaligned = np.frombuffer(b"." + x.numpy().tobytes(), np.float32, offset=1).reshape(6, 6)
    for array in [read_only, x.numpy()[::-1], x.numpy().astype(">f4"), records["value"], misaligned]:
        assert_close(model(array), net(torch.tensor(array.tolist())).numpy())


def test_outputs_own_their_memory(net):
    x = torch.randn(4, 6)
    model = wootz.compile(net, x)
    first, second = model(x), model(x.numpy())
    model(-x)
    del model
    gc.collect()
    second += 1
    assert_close(first, net(x))
    assert_close(second, net(x).numpy() + 1)


def test_passes_every_dtype():
    names = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    tensors = [torch.tensor([0, 3, 5]).to(getattr(torch, name)) for name in names]
    model = wootz.compile(Function(lambda xs: [x * x for x in xs]), (tensors,))
    assert_close(model(tensors), [x * x for x in tensors])

    arrays = [
        np.array([0, 3, 5]).astype(ml_dtypes.bfloat16 if name == "bfloat16" else name) for name in names
    ]
    for got, array in zip(model(arrays), arrays, strict=True):
        np.testing.assert_array_equal(got, array * array, strict=True)


def test_passes_scalars_and_empty_tensors():
    model = wootz.compile(Function(lambda s, e: (s + 1, e * s)), (torch.tensor(2.0), torch.ones(0, 3)))
    assert_close(model(torch.tensor(4.0), torch.ones(0, 3)), (torch.tensor(5.0), torch.ones(0, 3)))
    total, empty = model(np.float32(4), np.ones((0, 3), np.float32))
    assert (total.shape, total.item(), empty.shape) == ((), 5, (0, 3))


def test_keeps_the_nesting_and_frozen_arguments():
    def forward(x, pair, *, options, scale=2, mask=None):
        y = (x + pair[0] - pair[1] + options["bias"]) * scale
        return {"range": Extremes(y.amin(), y.amax()), "rest": [y, None, x.shape[0], 1.5]}

    x, a, b, bias = torch.randn(4, 3), torch.randn(3), torch.randn(3), torch.randn(3)
    keywords = {"options": {"bias": bias}, "scale": 3, "mask": None}
    shapes = {"x": BATCH, "pair": (None, None), "options": {"bias": None}, "scale": None, "mask": None}
    model = wootz.compile(
        torch.export.export(Function(forward), (x, (a, b)), keywords, dynamic_shapes=shapes)
    )

    expected = forward(x[:3], (a, b), **keywords)
    for result in [model(x[:3], (a, b), **keywords), model(x[:3], [a, b], options={"bias": bias})]:
        assert_close(result, expected)
        assert type(result["range"]) is Extremes
        assert type(result["rest"][2]) is int

    with refused("scale was frozen as 3", "but is 3.0"):
        model(x, (a, b), options={"bias": bias}, scale=3.0)
    with refused("argument 2 must be a tuple or list of 2"):
        model(x, (a,), options={"bias": bias})
    with refused("options must be a dict with the keys ['bias']"):
        model(x, (a, b), options={"offset": bias})


def test_binds_arguments_like_python():
    x, y = torch.randn(3), torch.randn(3)
    model = wootz.compile(Function(lambda x, y: x - y), (x, y))
    assert_close(model(y=y, x=x), x - y)
    with refused("takes (x, y)", "'y' is missing"):
        model(x)
    with refused("3 arguments"):
        model(x, y, y)
    with refused("'x' was given twice"):
        model(x, x=x)
    with refused("'z' was given"):
        model(x, y, z=y)


def test_rebuilds_result_classes_only_if_imported(tmp_path):
    from transformers.modeling_outputs import BaseModelOutputWithPooling as Output

    x = torch.tensor([1.0, 2.0])
    module = Function(
        lambda x: (Output(last_hidden_state=x + 1, pooler_output=x * 3), Extremes(x - 1, x + 5))
    )
    model = wootz.compile(module, {"x": x}, target="native")
    assert type(model(x)[0]) is Output
    assert_close(model(x)[0].pooler_output, x * 3)

    model.save(tmp_path / "model.wootz")
    code = """
        import sys, numpy, wootz
        output, extremes = wootz.load(sys.argv[1])(numpy.array([1, 2], "float32"))
        print(output.pooler_output, output["pooler_output"], output[1], end=" ")
        print(extremes.high, extremes["high"], extremes[1])
        print({"torch", "transformers"} & set(sys.modules))
    """
    result = run_python(code, tmp_path / "model.wootz", PATH="")
    assert result.stdout == "[3. 6.] [3. 6.] [3. 6.] [6. 7.] [6. 7.] [6. 7.]\nset()\n"
    assert result.stderr == ""


def test_writes_to_mutated_inputs():
    model = wootz.compile(Function(lambda x: x.mul_(2).sum()), (torch.ones(2, 3),))
    tensor, array = torch.ones(3, 2), np.ones((2, 3), np.float32)
    assert model(tensor.T) == 12
    assert model(array) == 12
    assert tensor.tolist() == [[2, 2]] * 3
    assert array.tolist() == [[2, 2, 2]] * 2
    array.flags.writeable = False
    with refused("'x'", "read-only"):
        model(array)


def test_entry_points_share_state_and_take_turns(tmp_path):
    one = torch.ones(3)
    model = wootz.compile(
        {"up": Counter(2), "down": Counter(-1)}, {"up": (one,), "down": (one,)}, target="native"
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.entry("up"), [one] * 200))
    assert model.entry("down")(one).tolist() == [399] * 3

    model.save(tmp_path / "counter.wootz")
    assert wootz.load(tmp_path / "counter.wootz").entry("down")(one).tolist() == [-1] * 3
    with refused("choose one of up, down"):
        model(one)
    with refused("no entry point 'left'"):
        model.entry("left")


def test_state_names_join_and_separate_buffers():
    one = torch.ones(3)
    examples = {"up": (one,), "down": (one,)}

    def compiled(down, names):
        return wootz.compile({"up": Counter(2), "down": down}, examples, state_names=names, target="native")

    nested = torch.nn.Sequential(Counter(-1))
    for down, names, after in [
        (nested, {"down": {"0.total": "total"}}, {"total": [1] * 3}),
        (Counter(-1), {"down": {"total": "other"}}, {"total": [2] * 3, "other": [-1] * 3}),
    ]:
        model = compiled(down, names)
        model.entry("up")(one)
        model.entry("down")(one)
        assert {name: value.tolist() for name, value in model.read_state().items()} == after
    with refused("no buffer 'total'"):
        compiled(nested, {"down": {"total": "total"}})
    with refused("state_names", "['up', 'down']"):
        compiled(nested, {"left": {}})
    with refused("state_names", "'total'"):
        compiled(nested, {"down": "total"})


def test_gives_the_same_bits_from_any_threads(model):
    inputs = [torch.randn(rows, 6) for rows in range(1, 4000, 97)]
    wootz.set_threads(1)
    expected = [model(x) for x in inputs]
    wootz.set_threads(3)
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(model, inputs)), expected, rtol=0, atol=0)
    with refused("from 1 to 1024, not 0"):
        wootz.set_threads(0)


def test_releases_the_gil_while_it_runs(model):
    x = np.ones((50_000, 6), np.float32)
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), ran.set()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread can now run only if this one lets go.
    try:
        go.set()
        assert any(model(x) is not None and ran.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_runs_in_a_forked_child(package):
    code = """
        import os, sys, numpy, wootz
        model, x = wootz.load(sys.argv[1]), numpy.ones((5000, 6), "float32")
        before = model(x)
        if os.fork() == 0:
            os._exit(7 if (model(x) == before).all() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code, package, WOOTZ_THREADS="2").stdout == "7\n"


def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_model(package):
    code = """
        import sys, threading, time, numpy, wootz
        model, x = wootz.load(sys.argv[1]), numpy.ones((5000, 6), "float32")
        has_run = threading.Event()

        class SlowToExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        def run():
            while True:
                model(x)
                has_run.set()

        sys.slow = SlowToExit()
        threading.Thread(target=run, daemon=True).start()
        has_run.wait()
    """
    assert run_python(code, package).stderr == ""


def test_saves_the_same_bytes_again(model, package, tmp_path):
    model.save(tmp_path / "a.wootz")
    loaded = wootz.load(tmp_path / "a.wootz")
    loaded.save(tmp_path / "a.wootz")
    assert (tmp_path / "a.wootz").read_bytes() == package.read_bytes()
    x = torch.randn(9, 6)
    assert torch.equal(loaded(x), model(x))


def test_saving_again_does_not_hide_damage(package, tmp_path):
    content = bytearray(package.read_bytes())
    header_and_metadata = 48 + int.from_bytes(content[24:32], "little")
    first_weight = -(-header_and_metadata // 4096) * 4096
    (tmp_path / "damaged.wootz").write_bytes(content)
    loaded = wootz.load(tmp_path / "damaged.wootz", map=True)
    with open(tmp_path / "damaged.wootz", "r+b") as file:
        file.seek(first_weight)
        file.write(bytes([content[first_weight] ^ 1]))
    with refused("weight", "fails its checksum"):
        loaded.save(tmp_path / "again.wootz")
    assert os.listdir(tmp_path) == ["damaged.wootz"]


def test_strips_the_package_but_not_the_model(tmp_path):
    module = torch.nn.Sequential(collections.OrderedDict(secret=torch.nn.Embedding(4, 8)))
    ids = torch.tensor([3, 1])
    compiled = wootz.compile(module, (ids,), target="native")
    compiled.save(tmp_path / "whole.wootz")
    assert b"secret" in (tmp_path / "whole.wootz").read_bytes()
    compiled.save(tmp_path / "stripped.wootz", strip=True)
    assert b"secret" not in (tmp_path / "stripped.wootz").read_bytes()
    stripped = wootz.load(tmp_path / "stripped.wootz")
    assert_close(stripped(ids), module(ids))
    with refused("index 4", "size 4", "aten.embedding"):
        stripped(ids + 1)
    with refused("secret"):
        compiled(ids + 1)
    with refused("a loaded package cannot be stripped"):
        wootz.load(tmp_path / "whole.wootz").save(tmp_path / "again.wootz", strip=True)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (torch.ones(2, 6, dtype=torch.float64), ["must be float32[", "is float64[2, 6]"]),
        (np.ones(6, np.float32), ["rank is 1, not 2"]),
        (torch.ones(2, 7), ["axis 1 was frozen at size 6", "dynamic_shapes"]),
        ([[1.0] * 6], ["but is list"]),
        (None, ["but is NoneType"]),
        (np.ones((2, 6), np.uint16), ["uint16"]),
        (np.ones((2, 6), object), ["object"]),
        (torch.ones(2, 6, dtype=torch.complex64), ["complex64"]),
        (torch.ones(2, 6, device="meta"), ["meta"]),
        (torch.ones(2, 6).to_sparse(), ["sparse"]),
    ],
)
def test_names_a_bad_input(model, value, words):
    with refused("input 'input'", *words):
        model(value)


def test_names_the_line_of_a_bad_index_and_carries_on():
    class Lookup(torch.nn.Module):
        def forward(self, table, rows):
            return table[rows]

    table = torch.randn(4, 8)
    model = wootz.compile(Lookup(), (table, torch.tensor([0, 1])))
    with refused("index 4", "size 4", f"test_api.py:{Lookup.forward.__code__.co_firstlineno + 1}"):
        model(table, torch.tensor([1, 4]))
    assert_close(model(table, torch.tensor([3, -1])), table[[3, -1]])


@pytest.mark.parametrize(
    "use",
    [
        lambda table, ids: table[ids],
        lambda table, ids: table[ids].softmax(1),
        lambda table, ids: table[:, 0][ids],
        lambda table, ids: table.index_put((ids,), table[0]),
    ],
    ids=["rows", "reduced rows", "elements", "written rows"],
)
def test_checks_every_index(use):
    table, ids = torch.randn(5, 37), torch.arange(601) % 10 - 5
    model = wootz.compile(Function(use), (table, ids), target="native")
    for place, index in [(0, 5), (166, -6), (599, 2**63 - 1), (600, -(2**63))]:
        wrong = ids.clone()
        wrong[600], wrong[place] = 99, index
        with refused(f"index {index} ", "size 5"):
            model(table, wrong)
    assert_close(model(table, ids), use(table, ids))


@pytest.mark.filterwarnings("error:.*training mode")
def test_warns_of_training_mode_only_where_it_matters():
    x = torch.randn(4, 3)
    norm = torch.nn.Sequential(torch.nn.BatchNorm1d(3))
    with pytest.warns(UserWarning, match=r"BatchNorm1d in training mode.*eval\(\)") as caught:
        wootz.compile(norm, (x,))
    assert __file__ in [warning.filename for warning in caught]
    wootz.compile(torch.nn.Sequential(norm.eval(), torch.nn.BatchNorm1d(3, track_running_stats=False)), (x,))


def test_refuses_what_it_cannot_compile_or_load(net, package, tmp_path):
    x = torch.randn(4, 6)
    exported = torch.export.export(net, (x,))
    torch.export.save(exported, tmp_path / "net.pt2")
    with refused("needs example_inputs"):
        wootz.compile(net)
    with refused("cannot compile a function"):
        wootz.compile(lambda x: x, (x,))
    with refused("already exported"):
        wootz.compile(exported, dynamic_shapes=(BATCH,))
    with refused("example_inputs must be a dict"):
        wootz.compile({"a": net}, (x,))
    for weights in (net.state_dict(), {"epoch": 3, "model": net.state_dict()}):
        with refused("state dict", "give the module"):
            wootz.compile(weights, (x,))
    with refused("no model"):
        wootz.compile({})
    with refused("unknown target 'avx'", "x86-64-v3"):
        wootz.compile(exported, target="avx")
    with refused("already compiled"):
        wootz.compile(package)
    with refused("compile it first"):
        wootz.load(tmp_path / "net.pt2")
    with refused("absent", "No such file"):
        wootz.load(tmp_path / "absent")
