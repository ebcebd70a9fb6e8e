"""python -m tests.conformance [ENTRY...]: runs OpInfo entries, each in a process of its own."""

import argparse
import collections
import fnmatch
import gc
import logging
import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from pathlib import Path

import torch

import wootz

from .exporting import warm_up
from .judge import Judge
from .samples import names_with
from .verdicts import Result, Verdict


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    add = parser.add_argument
    add("entries", nargs="*", default=["*"], help="names or patterns, such as 'div.*'; by default all")
    add("--dtype", default="float32", help="one or more, with commas")
    add("--cache", type=Path, default=Path("build/conformance/exports"), help="where exports are kept")
    add("--results", type=Path, default=Path("build/conformance/results"), help="where verdicts are kept")
    add("--keep", default="", help="verdicts of earlier runs to keep, with commas, or 'all' to resume")
    add("--native", action="store_true", help="do not try from Python what the importer refuses")
    add("--export-only", action="store_true", help="fill the cache, and compile nothing")
    add("--timeout", type=float, default=600, help="seconds after which an entry counts as crashed")
    add("-v", "--verbose", action="store_true", help="list every sample that is not right")
    return parser.parse_args()


def run_in_child(name: str, dtype: torch.dtype, path: Path, options: argparse.Namespace) -> None:
    os.setpgrp()  # So that a timeout also ends the C++ compiler.
    try:
        judge = Judge(name, dtype, options.cache)
        if options.export_only:
            judge.export()
            return
        result = judge.run([Verdict.NATIVE] if options.native else [Verdict.NATIVE, Verdict.FROM_PYTHON])
        if options.verbose:
            print(*(f"    {line[:400]}\n" for line in judge.details()), sep="", end="", flush=True)
    except Exception as error:
        traceback.print_exc()
        result = Result(Verdict.CRASHED, repr(error))
    result.cpu_seconds = round(sum(os.times()[:4]), 2)
    result.write(path)


def run_entry(name: str, dtype: torch.dtype, path: Path, options: argparse.Namespace) -> None:
    child = multiprocessing.get_context("fork").Process(
        target=run_in_child, args=(name, dtype, path, options)
    )
    child.start()
    try:
        child.join(options.timeout)
    finally:
        if hangs := child.is_alive():
            os.killpg(child.pid, signal.SIGKILL)
            child.join()
    if child.exitcode != 0:
        Result(Verdict.CRASHED, "it does not end" if hangs else f"exit status {child.exitcode}").write(path)


def main() -> int:
    options = parse_options()
    warnings.simplefilter("ignore")
    logging.disable()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    wootz.set_threads(1)
    gc.disable()  # A child is short-lived, and a collection would copy every page that it shares.
    warm_up()

    kept = list(Verdict) if options.keep == "all" else [Verdict(v) for v in options.keep.split(",") if v]
    unmatched = set(options.entries)
    faults = 0
    for dtype_name in options.dtype.split(","):
        dtype = getattr(torch, dtype_name)
        counts: collections.Counter[Verdict] = collections.Counter()
        for name in names_with(dtype):
            patterns = {pattern for pattern in options.entries if fnmatch.fnmatchcase(name, pattern)}
            if not patterns:
                continue
            unmatched -= patterns
            path = options.results / dtype_name / f"{name}.json"
            if not (path.exists() and Result.read(path).verdict in kept):
                run_entry(name, dtype, path, options)
            if not options.export_only:
                result = Result.read(path)
                counts[result.verdict] += 1
                print(f"{name} {dtype_name}: {result.verdict.value} {result.samples} {result.reason[:400]}")
                sys.stdout.flush()
        print(f"{dtype_name}:", ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
        faults += counts[Verdict.WRONG] + counts[Verdict.CRASHED]
    if unmatched:
        print(f"no entry with such a dtype matches {', '.join(sorted(unmatched))}", file=sys.stderr)
    return 1 if faults or unmatched else 0


sys.exit(main())
