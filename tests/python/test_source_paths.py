"""A package names source files, and holds no absolute path of its author."""

import runpy
import subprocess

import numpy as np
import pytest
import torch
from exports import COMMAND

import wootz

LIBRARY = """
import torch

class Pick(torch.nn.Module):
    def forward(self, x, indices):
        return x.index_select(0, indices)
"""
MODEL = """
import torch, wootz

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.pick = Pick()

    def forward(self, x, indices):
        torch._check(x.shape[0] % 2 == 0)
        return self.pick(x, indices).cumsum(0).sin()

@wootz.jit
def take(x, indices):
    return x[indices]
"""
X, INDICES = torch.arange(6.0), torch.tensor([0, 2])


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


@pytest.fixture
def model(tmp_path):
    written(tmp_path / "author/project/pyproject.toml", "")
    library = runpy.run_path(
        written(tmp_path / "author/env/lib/python3.12/site-packages/tools/rows.py", LIBRARY)
    )
    return runpy.run_path(
        written(tmp_path / "author/project/models/net.py", MODEL), {"Pick": library["Pick"]}
    )


def test_an_export_is_saved_with_paths_from_its_project_and_from_site_packages(model, tmp_path):
    exported = torch.export.export(
        model["Net"](), (X, INDICES), dynamic_shapes=({0: torch.export.Dim.AUTO}, None)
    )
    torch.export.save(exported, tmp_path / "net.pt2")
    package = tmp_path / "net.wootz"
    subprocess.run(
        [COMMAND, "compile", tmp_path / "net.pt2", "-o", package, "--target", "native,cuda:sm_90"], check=True
    )
    assert b"author" not in package.read_bytes() and bytes(tmp_path) not in package.read_bytes()
    assert b"\0models/net.py:11\0" in package.read_bytes()
    subprocess.run(
        [COMMAND, "compile", tmp_path / "net.pt2", "--emit", "cpp", "-o", tmp_path / "source"], check=True
    )
    assert not any(
        b"author" in file.read_bytes() for file in (tmp_path / "source").rglob("*") if file.is_file()
    )
    with pytest.raises(wootz.Error, match=r" at tools/rows\.py:6"):
        wootz.load(package)(X, INDICES + 6)


def test_a_trace_is_saved_with_paths_from_its_project(model, tmp_path):
    model["take"].save(tmp_path / "take.wootz", X.numpy(), INDICES.numpy())
    assert b"author" not in (tmp_path / "take.wootz").read_bytes()
    with pytest.raises(wootz.Error, match=r" at models/net\.py:15"):
        wootz.load(tmp_path / "take.wootz")(X.numpy(), np.array([0, 6]))
