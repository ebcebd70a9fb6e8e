"""One model's race."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import onnxruntime

import wootz
from bench.measure import BenchmarkError, relative_error
from bench.onnx.cases import Case
from bench.onnx.speech import Feed
from bench.rounds import alternate, ratios

TURN_SECONDS = 0.01
FEWEST_CALLS = 2
# A call that is shorter than this may be quicker in ONNX Runtime on one thread.
SHORT_SECONDS = 0.002


@dataclass(frozen=True)
class Result:
    """One call of one file. The times are by round."""

    case: Case
    form: str
    ours: list[float]
    theirs: list[float]
    from_export: list[float]  # Empty without a .pt2.

    def speedups(self) -> list[float]:
        return ratios(self.theirs, self.ours)

    def over_export(self) -> list[float]:
        return [ours / exported for ours, exported in zip(self.ours, self.from_export, strict=False)]


def wait_for_quiet() -> None:
    """Until the last contestant's threads have stopped spinning."""
    while True:
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def take_turn(call: Callable[[], Any], _round: int = 0) -> float:
    wait_for_quiet()
    call()
    times: list[float] = []
    while len(times) < FEWEST_CALLS or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def open_session(runtime: Any, path: Path, threads: int) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    return runtime.InferenceSession(path, options, ["CPUExecutionProvider"])


def calling(session: Any, feed: Feed) -> Callable[[], Any]:
    return partial(session.run, None, {port.name: feed[port.name] for port in session.get_inputs()})


def call_by_name(model: wootz.Model, feed: Feed) -> Any:
    return model(**feed)


def race(case: Case, threads: int, rounds: int) -> Iterator[Result]:
    wootz.set_threads(threads)
    exported = wootz.compile(case.export) if case.export else None
    for form, path in case.files().items():
        session = open_session(wootz, path, threads)
        peers = [open_session(onnxruntime, path, count) for count in {threads: None, 1: None}]
        for feed in case.feeds():
            ours, theirs = calling(session, feed), [calling(peer, feed) for peer in peers]
            for actual, expected in zip(ours(), theirs[0](), strict=True):
                error = relative_error(case.compared(actual), case.compared(expected))
                if not error <= case.tolerance:
                    raise BenchmarkError(f"{case.title} differs from ONNX Runtime's by {error:.1e}")
            quickest = theirs[0] if take_turn(theirs[0]) > SHORT_SECONDS else min(theirs, key=take_turn)
            calls = [ours, quickest]
            if exported:
                calls.append(partial(call_by_name, exported, feed))
            times = alternate([partial(take_turn, call) for call in calls], rounds)
            yield Result(case, form, times[0], times[1], times[2] if exported else [])
