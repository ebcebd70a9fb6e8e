"""`make bench` runs the benchmarks of docs/performance.md, and then rewrites its figures and the README's."""

import sys
from collections.abc import Callable

from bench import exports, latency, scaling
from bench.contestants import PEERS
from bench.interfaces import features
from bench.llm import measure as llm
from bench.llm import report as llm_report
from bench.llm.cases import CASES
from bench.llm.serving import batches, servers
from bench.llm.serving.effort import Effort
from bench.measure import BenchmarkError
from bench.models import MODELS
from bench.narrow import accuracy
from bench.narrow.held_out import HELD_OUT
from bench.narrow.race import PRECISIONS
from bench.page.publish import PAGE, README, publish
from bench.report import Section, machine
from bench.rounds import THREADS

BFLOAT16, INT8 = PRECISIONS
SERVING = Effort(THREADS, rounds=5, is_quick=True)

# By the name in the page's markers.
SECTIONS: dict[str, Callable[[], Section]] = {
    "interfaces": lambda: features.section(features.FEATURES, features.INTERFACES, THREADS, features.ROUNDS),
    "float32": lambda: exports.in_float32(MODELS, PEERS, THREADS, chart=PAGE.with_suffix(".svg")),
    "bfloat16": lambda: exports.in_narrow(BFLOAT16, [*MODELS, *HELD_OUT], THREADS),
    "int8": lambda: exports.in_narrow(INT8, [*MODELS, *HELD_OUT], THREADS),
    "accuracy": lambda: accuracy.section(accuracy.TASKS, THREADS),
    "llm": lambda: llm_report.section([llm.race(case, THREADS, 5, reuse_trials=False) for case in CASES]),
    "sequences": lambda: batches.race(SERVING),
    "server": lambda: servers.race(SERVING),
    "latency": latency.section,
    "scaling": scaling.section,
}


def main() -> None:
    sections = {}
    for name, run in SECTIONS.items():
        try:
            sections[name] = run()
        except BenchmarkError as error:
            sys.exit(f"bench: {error}")
        print(sections[name].markdown, end="\n\n", flush=True)
    publish(machine(THREADS), sections, PAGE, README)


if __name__ == "__main__":
    main()
