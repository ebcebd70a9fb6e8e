"""The command line behind `make bench`."""

import argparse
import os
import sys
from pathlib import Path

from bench import report
from bench.contestants import PEERS
from bench.measure import BenchmarkError, measure_ceilings, race
from bench.models import MODELS, Case
from bench.report import PAGE

REPOSITORY = Path(__file__).resolve().parent.parent
PUBLISHED_THREADS = 2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench", description=f"With no options it also rewrites {PAGE.name}.")
    parser.add_argument("--model", nargs="+", choices=[model.name for model in MODELS])
    parser.add_argument("--peer", nargs="+", choices=[peer.name for peer in PEERS])
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error("--threads must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    models = [model for model in MODELS if not arguments.model or model.name in arguments.model]
    peers = [peer for peer in PEERS if not arguments.peer or peer.name in arguments.peer]
    filtered = bool(arguments.model or arguments.peer)
    root = Path(os.environ.get("WOOTZ_BENCH_DIR") or REPOSITORY / "build" / "bench-data")

    ceilings = measure_ceilings(arguments.threads)
    try:
        races = [race(Case(model, arguments.threads, root), peers, reuse_peers=filtered) for model in models]
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    text = report.markdown(races, ceilings, arguments.threads)
    print(text)
    if not filtered and arguments.threads == PUBLISHED_THREADS:
        report.publish(races, text, PAGE)


if __name__ == "__main__":
    main()
