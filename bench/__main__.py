"""Races exported models beside their peers, for `make bench` with a PRECISION, MODEL, PEER or THREADS."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from bench import exports, report
from bench.contestants import PEERS, Contestant
from bench.measure import BenchmarkError
from bench.models import MODELS, Model
from bench.narrow.held_out import HELD_OUT
from bench.narrow.race import PRECISIONS, Precision
from bench.rounds import THREADS

Named = TypeVar("Named", bound=Model | Contestant | Precision)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench", description=__doc__)
    precisions = ["float32", *(precision.name for precision in PRECISIONS)]
    peers = [*PEERS, *(peer for precision in PRECISIONS for peer in precision.peers)]
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--model", nargs="+", choices=[model.name for model in (*MODELS, *HELD_OUT)])
    parser.add_argument("--peer", nargs="+", choices=[peer.name for peer in peers])
    parser.add_argument("--threads", type=int, default=THREADS)
    parser.add_argument(
        "--prepared",
        action="store_true",
        help="in bfloat16 and int8, time the packages that the last run made",
    )
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def named(choices: Sequence[Named], names: list[str] | None) -> list[Named]:
    return [choice for choice in choices if not names or choice.name in names]


def races(arguments: argparse.Namespace) -> Iterator[report.Section]:
    models, peers = named(MODELS, arguments.model), named(PEERS, arguments.peer)
    if "float32" in arguments.precision and models and peers:
        yield exports.in_float32(models, peers, arguments.threads, reuse_peers=True)
    for precision in named(PRECISIONS, arguments.precision):
        precision = replace(precision, peers=named(precision.peers, arguments.peer))
        models = named([*MODELS, *HELD_OUT], arguments.model)
        if models := [model for model in models if any(peer.suits(model) for peer in precision.peers)]:
            yield exports.in_narrow(precision, models, arguments.threads, reuse_ours=arguments.prepared)


def main() -> None:
    arguments = parse_arguments()
    try:
        sections = [section.markdown for section in races(arguments)]
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    if not sections:
        sys.exit("bench: no race has that precision, model and peer; docs/performance.md lists those of each")
    print(report.machine(arguments.threads), *sections, sep="\n\n")


if __name__ == "__main__":
    main()
