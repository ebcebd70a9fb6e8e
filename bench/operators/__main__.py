"""`make bench-operators` times single operators and short chains beside eager PyTorch and Inductor.

A pattern works on about n * n elements, at a small and a large n. All contestants call the same module from
Python, with static shapes. Inductor has freezing on, and malloc keeps freed memory. A peer that fails or
differs from eager is left out of that case, and listed. If Wootz does, the run fails.
"""

import argparse
import sys
import warnings

import torch

import wootz
from bench.contestants import keep_freed_memory
from bench.models import DATA
from bench.operators import report
from bench.operators.cases import CASES, Case, Contestants
from bench.operators.measure import PEERS, Race
from bench.operators.patterns import KINDS
from bench.rounds import THREADS


def parse_arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser("bench.operators", description=__doc__)
    parser.add_argument("--pattern", nargs="+", help="those with one of these in their name")
    parser.add_argument("--kind", nargs="+", choices=KINDS)
    parser.add_argument("--size", choices=["small", "large"])
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, default=THREADS)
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
    return Contestants(DATA)


def main() -> None:
    arguments, cases = parse_arguments()
    contestants = set_up(arguments.threads)
    results = []
    for case in cases:
        results.append(Race(case, contestants, arguments.peer).run())
        print(report.line(results[-1], arguments.peer), file=sys.stderr, flush=True)
    print(report.markdown(results, arguments.peer, arguments.threads))
    if wrong := [str(result.case) for result in results if "wootz" in result.faults]:
        sys.exit(f"bench: Wootz failed or was wrong on {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
