"""The wootz command, as its user meets it. Expected values come from PyTorch and NumPy."""

import json
import os
import platform
import pty
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.export import Dim
from torch.testing import assert_close

import wootz as package

COMMAND = Path(package.__file__).parents[2] / "bin/wootz"


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(10, 8)
        self.head = torch.nn.Linear(8, 5)

    def forward(self, ids, scale):
        hidden = self.table(ids) * scale[..., None]
        return {"logits": self.head(hidden), "total": hidden.sum()}


class Halve(torch.nn.Module):
    def forward(self, x):
        return x.mul_(0.5) + 1


def wootz(*arguments, status=0, environment=None, **options):
    command = [COMMAND, *map(str, arguments)]
    env = {**os.environ, **(environment or {})}
    result = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert result.returncode == status, result.stderr
    assert (result.stdout if status else result.stderr) == ""
    return result.stderr if status else result.stdout


@pytest.fixture(scope="module")
def net():
    torch.manual_seed(0)
    return Net().requires_grad_(False)


@pytest.fixture(scope="module")
def originals(net, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    ids, scale = torch.randint(10, (3, 7)), torch.randn(3, 7)
    axes = {0: Dim("batch"), 1: Dim("length", max=64)}
    torch.export.save(torch.export.export(net, (ids, scale), dynamic_shapes=(axes, axes)), folder / "net.pt2")
    torch.export.save(
        torch.export.export(Halve(), (torch.ones(2, dtype=torch.bfloat16),)), folder / "halve.pt2"
    )
    np.save(folder / "ids.npy", ids[:2, :5].numpy())
    np.save(folder / "scale.npy", scale[:2, :5].numpy())
    wootz("compile", folder / "net.pt2", "-o", folder / "net.wootz")
    return folder


@pytest.fixture(autouse=True)
def in_copy_of_originals(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def files():
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def check_results(net, folder):
    expected = net(torch.tensor(np.load("ids.npy").tolist()), torch.tensor(np.load("scale.npy").tolist()))
    assert_close({name: torch.from_numpy(np.load(f"{folder}/{name}.npy")) for name in expected}, expected)


def test_runs_a_package_with_no_compiler(net):
    text = wootz(
        "run",
        "net.wootz",
        "-i",
        "scale=scale.npy",
        "-i",
        "ids=ids.npy",
        "-o",
        "a/é b",
        environment={"PATH": ""},
    )
    assert text == "a/é b/logits.npy  float32[2, 5, 5]\na/é b/total.npy  float32[]\n"
    check_results(net, "a/é b")


def test_runs_an_export_of_any_name_on_any_npy_layout(net):
    Path("net.pt2").rename("lr=0.1.wootz")
    np.save("scale.npy", np.asfortranarray(np.load("scale.npy")).astype(">f4"))
    wootz("run", "lr=0.1.wootz", "-i", "ids.npy", "scale.npy", "-o", "out", "--threads", 3)
    check_results(net, "out")


def test_compiles_several_entry_points():
    wootz("compile", "net.pt2", "halve=halve.pt2", "-o", "both.wootz", "--target", "native")
    description = json.loads(wootz("inspect", "both.wootz", "--json"))
    assert [entry["name"] for entry in description["entries"]] == ["forward", "halve"]
    assert [target["runs_here"] for target in description["targets"]] == [True]

    np.save("x.npy", np.array([3, 257], np.float32))
    wootz("run", "both.wootz", "--entry", "halve", "-i", "x=x.npy", "-o", "out")
    assert np.load("out/output.npy").tolist() == [2.5, 129]
    assert np.load("out/x.npy").tolist() == [1.5, 128]
    assert "overwrite" in wootz("run", "both.wootz", "--entry", "halve", "-i", "x.npy", "-o", ".", status=1)
    assert np.load("x.npy").tolist() == [3, 257]


def test_compiles_to_the_same_bytes():
    wootz("compile", "net.pt2", "-o", "again.wootz")
    assert Path("again.wootz").read_bytes() == Path("net.wootz").read_bytes()


def test_inspects():
    description = json.loads(wootz("inspect", "net.wootz", "--json"))
    ids, scale = description["entries"][0]["inputs"]
    assert (ids["name"], ids["dtype"], scale["dtype"]) == ("ids", "int64", "float32")
    assert [axis["max"] for axis in ids["shape"]] == [None, 64]
    family = ["x86-64", "x86-64-v3", "x86-64-v4"] if platform.machine() == "x86_64" else ["aarch64"]
    assert [target["name"] for target in description["targets"]] == family
    assert description["weight_bytes"] >= 4 * (80 + 45)
    assert "output  total: float32[]" in wootz("inspect", "net.wootz")
    assert "table.weight" in wootz("opt", "net.pt2")


def test_benchmarks():
    def bench(*arguments, **options):
        return json.loads(wootz("bench", "net.wootz", "--runs", 7, "--json", *arguments, **options))

    assert bench()["shapes"] == {"ids": [1, 64], "scale": [1, 64]}
    assert bench("-i", "ids.npy")["shapes"]["scale"] == [2, 5]
    assert bench(environment={"WOOTZ_THREADS": "5"})["threads"] == 5
    result = bench("--shape", "scale=4,9", "--threads", 3, environment={"WOOTZ_THREADS": "5"})
    assert (result["shapes"]["ids"], result["runs"], result["threads"]) == ([4, 9], 7, 3)
    assert result["flops"] == 2 * 4 * 9 * 8 * 5
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert "GFLOP/s" in wootz("bench", "net.wootz", "--seconds", 0)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("compile absent.pt2 -o net.wootz", ["absent.pt2", "No such file"]),
        ("compile ids.npy -o net.wootz", ["ids.npy", "torch.export.save"]),
        ("compile cut.pt2 -o net.wootz", ["cut.pt2"]),
        ("compile net.wootz -o new.wootz", ["already compiled"]),
        ("compile net.pt2 -o ./net.pt2", ["overwrite"]),
        ("compile net.pt2 -o absent/net.wootz", ["absent/net.wootz"]),
        ("compile net.pt2 halve.pt2 -o new.wootz", ["two entry points are named 'forward'"]),
        ("inspect cut.wootz", ["cut.wootz", "damaged"]),
        ("run net.wootz -i ids.npy -o out", ["'scale'", "-i NAME=FILE.npy"]),
        ("run net.wootz -i id=ids.npy -o out", ["no input 'id'", "ids, scale"]),
        ("run net.wootz -i ids=ids.npy ids=ids.npy -o out", ["given twice"]),
        ("run net.wootz -i scale.npy ids.npy -o out", ["'ids' must be int64[", "float32[2, 5]"]),
        ("run net.wootz -i ids.npy net.pt2 -o out", ["net.pt2", "numpy.save"]),
        ("run net.wootz -i far.npy scale.npy -o out", ["index 10", "aten.embedding", "table"]),
        ("run net.wootz -i ids.npy scale.npy -o ids.npy", ["cannot create the folder"]),
        ("run net.wootz --entry decode -o out", ["no entry point 'decode'", "forward"]),
        ("bench net.wootz --shape ids=1,65", ["'ids'", "to 64"]),
    ],
)
def test_bad_input_gets_one_error_and_changes_nothing(command, words):
    for name in ("pt2", "wootz"):
        Path(f"cut.{name}").write_bytes(Path(f"net.{name}").read_bytes()[:3000])
    np.save("far.npy", np.full((2, 5), 10))
    before = files()
    message = wootz(*command.split(), status=1)
    assert message.startswith("wootz: error: ")
    assert message.count("\n") == 1
    assert all(word in message for word in words), message
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "",
        "compil net.pt2",
        "compile net.pt2",
        "compile net.pt2 -o new.wootz --target avx",
        "run net.wootz -o out --threads 0",
        "bench net.wootz --shape ids=1,two",
        "bench net.wootz --runs -1",
        "opt",
    ],
)
def test_a_wrong_call_exits_with_2(command):
    assert "--help" in wootz(*command.split(), status=2)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("complie net.pt2 -o new.wootz", "there is no command 'complie'; did you mean 'compile'?"),
        ("help complie", "there is no command 'complie'; did you mean 'compile'?"),
        ("net.pt2", "there is no command 'net.pt2'; name one before the file, such as compile or run"),
        ("compile net.pt2 --traget=native", "compile has no option '--traget'; did you mean '--target'?"),
        ("compile net.pt2 --ouptut new.wootz", "compile has no option '--ouptut'; did you mean '--output'?"),
        ("inspect net.pt2 -x", "inspect has no option '-x'"),
        ("--verison", "wootz has no option '--verison'; did you mean '--version'?"),
        ("--device cpu inspect net.pt2", "the option '--device' must follow the name of its command"),
        ("run net.wootz ids.npy", "'ids.npy' is one argument too many for run; give inputs with -i"),
        ("chat a.gguf Hi", "'Hi' is one argument too many for chat; give the text with -p, in quotes"),
        ("serve a.gguf b.gguf", "'b.gguf' is one argument too many for serve"),
        ("chat a.gguf --temperature -1", "--temperature: give a number from 0 to 1000000, not '-1'"),
        ("chat a.gguf --threads 1.5", "--threads: give a whole number from 1 to 1024, not '1.5'"),
    ],
)
def test_a_wrong_call_names_the_mistake(command, message):
    assert wootz(*command.split(), status=2).splitlines()[0] == f"wootz: error: {message}"


