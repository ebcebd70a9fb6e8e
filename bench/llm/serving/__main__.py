"""The command line behind `make bench-serving`."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.llm import peer
from bench.llm.serving import batches, generation, servers
from bench.llm.serving.effort import Effort
from bench.measure import BenchmarkError
from bench.report import Section, machine
from bench.rounds import THREADS

CASES: dict[str, Callable[[Effort], Section]] = {
    "batch": batches.race,
    "http": servers.race,
    "speculation": generation.race_speculation,
    "grammar": generation.race_grammar,
}


def main() -> None:
    parser = argparse.ArgumentParser("bench.llm.serving", description="Prints a table for each case.")
    parser.add_argument("--case", nargs="+", choices=CASES, help="by default all, or none with --baseline")
    parser.add_argument("--baseline", type=Path, help="another `wootz` command, to race with one sequence")
    parser.add_argument("--quick", action="store_true", help="fewer tokens in a round, and fewer rounds")
    parser.add_argument("--rounds", type=int, help="5 by default, or 3 with --quick")
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    rounds = (3 if arguments.quick else 5) if arguments.rounds is None else arguments.rounds
    if min(rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    races = [CASES[name] for name in arguments.case or ([] if arguments.baseline else CASES)]
    if arguments.baseline:
        races.append(partial(batches.race_baseline, arguments.baseline))
    print(f"{machine(arguments.threads)} {rounds} rounds.\n{peer.description()}.", flush=True)
    try:
        for race in races:
            print(f"\n{race(Effort(arguments.threads, rounds, arguments.quick)).markdown}", flush=True)
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
