"""python -m tests.onnx_conformance [NAME...]: runs ONNX's node tests, in processes that may crash."""

import argparse
import collections
import fnmatch
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import wootz

from .cases import Case, Result, Verdict, all_cases
from .judge import judge
from .table import write_page

BATCH = 64


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.onnx_conformance", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=["*"], help="of operators or tests, such as Conv or 'test_slice*'")
    add("--interpret", action="store_true", help="judge the imported graphs alone, which takes seconds")
    add("--every", type=int, default=1, metavar="N", help="run only every Nth test")
    add("--write-table", action="store_true", help="rewrite docs/reference/onnx-operators.md")
    add("--cache", type=Path, default=Path("build/conformance/onnx"), help="where the tests are kept")
    add("--timeout", type=float, default=600, help="seconds after which a batch counts as crashed")
    add("-v", "--verbose", action="store_true", help="list every test that does not pass as it is")
    options = parser.parse_args()
    if options.write_table and (options.interpret or options.every > 1 or options.names != ["*"]):
        parser.error("the table needs all the tests, compiled")
    return options


def judge_in_child(cases: list[Case], compiles: bool, pipe) -> None:
    os.setpgrp()  # So that a timeout also ends the C++ compiler.
    try:
        pipe.send(judge(cases, compiles))
    except Exception as error:
        pipe.send(repr(error))


def judge_apart(cases: list[Case], options: argparse.Namespace) -> dict[str, Result]:
    """A batch that fails is halved, until the test that does it is alone."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=judge_in_child, args=(cases, not options.interpret, sender))
    child.start()
    sender.close()
    outcome = "it does not end"
    try:
        if receiver.poll(options.timeout):
            outcome = receiver.recv()
    except EOFError:
        child.join()
        outcome = f"exit status {child.exitcode}"
    finally:
        if child.is_alive():
            os.killpg(child.pid, signal.SIGKILL)
        child.join()
    if isinstance(outcome, dict):
        return outcome
    if len(cases) == 1:
        return {cases[0].name: Result(Verdict.WRONG, outcome)}
    half = len(cases) // 2
    return judge_apart(cases[:half], options) | judge_apart(cases[half:], options)


def matches(case: Case, pattern: str) -> bool:
    return fnmatch.fnmatchcase(case.name, pattern) or fnmatch.fnmatchcase(case.operator, pattern)


def main() -> int:
    options = parse_options()
    wootz.set_threads(1)
    cases = all_cases(options.cache)
    if unmatched := [name for name in options.names if not any(matches(case, name) for case in cases)]:
        sys.exit(f"no test matches {', '.join(unmatched)}")
    cases = [case for case in cases if any(matches(case, name) for name in options.names)][:: options.every]

    listed = set(Verdict) - {Verdict.PASSED} if options.verbose else {Verdict.WRONG}
    results: dict[str, Result] = {}
    for start in range(0, len(cases), BATCH):
        batch = judge_apart(cases[start : start + BATCH], options)
        results |= batch
        for name, result in batch.items():
            if result.verdict in listed:
                print(f"{name}: {result.verdict.value}", *result.reason[:400].split(), flush=True)
    counts = collections.Counter(result.verdict for result in results.values())
    print(", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    if options.write_table:
        write_page(cases, results)
    return 1 if counts[Verdict.WRONG] else 0


sys.exit(main())
