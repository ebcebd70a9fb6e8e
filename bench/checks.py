"""What checks of indices cost, at run time and at compile time: python -m bench.checks

Each model is built twice, once through a compiler wrapper that makes every check's condition a constant. The
two alternate on one thread, each giving its fastest call. The cost is the median over the rounds, with the
middle half of them. A row's index is checked once, but a single element needs a branch of its own.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

import numpy as np
import torch
import transformers

from bench import report
from bench.contestants import PROGRAMS, compile_cold
from bench.models import DATA

PACKAGES = ("checked.wootz", "unchecked.wootz")
CHAINS = (1_000, 10_000)
CALL_ROUNDS = 15
COMPILE_ROUNDS = 3

# It runs in the folder of the sources, and makes a constant of each condition that came from checks.hpp.
UNCHECKING_COMPILER = r"""#!/bin/sh
sed -i -E '/^#line/h; G; /\n.*checks.hpp/ s/__builtin_expect\((.*), (true|false)\)/(\2)/; P; d' ./*.cpp
exec {compiler} "$@"
"""


class Gathers(torch.nn.Module):
    """Nothing but checked loads from the cache: the worst case."""

    def forward(self, table: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        return table[ids]


class Bags(torch.nn.Module):
    """Eight embedding tables, pooled, as in a recommender."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = torch.nn.ModuleList(torch.nn.Embedding(10_000, 64) for _ in range(8))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return torch.cat([table(ids[i]).sum(1) for i, table in enumerate(self.tables)], 1)


class Chain(torch.nn.Module):
    """Each gather's result is the next one's indices."""

    def __init__(self, gathers: int) -> None:
        super().__init__()
        self.gathers = gathers

    def forward(self, table: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        for _ in range(self.gathers):
            ids = torch.gather(table, 0, ids)
        return ids


def small_bert() -> torch.nn.Module:
    sizes = {"num_hidden_layers": 4, "hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024}
    model: torch.nn.Module = transformers.BertModel(transformers.BertConfig(**sizes, return_dict=False))
    return model


CASES: dict[str, Callable[[], tuple[torch.nn.Module, tuple[torch.Tensor, ...]]]] = {
    "BERT-mini, 128 tokens": lambda: (small_bert(), (torch.randint(30_000, (1, 128)),)),
    "Pooled embeddings": lambda: (Bags(), (torch.randint(10_000, (8, 256, 20)),)),
    "Single elements": lambda: (Gathers(), (torch.randn(4096), torch.randint(4096, (65_536,)))),
}


def wootz(*arguments: object) -> str:
    command = [str(PROGRAMS / "wootz"), *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def prepare_case(model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], folder: Path) -> None:
    folder.mkdir(parents=True)
    torch.export.save(torch.export.export(model.eval(), inputs), folder / "model.pt2")
    for index, tensor in enumerate(inputs):
        np.save(folder / f"{index}.npy", tensor.numpy())
    compiler = os.environ.get("WOOTZ_CXX") or shutil.which("clang++-22") or "c++"
    wrapper = folder / "unchecking"
    wrapper.write_text(UNCHECKING_COMPILER.format(compiler=shlex.quote(compiler)))
    wrapper.chmod(0o700)
    for name, cxx in zip(PACKAGES, (compiler, str(wrapper)), strict=True):
        compile_cold(folder / "model.pt2", folder / name, WOOTZ_CXX=cxx)
    if [b"report_fault" in (folder / name).read_bytes() for name in PACKAGES] != [True, False]:
        sys.exit("the checks are not in just one of the two packages")


def prepare(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    torch.manual_seed(0)
    for title, make in CASES.items():
        prepare_case(*make(), root / title)
    for gathers in CHAINS:
        program = torch.export.export(Chain(gathers), (torch.arange(64), torch.arange(64)))
        torch.export.save(program, root / f"{gathers}.pt2")


def cost_row(folder: Path) -> list[str]:
    options = ("--json", "--threads", 1, "--seconds", 0.1, "-i", *sorted(folder.glob("*.npy")))
    rounds = [
        [json.loads(wootz("bench", folder / name, *options))["min_ms"] for name in PACKAGES]
        for _ in range(CALL_ROUNDS)
    ]
    low, middle, high = quantiles(checked / unchecked - 1 for checked, unchecked in rounds)
    times = (f"{median(column) * 1e3:,.1f} µs" for column in zip(*rounds, strict=True))
    return [folder.name, *times, f"{middle:+.1%} ({low:+.1%} to {high:+.1%})"]


def compile_table(root: Path) -> str:
    rounds = [
        [compile_cold(root / f"{gathers}.pt2", root / "chain.wootz") for gathers in CHAINS]
        for _ in range(COMPILE_ROUNDS)
    ]
    seconds = [median(column) for column in zip(*rounds, strict=True)]
    rows = [
        [f"{gathers:,}", f"{taken:.2f} s", f"{taken / seconds[0]:.1f}"]
        for gathers, taken in zip(CHAINS, seconds, strict=True)
    ]
    return report.table(["Checked gathers", "Compile", "Over the first"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prepared", action="store_true", help="time the files that the last run made")
    root = DATA.resolve() / "checks"
    if not parser.parse_args().prepared:
        prepare(root)
    costs = report.table(
        ["Model", "Checked", "Unchecked", "Cost"], [cost_row(root / title) for title in CASES]
    )
    text = "\n\n".join([report.machine(1), costs, compile_table(root)])
    print(text)


if __name__ == "__main__":
    main()
