"""`make bench-llm` races Wootz against llama.cpp on the same GGUF files."""

import argparse
import sys

from bench.llm.cases import CASES
from bench.llm.measure import race
from bench.llm.report import section
from bench.measure import BenchmarkError
from bench.report import machine
from bench.rounds import THREADS


def main() -> None:
    parser = argparse.ArgumentParser("bench.llm", description=__doc__)
    parser.add_argument("--case", nargs="+", choices=[case.name for case in CASES])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=THREADS)
    parser.add_argument(
        "--reuse-trials", action="store_true", help="of llama.cpp's settings, from an earlier run"
    )
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    cases = [case for case in CASES if not arguments.case or case.name in arguments.case]
    try:
        races = [race(case, arguments.threads, arguments.rounds, arguments.reuse_trials) for case in cases]
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    print(machine(arguments.threads), section(races).markdown, sep="\n")


if __name__ == "__main__":
    main()
