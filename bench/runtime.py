"""What the runtime itself costs: loading up to the first result, and a warm call: python -m bench.runtime

Each load is in a new process, with the file in the page cache. Wootz runs through the C API. A warm call is
of a chain of tiny matrix products, whose kernels are included, so it bounds what a call costs beyond them.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np

from bench import report
from bench.contestants import PROGRAMS, WOOTZ, OnnxRuntime, seconds_of
from bench.measure import TOLERANCE, BenchmarkError, compile_or_reuse, export_or_reuse, relative_error
from bench.models import DATA, MODELS, Case, Tensor
from bench.rounds import ratios, spread
from bench.worker import in_fresh_process

ROUNDS = 7
PEER = OnnxRuntime()


@dataclass(frozen=True)
class Start:
    load_seconds: float
    first_result_seconds: float  # With the load.
    second_call_seconds: float
    output: Tensor


def c_calls(*arguments: str | Path, threads: int) -> list[float]:
    environment = {**os.environ, "WOOTZ_THREADS": str(threads)}
    seconds: list[float] = json.loads(
        subprocess.check_output([PROGRAMS / "c_calls", *arguments], env=environment)
    )
    return seconds


def start_wootz(case: Case, how: str) -> Start:
    with tempfile.TemporaryDirectory() as folder:
        for index, array in enumerate(case.inputs):
            array.tofile(f"{folder}/{index}")
        load, first, second = c_calls(how, WOOTZ.file(case), folder, threads=case.threads)
        return Start(load, first, second, np.fromfile(f"{folder}/output", np.float32))


def start_peer(case: Case) -> Start:
    # Neither the import nor the search for its file is its runtime's doing.
    import_module(PEER.distribution)
    PEER.onnx(case)
    start = time.perf_counter()
    run = PEER.load(case)
    loaded = time.perf_counter()
    output = run()
    return Start(loaded - start, time.perf_counter() - start, seconds_of(run), output.ravel())


def prepare(case: Case) -> None:
    export_or_reuse(case)
    compile_or_reuse(WOOTZ, case, may_reuse=False)
    compile_or_reuse(PEER, case, may_reuse=True)
    os.sync()


def load_table(case: Case) -> str:
    # The first round only fills the page cache.
    rounds = [
        (start_wootz(case, "first"), start_wootz(case, "mapped"), in_fresh_process(start_peer, case))
        for _ in range(ROUNDS + 1)
    ][1:]
    expected = case.facts().expected.ravel()
    rows = []
    for column, (contestant, variant) in enumerate([(WOOTZ, ""), (WOOTZ, ", mapped"), (PEER, "")]):
        starts = [each[column] for each in rounds]
        if not all(relative_error(start.output, expected) <= TOLERANCE for start in starts):
            raise BenchmarkError(f"{contestant.title} is wrong on {case.model.title}")
        firsts = ([each[i].first_result_seconds for each in rounds] for i in (column, 0))
        times = zip(
            *((s.load_seconds, s.first_result_seconds, s.second_call_seconds) for s in starts), strict=True
        )
        rows.append(
            [
                f"{contestant.title} {contestant.version()}{variant}",
                *(f"{median(seconds) * 1e3:.1f} ms" for seconds in times),
                spread(ratios(*firsts), 1) if column else "",
            ]
        )
    return report.table(
        [case.model.title, "Load", "To first result", "Second call", "To first, over Wootz"], rows
    )


def products(count: int) -> str:
    """IR text for a chain of tiny matrix products, each of which is a kernel."""
    lines = ["symbol n in [1, 2]", '%v0 = input "x" : float32[n, 4]', '%w = input "w" : float32[4, 4]']
    lines += [f"%v{i + 1} = matmul %v{i}, %w : float32[n, 4]" for i in range(count)]
    return "\n".join(["wootz-ir 1", 'graph "forward" {', *lines, f'output "y" = %v{count}', "}"])


def call_table(threads: int) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, package = Path(folder, "chain.wir"), Path(folder, "chain.wootz")
        for count in (1, 10):
            source.write_text(products(count))
            subprocess.check_output(
                [PROGRAMS / "wootz", "compile", source, "-o", package, "--target", "native"]
            )
            rows.append(
                [str(count), *(f"{s * 1e9:.0f} ns" for s in c_calls("warm", package, threads=threads))]
            )
    return report.table(["Products", "Warm call", "With a new shape each call"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prepared", action="store_true", help="time the files that the last run made")
    case = Case(next(model for model in MODELS if model.name == "bert"), len(os.sched_getaffinity(0)), DATA)
    if not parser.parse_args().prepared:
        prepare(case)
    print(report.machine(case.threads), load_table(case), call_table(case.threads), sep="\n\n")


if __name__ == "__main__":
    main()
