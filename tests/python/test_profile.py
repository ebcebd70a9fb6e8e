"""wootz profile. Operations and bytes are counted by hand, and times are only added up."""

import inspect
import json
from pathlib import Path

import pytest
import torch
from pytest import approx
from test_cli import wootz
from torch import nn
from torch.export import Dim

LENGTH = 6


class Projections(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = nn.Linear(32, 64), nn.Linear(32, 16), nn.Linear(32, 16)

    def forward(self, x):
        return self.q(x), self.k(x), self.v(x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(1000, 32)
        self.heads = Projections()
        self.conv = nn.Conv2d(16, 16, 1)
        self.norm = nn.BatchNorm2d(16)

    def forward(self, ids, image, row):
        projected = self.heads(self.table(ids))
        features = self.conv(image)
        features = self.norm(features).relu()
        table = row[:, None] * row[None, :]
        return *projected, features, table


def line_of(code, file="tests/python/test_profile.py"):
    lines, first = inspect.getsourcelines(Net)
    return f"{file}:{first + next(i for i, line in enumerate(lines) if code in line)}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    inputs = torch.ones(4, dtype=torch.int64), torch.ones(1, 16, 5, 5), torch.ones(50)
    program = torch.export.export(Net().eval(), inputs, dynamic_shapes=({0: Dim("n", max=999)}, None, None))
    torch.export.save(program, folder / "net.pt2")
    wootz("compile", folder / "net.pt2", "-o", folder / "net.wootz", "--target", "native")
    return folder


def profile(model, *arguments):
    return wootz("profile", model, "--shape", f"ids={LENGTH}", "--runs", 3, *arguments)


@pytest.fixture(scope="module")
def result(folder):
    return json.loads(profile(folder / "net.wootz", "--json", "--trace", folder / "trace.json"))


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_every_table_adds_up(result):
    for key in ("ms", "flops", "bytes"):
        for table in ("kernels", "lines", "steps"):
            assert sum(row[key] for row in result[table]) == approx(result["total"][key])
        assert result["modules"][0][key] == approx(result["total"][key])
    assert sum(row["own_ms"] for row in result["modules"]) == approx(result["total"]["ms"])
    total = result["total"]
    assert total["flops"] == result["flops"] == 2 * LENGTH * 32 * 96 + 2 * 25 * 16 * 16
    assert total["gb_per_s"] == approx(total["bytes"] / total["ms"] / 1e6)


def test_merged_matmuls_share_their_step_by_size(result):
    modules = by_name(result["modules"])
    assert len([step for step in result["steps"] if len(step["shares"]) == 3]) == 1
    for name, width in [("q", 64), ("k", 16), ("v", 16)]:
        assert modules[f"heads.{name}"]["flops"] == approx(2 * LENGTH * 32 * width)


def test_a_convolution_gets_the_time_and_not_its_norm_or_epilogue(result):
    assert by_name(result["lines"])[line_of("self.conv(")]["flops"] == 2 * 25 * 16 * 16
    assert "norm" not in by_name(result["modules"])


def test_counts_only_the_bytes_that_a_step_touches(result):
    assert by_name(result["modules"])["table"]["bytes"] == LENGTH * (8 + 2 * 32 * 4)
    assert by_name(result["lines"])[line_of("row[:, None]")]["bytes"] == 4 * (50 + 50 * 50)


def test_the_trace_has_steps_end_to_end_inside_their_modules(folder, result):
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    around, paths, now = [], [], 0
    for event in events:
        assert event["ph"] == "X" and event["ts"] == now
        around = [outer for outer in around if outer["ts"] + outer["dur"] > now]
        assert all(now + event["dur"] <= outer["ts"] + outer["dur"] for outer in around)
        around.append(event)
        if event["cat"] == "step":
            paths.append([outer["name"] for outer in around[:-1]])
            assert event["dur"] == approx(event["args"]["ms"] * 1e3, abs=0.125)
            now += event["dur"]
    assert len(paths) == len(result["steps"])
    assert ["forward", "heads"] in paths and ["forward", "conv"] in paths and ["forward"] in paths


def test_prints_tables_for_an_export_or_ir_text(folder):
    text = profile(folder / "net.pt2")
    assert all(f"GB/s  {table}\n" in text for table in ("kernel", "module", "line"))
    wootz("opt", folder / "net.pt2", "--passes", "all", "-o", folder / "net.wir")
    text = profile(folder / "net.wir", "--by", "line", "--all")
    assert f"{line_of('self.conv(', __file__)}  aten.conv2d.default\n" in text
    assert "GB/s  kernel" not in text


def test_refuses_bad_calls_and_loses_nothing(folder):
    model = folder / "net.wootz"
    before = model.read_bytes()
    assert "overwrite" in wootz("profile", model, "--trace", model, status=1)
    assert "to 999" in wootz(
        "profile", model, "--shape", "ids=1000", "--trace", folder / "new.json", status=1
    )
    assert "kernel,module,line" in wootz("profile", model, "--by", "layer", status=2)
    assert model.read_bytes() == before and not Path(folder / "new.json").exists()
