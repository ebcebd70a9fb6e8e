"""How many copies of a model's weights a compile holds, and what the ways of holding fewer must not break."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from exports import COMMAND
from onnx_models import Graph, random
from test_cli import wootz as command
from torch import nn

import wootz
from bench.worker import peak_growth_bytes, reset_peak

WIDTH, LAYERS = 1024, 32
WEIGHT_BYTES = 4 * WIDTH * WIDTH * LAYERS
X = torch.from_numpy(random(1, WIDTH))


def stack(layers):
    torch.manual_seed(0)
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(layers))).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def module():
    return stack(LAYERS)


@pytest.fixture(scope="module")
def exported(module, tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "model.pt2"
    torch.export.save(torch.export.export(module, (X,)), path)
    return path


def frozen(module):
    return torch.compile(module, backend="wootz", options={"freeze": True, "strict": True})


@pytest.mark.parametrize("way", ["freeze", "module", "file"])
def test_python_adds_one_copy(way, module, exported):
    ways = {
        "freeze": frozen,
        "module": lambda module: wootz.compile(module, (X,)),
        "file": lambda _: wootz.compile(exported),
    }
    if way != "file":
        ways[way](stack(1))(X)  # PyTorch imports much on first use.
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cpus)[:2])  # Each thread holds the layer that it is packing.
    try:
        results = []
        growth = peak_growth_bytes(lambda: results.append(ways[way](module)(X)))
    finally:
        os.sched_setaffinity(0, cpus)
    assert growth < 1.5 * WEIGHT_BYTES
    torch.testing.assert_close(results[0], module(X))


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_biases_do_not_keep_a_storage_that_all_parameters_share(tmp_path):
    module = stack(LAYERS)
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(module.parameters()), module.parameters())
    torch.export.save(torch.export.export(module, (X,)), tmp_path / "flat.pt2")
    before = reset_peak()
    model = wootz.compile(tmp_path / "flat.pt2")
    assert reset_peak() - before < 1.5 * WEIGHT_BYTES
    torch.testing.assert_close(model(X), module(X))


def test_the_command_holds_no_copy(module, exported, tmp_path):
    def limit():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # The threads' stacks count.
        resource.setrlimit(resource.RLIMIT_DATA, (WEIGHT_BYTES * 7 // 8,) * 2)

    # This fills the cache, since the C++ compiler would be held to the limit too.
    wootz.compile(exported, target="native").save(tmp_path / "whole.wootz")
    arguments = ["compile", exported, "-o", tmp_path / "m.wootz", "--target", "native"]
    subprocess.run([COMMAND, *arguments], preexec_fn=limit, check=True)
    torch.testing.assert_close(wootz.load(tmp_path / "m.wootz")(X), module(X))
    assert (tmp_path / "m.wootz").read_bytes() == (tmp_path / "whole.wootz").read_bytes()


@pytest.mark.parametrize("share", [1, 0.5], ids=["overwritten", "cut"])
def test_writing_over_the_export_that_the_command_has_mapped_is_an_error(share, exported, tmp_path):
    """The C++ compiler does the writing, since it runs while the weights are packed."""
    path = Path(shutil.copy(exported, tmp_path))
    os.utime(path, (0, 0))  # Writes within one tick of the file system's clock get the same time.
    compiler = tmp_path / "cxx"
    size = int(path.stat().st_size * share)
    compiler.write_text(f"#!/bin/sh\ntruncate -s {size} '{path}'; touch '{path}'\nexec c++ \"$@\"\n")
    compiler.chmod(0o700)
    result = subprocess.run(
        [COMMAND, "compile", path, "-o", tmp_path / "m.wootz", "--target", "native"],
        env=os.environ | {"WOOTZ_CXX": str(compiler), "WOOTZ_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "changed while it was being read" in result.stderr
    assert not (tmp_path / "m.wootz").exists()


def test_a_large_weight_that_a_file_has_twice_is_stored_once(tmp_path):
    graph, weight = Graph(), random(WIDTH, WIDTH)
    x = graph.input("float32", (1, WIDTH))
    onnx.save(graph.model(graph.MatMul(graph.MatMul(x, weight), weight.copy())), tmp_path / "m.onnx")
    command("compile", tmp_path / "m.onnx", "-o", tmp_path / "m.wootz", "--target", "native")
    assert json.loads(command("inspect", tmp_path / "m.wootz", "--json"))["weight_bytes"] == weight.nbytes
    expected = X.numpy() @ weight @ weight
    np.testing.assert_allclose(
        wootz.load(tmp_path / "m.wootz")(X.numpy()), expected, atol=1e-4 * expected.max()
    )
