"""The command behind `make bench-scaling`: how each phase of the compiler grows with the model."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path

import torch

from bench import report
from bench.contestants import PROGRAMS
from bench.synthetic import Chain, Concatenated, Layers, Summed, export, write_archive

BEGIN = "<!-- make bench-scaling: begin -->"
END = "<!-- make bench-scaling: end -->"
ROUNDS = 3
LIMIT = 12
RACE_LAYERS = 512


@dataclass(frozen=True)
class Series:
    title: str
    kind: type[Layers]
    sizes: tuple[int, ...]  # Layers in all, each ten times the last.
    dynamic_batch: bool = False
    entries: int = 1


SERIES = [
    Series("Chain", Chain, (500, 5_000, 50_000)),
    Series("Dynamic chain", Chain, (128, 1_280, 12_800), dynamic_batch=True),
    Series("Wide sum", Summed, (128, 1_280, 12_800), dynamic_batch=True),
    Series("Wide concat", Concatenated, (128, 1_280, 12_800)),
    Series("Ten entries", Chain, (500, 5_000, 50_000), entries=10),
]


@dataclass(frozen=True)
class Run:
    nodes: int
    kernels: int
    seconds: dict[str, float]  # By phase.
    peak_bytes: dict[str, float]


Results = dict[Series, list[Run]]


def run_phases(files: list[Path]) -> Run:
    output = json.loads(subprocess.check_output([PROGRAMS / "phases", files[0].parent, *files]))
    seconds, peak_bytes = (
        {name: cost[key] for name, cost in output["phases"].items()} for key in ("seconds", "peak_bytes")
    )
    return Run(output["nodes"], output["kernels"], seconds, peak_bytes)


def best_of(runs: list[Run]) -> Run:
    seconds = {name: min(run.seconds[name] for run in runs) for name in runs[0].seconds}
    peak_bytes = {name: min(run.peak_bytes[name] for run in runs) for name in runs[0].peak_bytes}
    return Run(
        runs[0].nodes,
        runs[0].kernels,
        seconds | {"all": sum(seconds.values())},
        peak_bytes | {"all": max(peak_bytes.values())},
    )


def measure(series: Series, folder: Path) -> list[Run]:
    print(f"{series.title}...", file=sys.stderr)
    models = [[folder / f"{size}-{entry}.pt2" for entry in range(series.entries)] for size in series.sizes]
    for size, files in zip(series.sizes, models, strict=True):
        for file in files:
            write_archive(series.kind(size // series.entries), series.dynamic_batch, file)
    # The sizes take turns, so that a slow spell of the host falls on all. The first round fills the cache.
    rounds = [[run_phases(files) for files in models] for _ in range(ROUNDS)]
    return [best_of(list(runs)) for runs in zip(*rounds, strict=True)]


def race_to_load(folder: Path) -> str:
    file = folder / "exported.pt2"
    file.write_bytes(export(Chain(RACE_LAYERS), dynamic_batch=False))
    runs, loads = [], []
    for _ in range(ROUNDS):
        runs.append(run_phases([file]))
        start = time.perf_counter()
        torch.export.load(file)
        loads.append(time.perf_counter() - start)
    ours, theirs = best_of(runs).seconds["import"], min(loads)
    return (
        f"A chain of {RACE_LAYERS} layers from `torch.export` is imported and numbered "
        f"in {ours * 1e3:.1f} ms. "
        f"`torch.export.load` (PyTorch {torch.__version__.partition('+')[0]})\n"
        f"reads the same file in {theirs * 1e3:.0f} ms, which is {theirs / ours:.0f} times as long."
    )


def growth(costs: list[float]) -> str:
    """The ratio for each step of ten, in bold if it is over the limit."""
    ratios = [after / before for before, after in pairwise(costs)]
    return ", ".join(f"**{ratio:.1f}**" if ratio > LIMIT else f"{ratio:.1f}" for ratio in ratios)


def totals_table(results: Results) -> str:
    rows = [
        [
            series.title if size == series.sizes[0] else "",
            f"{size:,}",
            f"{run.nodes:,}",
            str(run.kernels),
            f"{run.seconds['import'] * 1e3:,.1f} ms",
            f"{run.seconds['all'] * 1e3:,.0f} ms",
            f"{run.peak_bytes['all'] / 1e6:,.0f} MB",
        ]
        for series, runs in results.items()
        for size, run in zip(series.sizes, runs, strict=True)
    ]
    return report.table(["Model", "Layers", "Nodes", "Kernels", "Import", "All phases", "Memory"], rows)


def growth_table(results: Results) -> str:
    first, first_runs = next(iter(results.items()))
    largest = first_runs[-1].seconds
    rows = []
    for phase, seconds in largest.items():
        times = [growth([run.seconds[phase] for run in runs]) for runs in results.values()]
        steps = [step for runs in results.values() for step in pairwise(runs)]
        memory = max(([run.peak_bytes[phase] for run in step] for step in steps), key=lambda c: c[1] / c[0])
        rows.append([phase, f"{seconds * 1e3:,.0f} ms", *times, growth(memory)])
    titles = [series.title for series in results]
    return report.table(["Phase", f"{first.title} of {first.sizes[-1]:,}", *titles, "Memory"], rows)


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        race = race_to_load(Path(folder))
        results = {series: measure(series, Path(folder)) for series in SERIES}
    machine = f"{report.cpu_name()}, {date.today().isoformat()}."
    text = "\n\n".join([machine, race, totals_table(results), growth_table(results)])
    print(text)
    report.replace_between(BEGIN, END, text, report.PAGE)


if __name__ == "__main__":
    main()
