"""`make bench-interfaces` times every feature through every interface that has it, beside its best peer."""

import argparse
import sys

from bench.interfaces.features import FEATURES, INTERFACES, ROUNDS, section
from bench.measure import BenchmarkError
from bench.report import machine
from bench.rounds import THREADS


def main() -> None:
    features = {feature.name: feature for feature in FEATURES}
    interfaces = {title.strip("`").lower(): title for title in INTERFACES}
    parser = argparse.ArgumentParser("bench.interfaces", description=__doc__)
    parser.add_argument("--feature", nargs="+", choices=features, default=list(features))
    parser.add_argument("--interface", nargs="+", choices=interfaces, default=list(interfaces))
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    chosen = (
        [features[name] for name in arguments.feature],
        [interfaces[name] for name in arguments.interface],
    )
    try:
        markdown = section(*chosen, arguments.threads, arguments.rounds).markdown
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    print(machine(arguments.threads), markdown, sep="\n\n")


if __name__ == "__main__":
    main()