def test_tells_its_version_and_usage():
    assert wootz("--version") == f"wootz {package.__version__}\n"
    assert "--shape" in wootz("bench", "--help")
    assert wootz("help") == wootz("--help")
    assert wootz("help", "run") == wootz("run", "--help")
    assert "--output DIR REQUIRED" in wootz("help", "run")
    assert "--no-thinking" in wootz("help", "chat").replace(",", " ").split()


def test_reports_a_bad_environment():
    assert "WOOTZ_THREADS" in wootz("bench", "net.wootz", status=1, environment={"WOOTZ_THREADS": "two"})


def test_a_failed_write_leaves_no_result():
    before = files()
    Path("out").mkdir()
    arguments = ["run", "halve.pt2", "-i", "x.npy", "-o", "out"]
    np.save("x.npy", np.ones(2, np.float32))
    Path("out/x.npy").mkdir()
    assert "out/x.npy" in wootz(*arguments, status=1)
    assert not Path("out/output.npy").exists()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[Path("net.wootz")]) - 1,) * 2)

    assert "too large" in wootz("compile", "net.pt2", "-o", "net.wootz", status=1, preexec_fn=limit_file_size)
    assert Path("net.wootz").read_bytes() == before[Path("net.wootz")]


def test_shows_progress_on_a_terminal_and_leaves_nothing_after_ctrl_c():
    stalled_compiler = Path("stalled-c++").absolute()
    stalled_compiler.write_text("#!/bin/sh\nexec sleep 60\n")
    stalled_compiler.chmod(0o755)
    before = files()
    reader, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "WOOTZ_CXX": str(stalled_compiler)}
    command = [COMMAND, "compile", "net.pt2", "-o", "net.wootz", "--target", "native"]
    with subprocess.Popen(command, env=env, stderr=terminal, start_new_session=True) as process:
        os.close(terminal)
        shown = b""
        while b"wootz: " not in shown:  # A line may come in pieces. If the command ends first, this raises.
            shown += os.read(reader, 1000)
        os.killpg(process.pid, signal.SIGINT)
    os.close(reader)
    assert process.returncode == -signal.SIGINT
    assert files() == before
