"""How soon a jitted function first answers, and what a warm call costs, beside torch.compile."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from bench import report
from bench.contestants import PROGRAMS
from bench.first_calls import check, in_pytorch, prepare
from bench.rounds import alternate, ratios, say, speedup

T = TypeVar("T")

BUILD = PROGRAMS.parent
ELEMENTS = 256
PROCESSES = 7
ROUNDS = 31
CALLS = 1000

COLD = "Empty caches"
SET_UP = "One-time set-up done"
SECOND = "Second function of a process"
HIT = "Disk hit in a new process"


def caches_in(folder: str) -> dict[str, str]:
    # Inductor keeps its precompiled header under TMPDIR, wherever its cache is.
    return {"WOOTZ_CACHE_DIR": folder, "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor", "TMPDIR": folder}


def in_new_process(folder: str, function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use_caches, (folder,)) as process:
        return process.submit(function, *arguments).result()


def use_caches(folder: str) -> None:
    os.environ.update(caches_in(folder))
    tempfile.tempdir = folder


def output_of(command: list[Any], variables: dict[str, str]) -> Any:
    return json.loads(subprocess.check_output(list(map(str, command)), env=os.environ | variables))


def in_cpp(folder: str, mode: str, build: Path = BUILD) -> dict[str, float]:
    return dict(output_of([build / "bin" / "latency", mode], caches_in(folder)))


def starts(folder: str, contestant: str, build: Path = BUILD) -> dict[str, float]:
    """The folder must be empty."""
    variables = caches_in(folder) | {"PYTHONPATH": f"{build / 'python'}:{BUILD.parent}"}

    def first_calls(*sizes: int) -> list[float]:
        return list(output_of([sys.executable, "-m", "bench.first_calls", contestant, *sizes], variables))

    (cold,) = first_calls(ELEMENTS)
    set_up, second = first_calls(2 * ELEMENTS, 3 * ELEMENTS)
    (hit,) = first_calls(ELEMENTS)
    return {COLD: cold, SET_UP: set_up, SECOND: second, HIT: hit}


def warm_calls() -> dict[str, list[float]]:
    """The seconds of a call in each round. The contestants take turns."""
    ours, arrays = prepare(True, ELEMENTS)
    theirs, tensors = prepare(False, ELEMENTS)
    calls = {
        "`wootz.jit`, NumPy arrays": (ours, arrays),
        "`wootz.jit`, torch tensors": (ours, tensors),
        "PyTorch eager": (in_pytorch(), tensors),
        "`torch.compile`": (theirs, tensors),
    }
    timers = {}
    for name, (function, inputs) in calls.items():
        check(function(*inputs), inputs)
        timers[name] = timeit.Timer(
            "f(a, b, c, d)", globals=dict(zip("fabcd", [function, *inputs], strict=True))
        )
    rounds = [{name: timer.timeit(CALLS) / CALLS for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {name: [seconds[name] for seconds in rounds] for name in calls}


def duration(seconds: float) -> str:
    scale, unit = next(
        pair for pair in [(1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")] if seconds * pair[0] >= 1
    )
    return f"{seconds * scale:.3g} {unit}"


def starts_table(runs: list[dict[str, float]], theirs: dict[str, float], cpp_hit: float) -> str:
    ours = {name: median(run[name] for run in runs) for name in theirs}
    rows = [
        [name, duration(ours[name]), duration(theirs[name]), f"{theirs[name] / ours[name]:,.0f}"]
        for name in ours
    ]
    rows.append([f"{HIT}, C++", duration(cpp_hit), "", ""])
    return report.table(["First call", "Wootz", "`torch.compile`", "Times sooner"], rows)


def warm_table(python: dict[str, list[float]], cpp: dict[str, float]) -> str:
    rows = [
        ["C++, `TraceHandle::execute`", duration(cpp["execute"]), ""],
        ["C++, `jit`", duration(cpp["jit"]), ""],
    ]
    for name, rounds in python.items():
        speedups = ratios(python["`torch.compile`"], rounds)
        rows.append([name, duration(median(rounds)), f"{median(speedups):.1f}"])
    return report.table(["Warm call", "Time", "Times faster than `torch.compile`"], rows)


def section(rounds: int = PROCESSES) -> report.Section:
    say("Latency...")
    ours, cpp_hits = [], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            ours.append(starts(folder, "wootz"))
            in_cpp(folder, "first")
            cpp_hits.append(in_cpp(folder, "first")["jit"])
    with tempfile.TemporaryDirectory() as folder:
        theirs = starts(folder, "torch")
        warm = warm_table(in_new_process(folder, warm_calls), in_cpp(folder, "warm"))
    peer = f"PyTorch {version('torch').partition('+')[0]}."
    return report.Section("\n\n".join([peer, starts_table(ours, theirs, median(cpp_hits)), warm]))


def race_baseline(baseline: Path, rounds: int) -> str:
    def measure(build: Path) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            first = starts(folder, "wootz", build)
            warm = in_cpp(folder, "warm", build)
        return first | {"Warm, C++ `jit`": warm["jit"], "Warm, C++ `TraceHandle::execute`": warm["execute"]}

    results = alternate([lambda _: measure(BUILD), lambda _: measure(baseline)], rounds)
    rows = []
    for name in results[0][0]:
        ours, theirs = ([seconds[name] for seconds in own] for own in results)
        rows.append([name, duration(median(ours)), duration(median(theirs)), speedup(theirs, ours)])
    return report.table(["Call", "Wootz", "Baseline", "Times faster"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.latency", description=__doc__)
    parser.add_argument(
        "--baseline", type=Path, help="another build folder, with bin/latency and python, to race instead"
    )
    parser.add_argument("--rounds", type=int, default=PROCESSES, help="of first calls, each in new processes")
    arguments = parser.parse_args()
    if arguments.baseline:
        # Otherwise Python would find some other wootz.
        if not (arguments.baseline / "python" / "wootz").is_dir():
            parser.error(f"{arguments.baseline} has no python/wootz")
        print(race_baseline(arguments.baseline.resolve(), arguments.rounds))
        return
    print(section(arguments.rounds).markdown)


if __name__ == "__main__":
    main()
