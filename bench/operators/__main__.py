"""The command line behind `make bench-operators`."""

import argparse
import os
import sys
import warnings
from pathlib import Path

import torch

import wootz
from bench.fusions import keep_freed_memory
from bench.operators import report
from bench.operators.cases import CASES, Case, Contestants
from bench.operators.measure import PEERS, Race
from bench.operators.patterns import KINDS
from bench.report import replace_between

REPOSITORY = Path(__file__).resolve().parents[2]
PUBLISHED_THREADS = 2


def parse_arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(
        "bench.operators", description=f"With no options it also rewrites {report.PAGE.name}."
    )
    parser.add_argument("--pattern", nargs="+", help="those with one of these in their name")
    parser.add_argument("--kind", nargs="+", choices=KINDS)
    parser.add_argument("--size", choices=["small", "large"])
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    cases = [
        case
        for case in CASES
        if any(word in case.name for word in arguments.pattern or [""])
        and case.kind in (arguments.kind or KINDS)
        and arguments.size in (None, case.size)
    ]
    if not cases:
        parser.error("no pattern matches; bench/operators/patterns.py lists them")
    return arguments, cases


def set_up(threads: int) -> Contestants:
    warnings.simplefilter("ignore")  # PyTorch's, of operators in beta.
    keep_freed_memory()
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
    wootz.set_threads(threads)
    return Contestants(Path(os.environ.get("WOOTZ_BENCH_DIR") or REPOSITORY / "build" / "bench-data"))


def main() -> None:
    arguments, cases = parse_arguments()
    contestants = set_up(arguments.threads)
    results = []
    for case in cases:
        results.append(Race(case, contestants, arguments.peer).run())
        print(report.line(results[-1], arguments.peer), file=sys.stderr, flush=True)
    text = report.markdown(results, arguments.peer, arguments.threads)
    print(text)
    if wrong := [str(result.case) for result in results if "wootz" in result.faults]:
        sys.exit(f"bench: Wootz failed or was wrong on {'; '.join(wrong)}")
    if (cases, arguments.peer, arguments.threads) == (CASES, PEERS, PUBLISHED_THREADS):
        replace_between(report.BEGIN, report.END, text, report.PAGE)


if __name__ == "__main__":
    main()
