"""The command line behind `make bench`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from bench import report
from bench.contestants import PEERS, Contestant
from bench.measure import BenchmarkError, measure_ceilings, race
from bench.models import DATA, MODELS, Case, Model
from bench.narrow import race as narrow
from bench.narrow import report as narrow_report
from bench.narrow.held_out import HELD_OUT
from bench.report import PAGE, README

PUBLISHED_THREADS = 2

Named = TypeVar("Named", bound=Model | Contestant | narrow.Precision)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench", description=f"With all models and peers, it rewrites each precision's part of {PAGE.name}."
    )
    precisions = ["float32", *(precision.name for precision in narrow.PRECISIONS)]
    peers = [*PEERS, *(peer for precision in narrow.PRECISIONS for peer in precision.peers)]
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--model", nargs="+", choices=[model.name for model in (*MODELS, *HELD_OUT)])
    parser.add_argument("--peer", nargs="+", choices=[peer.name for peer in peers])
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    parser.add_argument(
        "--prepared",
        action="store_true",
        help="in bfloat16 and int8, time the packages that the last run made",
    )
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    arguments.filtered = bool(arguments.model or arguments.peer)
    arguments.publish = not arguments.filtered and arguments.threads == PUBLISHED_THREADS
    return arguments


def named(choices: Sequence[Named], names: list[str] | None) -> list[Named]:
    return [choice for choice in choices if not names or choice.name in names]


def run_float32(arguments: argparse.Namespace) -> bool:
    """False if the options leave nothing to race."""
    cases = [Case(model, arguments.threads, DATA) for model in named(MODELS, arguments.model)]
    peers = named(PEERS, arguments.peer)
    if not cases or not peers:
        return False
    ceilings = measure_ceilings(arguments.threads)
    races = [race(case, peers, reuse_peers=arguments.filtered) for case in cases]
    text = report.markdown(races, ceilings, arguments.threads)
    print(text, end="\n\n", flush=True)
    if arguments.publish:
        report.publish(races, text, PAGE, README)
    return True


def run_narrow(precision: narrow.Precision, arguments: argparse.Namespace) -> bool:
    """False if the options leave nothing to race."""
    precision = replace(precision, peers=named(precision.peers, arguments.peer))
    models = named([*MODELS, *HELD_OUT], arguments.model)
    cases = [Case(m, arguments.threads, DATA) for m in models if any(p.suits(m) for p in precision.peers)]
    if not cases:
        return False
    ceilings = measure_ceilings(arguments.threads)
    races = [narrow.race(case, precision, reuse_ours=arguments.prepared) for case in cases]
    text = narrow_report.markdown(precision, races, ceilings, arguments.threads)
    print(text, end="\n\n", flush=True)
    if faults := [fault for each in races for fault in each.faults(precision.tolerance)]:
        raise BenchmarkError("\n".join(faults))
    if arguments.publish:
        narrow_report.publish(precision, races, text, PAGE, README)
    return True


def main() -> None:
    arguments = parse_arguments()
    try:
        raced = ["float32" in arguments.precision and run_float32(arguments)]
        raced += [run_narrow(each, arguments) for each in named(narrow.PRECISIONS, arguments.precision)]
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    if not any(raced):
        sys.exit(f"bench: no race has that precision, model and peer; {PAGE.name} lists those of each")


if __name__ == "__main__":
    main()
