"""The command line behind `make bench-serving`."""

import argparse
import sys
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path

from bench.__main__ import PUBLISHED_THREADS
from bench.llm import peer
from bench.llm.serving import batches, generation, servers
from bench.llm.serving.rounds import Effort
from bench.measure import BenchmarkError
from bench.report import cpu_name

CASES: dict[str, Callable[[Effort], str]] = {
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
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    arguments = parser.parse_args()
    rounds = (3 if arguments.quick else 5) if arguments.rounds is None else arguments.rounds
    if min(rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    races = [CASES[name] for name in arguments.case or ([] if arguments.baseline else CASES)]
    if arguments.baseline:
        races.append(partial(batches.race_baseline, arguments.baseline))
    print(f"{cpu_name()}, {arguments.threads} threads, {rounds} rounds, {date.today().isoformat()}.")
    print(f"{peer.description()}.", flush=True)
    try:
        for race in races:
            print(f"\n{race(Effort(arguments.threads, rounds, arguments.quick))}", flush=True)
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
