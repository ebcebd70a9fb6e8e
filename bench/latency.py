"""How soon a jitted function first answers, and what a warm call costs, beside torch.compile."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from importlib.metadata import version
from statistics import median
from typing import Any, TypeVar

import numpy as np

import wootz
from bench import report
from bench.contestants import PROGRAMS

T = TypeVar("T")

BEGIN = "<!-- bench.latency: begin -->"
END = "<!-- bench.latency: end -->"
ELEMENTS = 256
PROCESSES = 7
ROUNDS = 31
CALLS = 1000

COLD = "Empty caches"
SET_UP = "One-time set-up done"
SECOND = "Second function of a process"
HIT = "Disk hit in a new process"


def jitted(a: Any, b: Any, c: Any, d: Any) -> Any:
    return (a * b + c) * wootz.silu(d)


def in_pytorch() -> Callable[..., Any]:
    from torch.nn.functional import silu

    return lambda a, b, c, d: (a * b + c) * silu(d)


def prepare(is_wootz: bool, elements: int) -> tuple[Callable[..., Any], list[Any]]:
    arrays = list(np.random.default_rng(0).standard_normal((4, elements), np.float32))
    if is_wootz:
        return wootz.jit(jitted), arrays
    import torch

    return torch.compile(in_pytorch(), dynamic=False), [torch.tensor(array) for array in arrays]


def check(result: Any, inputs: list[Any]) -> None:
    a, b, c, d = (np.asarray(value, np.float64) for value in inputs)
    np.testing.assert_allclose(np.asarray(result), (a * b + c) * d / (1 + np.exp(-d)), rtol=1e-5, atol=1e-6)


def caches_in(folder: str) -> dict[str, str]:
    # Inductor keeps its precompiled header under TMPDIR, wherever its cache is.
    return {"WOOTZ_CACHE_DIR": folder, "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor", "TMPDIR": folder}


def in_new_process(folder: str, function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use_caches, (folder,)) as process:
        return process.submit(function, *arguments).result()


def use_caches(folder: str) -> None:
    os.environ.update(caches_in(folder))
    tempfile.tempdir = folder


def in_cpp(folder: str, mode: str) -> dict[str, float]:
    output = subprocess.check_output([PROGRAMS / "latency", mode], env=os.environ | caches_in(folder))
    return dict(json.loads(output))


def first_calls(is_wootz: bool, *sizes: int) -> list[float]:
    """Each size takes a kernel of its own."""
    seconds = []
    for elements in sizes:
        function, inputs = prepare(is_wootz, elements)
        start = time.perf_counter()
        result = function(*inputs)
        seconds.append(time.perf_counter() - start)
        check(result, inputs)
    return seconds


def starts(folder: str, is_wootz: bool) -> dict[str, float]:
    """The folder must be empty."""
    (cold,) = in_new_process(folder, first_calls, is_wootz, ELEMENTS)
    set_up, second = in_new_process(folder, first_calls, is_wootz, 2 * ELEMENTS, 3 * ELEMENTS)
    (hit,) = in_new_process(folder, first_calls, is_wootz, ELEMENTS)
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
        ratios = [theirs / ours for theirs, ours in zip(python["`torch.compile`"], rounds, strict=True)]
        rows.append([name, duration(median(rounds)), f"{median(ratios):.1f}"])
    return report.table(["Warm call", "Time", "Times faster than `torch.compile`"], rows)


def main() -> None:
    print("Latency...", file=sys.stderr)
    ours, cpp_hits = [], []
    for _ in range(PROCESSES):
        with tempfile.TemporaryDirectory() as folder:
            ours.append(starts(folder, is_wootz=True))
            in_cpp(folder, "first")
            cpp_hits.append(in_cpp(folder, "first")["jit"])
    with tempfile.TemporaryDirectory() as folder:
        theirs = starts(folder, is_wootz=False)
        warm = warm_table(in_new_process(folder, warm_calls), in_cpp(folder, "warm"))
    machine = (
        f"{report.cpu_name()}, {date.today().isoformat()}. PyTorch {version('torch').partition('+')[0]}."
    )
    text = "\n\n".join([machine, starts_table(ours, theirs, median(cpp_hits)), warm])
    print(text)
    report.replace_between(BEGIN, END, text, report.PAGE)


if __name__ == "__main__":
    main()
