"""Runs the manual's examples as they are written. Those that download are with the tests of models."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import talker
import torch
import torch.nn.functional as F
from exports import COMMAND, assert_same

import wootz

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(*examples, **names):
    for example in examples:
        exec(example, names)
    return names


class Net(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = torch.nn.Linear(width, 4)

    def forward(self, x):
        return self.layer(x).relu()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.gguf").symlink_to(talker.gguf())


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_module_is_compiled_and_saved(page):
    names = run(blocks(page, "python")[0])
    x = torch.randn(5, 64)
    assert_same(wootz.load("net.wootz")(x), names["net"](x))


def test_torch_compile():
    names = run(*blocks("docs/torch-compile.md", "python"))
    x = torch.randn(32, 64)
    with torch.no_grad():
        assert_same(names["fast"](x), names["net"](x))


def test_jit():
    y = run(*blocks("docs/jit-python.md", "python"))["y"]
    assert_same(torch.from_numpy(y), F.silu(torch.ones(64, 256)) + 1)


def test_text(capsys):
    names = run(*blocks("docs/text.md", "python"), *blocks("docs/llm.md", "python"), wootz=wootz)
    assert names["ids"] == [talker.BOS, *talker.spelled("Hello")]
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "width"),
    [("README.md", 64), ("docs/cli.md", 64), ("docs/debugging.md", 64), ("docs/profile.md", 128)],
)
def test_the_commands_on_an_export(page, width):
    net, x = Net(width), torch.randn(8, width)
    torch.export.save(torch.export.export(net, (x,)), "model.pt2")
    for name in ("x.npy", "input.npy"):
        np.save(name, x.numpy())
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if re.match(r"wootz (?!.*\.gguf)", line)]
    assert commands
    for _, *arguments in commands:
        done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, (arguments, done.stderr)
