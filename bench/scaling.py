"""The command behind `make bench-scaling`: how the time to compile a model grows with its size."""

import argparse
import json
import subprocess
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch

from bench import report
from bench.contestants import PROGRAMS
from bench.models import DATA
from bench.rounds import alternate, ratios, say, spread
from bench.synthetic import Chain, Concatenated, Layers, Summed, Transformer, write_archive, write_onnx

FOLDER = DATA / "scaling"
ROUNDS = 3
LIMIT = 12


@dataclass(frozen=True)
class Series:
    title: str
    kind: type[Layers]
    sizes: tuple[int, int, int]  # Layers in all, each ten times the last.
    dynamic: bool = False
    entries: int = 1
    suffix: str = ".pt2"


SERIES = [
    Series("Chain", Chain, (500, 5_000, 50_000)),
    Series("Dynamic chain", Chain, (128, 1_280, 12_800), dynamic=True),
    Series("Wide sum", Summed, (128, 1_280, 12_800), dynamic=True),
    Series("Wide concat", Concatenated, (128, 1_280, 12_800)),
    Series("Ten entries", Chain, (500, 5_000, 50_000), entries=10),
    Series("Transformer", Transformer, (10, 100, 1_000), dynamic=True),
    Series("ONNX transformer", Transformer, (10, 100, 1_000), dynamic=True, suffix=".onnx"),
]


@dataclass(frozen=True)
class Run:
    nodes: int
    seconds: dict[str, float]  # By phase, and for "all".
    peak_bytes: int


Rounds = list[Run]  # Of one size.


def files_of(series: Series, size: int) -> list[Path]:
    """One for each entry point. They are kept, since writing them takes longer than compiling them."""
    stem = series.title.lower().replace(" ", "-")
    files = [FOLDER / f"{stem}-{size}-{entry}{series.suffix}" for entry in range(series.entries)]
    for entry, file in enumerate(files):
        if file.exists():
            continue
        torch.manual_seed(entry)
        model, unfinished = series.kind(size // series.entries), file.with_stem("unfinished")
        if isinstance(model, Transformer) and series.suffix == ".onnx":
            write_onnx(model, unfinished)
        else:
            write_archive(model, series.dynamic, unfinished)
        unfinished.rename(file)
    return files


def compile_files(files: list[Path], _round: int = 0) -> Run:
    output = json.loads(subprocess.check_output([PROGRAMS / "phases", FOLDER / "model.wootz", *files]))
    seconds = {name: cost["seconds"] for name, cost in output["phases"].items()}
    peak_bytes = max(cost["peak_bytes"] for cost in output["phases"].values())
    return Run(output["nodes"], seconds | {"all": sum(seconds.values())}, peak_bytes)


def measure(series: Series, rounds: int) -> list[Rounds]:
    say(f"{series.title}...")
    FOLDER.mkdir(parents=True, exist_ok=True)
    models = [files_of(series, size) for size in series.sizes]
    for files in models:
        compile_files(files)  # Fills the caches of files and kernels.
    return alternate([partial(compile_files, files) for files in models], rounds)


def growth(before: list[float], after: list[float]) -> str:
    """In bold if the median of the rounds' ratios is over the limit."""
    each = ratios(after, before)
    return f"**{spread(each, 1)}**" if median(each) > LIMIT else spread(each, 1)


COST_COLUMNS = ["Time", "Growth from 1% to 10% of the size", "From 10% to 100%"]


def cost_cells(sizes: list[Rounds], phase: str) -> list[str]:
    seconds = [[run.seconds[phase] for run in runs] for runs in sizes]
    return [f"{report.milliseconds(median(seconds[-1]))} ms", *(growth(*step) for step in pairwise(seconds))]


def phases_table(title: str, sizes: list[Rounds]) -> str:
    rows = [[phase, *cost_cells(sizes, phase)] for phase in sizes[-1][0].seconds]
    return report.table([title, *COST_COLUMNS], rows)


def totals_table(results: dict[Series, list[Rounds]]) -> str:
    rows = []
    for series, sizes in results.items():
        largest = sizes[-1][0]
        memory = report.megabytes(largest.peak_bytes)
        rows.append([series.title, f"{largest.nodes:,}", memory, *cost_cells(sizes, "all")])
    return report.table(["Model", "Nodes", "Memory", *COST_COLUMNS], rows)


def section(rounds: int = ROUNDS) -> report.Section:
    """Measures each model from import to saved package, with its kernels in the cache."""
    return report.Section(totals_table({series: measure(series, rounds) for series in SERIES}))


def main() -> None:
    titles = [series.title for series in SERIES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=titles, default=titles)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--phases", action="store_true", help="also print a table of each model's phases")
    arguments = parser.parse_args()
    results = {
        series: measure(series, arguments.rounds) for series in SERIES if series.title in arguments.models
    }
    if arguments.phases:
        for series, sizes in results.items():
            print(phases_table(series.title, sizes), end="\n\n")
    print(totals_table(results))


if __name__ == "__main__":
    main()
