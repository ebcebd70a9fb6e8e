"""The command line behind `make bench-onnx`."""

import argparse
import sys

import onnxruntime

from bench.measure import BenchmarkError
from bench.onnx import report
from bench.onnx.cases import cases
from bench.onnx.measure import Result, race
from bench.report import PAGE, replace_between

PUBLISHED_THREADS = 2
PUBLISHED_ROUNDS = 5


def main() -> None:
    known = {case.name: case for case in cases()}
    parser = argparse.ArgumentParser(
        "bench.onnx", description=f"With no options it also rewrites {PAGE.name}."
    )
    parser.add_argument("--model", nargs="+", choices=known, default=list(known))
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    parser.add_argument("--rounds", type=int, default=PUBLISHED_ROUNDS)
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    onnxruntime.set_default_logger_severity(3)  # It warns of each output shape that an exporter got wrong.

    results: list[Result] = []
    for name in arguments.model:
        try:
            calls = list(race(known[name], arguments.threads, arguments.rounds))
        except BenchmarkError as error:
            sys.exit(f"bench: {error}")
        for file in report.files_of(calls):
            print("   ".join(f"{cell:20}" for cell in report.row(file)), file=sys.stderr, flush=True)
        results += calls
    text = report.markdown(results, arguments.threads)
    print(text)
    if vars(arguments) == vars(parser.parse_args([])):
        replace_between(report.BEGIN, report.END, text, PAGE)


if __name__ == "__main__":
    main()
