"""What checks cost, at run time and at compile time. See docs/performance.md."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers

COMMAND = Path(__file__).parents[1] / "build/bin/wootz"

# It runs in the folder that has the kernels' headers, and makes each check's condition a constant.
UNCHECKING_COMPILER = """#!/bin/sh
header=kernels/cpu/checks.hpp
if [ -f $header ]; then
  sed -i -E 's/__builtin_expect\\((.*), (true|false)\\)/(\\2)/' $header
fi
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


def wootz(*arguments: object, **environment: str) -> str:
    command = [str(COMMAND), *map(str, arguments)]
    return subprocess.run(
        command, env={**os.environ, **environment}, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def run_time_ratio(model: torch.nn.Module, inputs: tuple[torch.Tensor, ...], folder: Path) -> float:
    """The fastest call with checks over the fastest without, from rounds that alternate."""
    torch.export.save(torch.export.export(model.eval(), inputs), folder / "model.pt2")
    files = [folder / f"{index}.npy" for index in range(len(inputs))]
    for file, tensor in zip(files, inputs, strict=True):
        np.save(file, tensor.numpy())
    compiler = os.environ.get("WOOTZ_CXX") or shutil.which("clang++-22") or "c++"
    wrapper = folder / "unchecking"
    wrapper.write_text(UNCHECKING_COMPILER.format(compiler=compiler))
    wrapper.chmod(0o700)
    packages = [folder / "checked.wootz", folder / "unchecked.wootz"]
    for package, cxx in zip(packages, (compiler, str(wrapper)), strict=True):
        options = ("--target", "native", "-o", package)
        wootz(
            "compile",
            folder / "model.pt2",
            *options,
            WOOTZ_CXX=cxx,
            WOOTZ_CACHE_DIR=str(folder / package.stem),
        )
    if [b"report_fault" in package.read_bytes() for package in packages] != [True, False]:
        sys.exit("the checks are not in just one of the two packages")

    def fastest(package: Path) -> float:
        return float(
            json.loads(wootz("bench", package, "--json", "--threads", 1, "--seconds", 0.1, "-i", *files))[
                "min_ms"
            ]
        )

    checked, unchecked = zip(*([fastest(package) for package in packages] for _ in range(9)), strict=True)
    return float(min(checked) / min(unchecked))


def compile_seconds(gathers: int, folder: Path) -> float:
    """A chain in which each gather's result is the next one's indices, from an empty cache."""
    archive = folder / f"{gathers}.pt2"

    class Chain(torch.nn.Module):
        def forward(self, table: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
            for _ in range(gathers):
                ids = torch.gather(table, 0, ids)
            return ids

    torch.export.save(torch.export.export(Chain(), (torch.arange(64), torch.arange(64))), archive)
    start = time.perf_counter()
    cache = str(folder / f"cache{gathers}")
    wootz("compile", archive, "--target", "native", "-o", folder / "chain.wootz", WOOTZ_CACHE_DIR=cache)
    return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    bert = transformers.BertModel(
        transformers.BertConfig(
            num_hidden_layers=4,
            hidden_size=256,
            num_attention_heads=4,
            intermediate_size=1024,
            return_dict=False,
        )
    )
    cases = {
        "BERT-mini, 128 tokens": (bert, (torch.randint(30_000, (1, 128)),)),
        "Embedding bags": (Bags(), (torch.randint(10_000, (8, 256, 20)),)),
        "Single elements": (Gathers(), (torch.randn(4096), torch.randint(4096, (65_536,)))),
    }
    with tempfile.TemporaryDirectory() as name:
        for label, (model, inputs) in cases.items():
            print(f"{label}: checks cost {run_time_ratio(model, inputs, Path(name)) - 1:+.1%}", flush=True)
        few, many = (compile_seconds(count, Path(name)) for count in (1_000, 10_000))
        print(f"1,000 gathers compile in {few:.2f} s, and 10,000 in {many:.2f} s: {many / few:.1f} times")


if __name__ == "__main__":
    main()
