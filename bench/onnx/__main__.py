"""`make bench-onnx` races wootz.InferenceSession against ONNX Runtime's, on the same files.

Each file is compiled once, with all its sizes open, and called at up to three sizes. Its ratio is the
geometric mean over those calls. ONNX Runtime has all its optimisations, and one thread for a call under 2 ms
if that is quicker. The .pt2 file is an export of the same module, with the same dynamic sizes.
"""

import argparse
import sys

import onnxruntime

from bench.measure import BenchmarkError
from bench.onnx import report
from bench.onnx.cases import cases
from bench.onnx.measure import Result, race
from bench.rounds import THREADS


def main() -> None:
    known = {case.name: case for case in cases()}
    parser = argparse.ArgumentParser("bench.onnx", description=__doc__)
    parser.add_argument("--model", nargs="+", choices=known, default=list(known))
    parser.add_argument("--threads", type=int, default=THREADS)
    parser.add_argument("--rounds", type=int, default=5)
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
    print(report.markdown(results, arguments.threads))


if __name__ == "__main__":
    main()
