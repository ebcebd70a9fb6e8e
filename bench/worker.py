"""Processes for contestants, so that they share no threads, allocator or memory."""

import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from bench.contestants import Run, seconds_of
from bench.models import Tensor

T = TypeVar("T")

_model: Any  # In a worker's process, its model.


@dataclass(frozen=True)
class Pace:
    rounds: int
    warm_up_calls: int
    fewest_calls: int
    shortest_turn_seconds: float


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[..., T], *arguments: object) -> T:
    with _new_process() as process:
        return process.submit(function, *arguments).result()


def _load(load: Callable[..., object], *arguments: object) -> int:
    global _model
    _model = load(*arguments)
    return os.getpid()


def _call(function: Callable[..., T], *arguments: object) -> T:
    return function(_model, *arguments)


def take_turn(run: Run, pace: Pace) -> tuple[float, Tensor]:
    """Gives the median seconds of a call, and the model's output."""
    for _ in range(pace.warm_up_calls):
        run()
    seconds: list[float] = []
    end = time.perf_counter() + pace.shortest_turn_seconds
    while len(seconds) < pace.fewest_calls or time.perf_counter() < end:
        seconds.append(seconds_of(run))
    return median(seconds), run()


def peak_resident_bytes(pid: int) -> int:
    """0 once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


@contextmanager
def running(pid: int) -> Iterator[None]:
    """A process is stopped between its turns, so that its spinning threads disturb nobody."""
    os.kill(pid, signal.SIGCONT)
    yield
    os.kill(pid, signal.SIGSTOP)


def reset_peak() -> int:
    """Gives this process's resident bytes, which become its peak."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_resident_bytes(os.getpid())


def peak_growth_bytes(action: Callable[[], object]) -> int:
    """The most that the action adds to this process's resident memory."""
    before = reset_peak()
    action()
    return peak_resident_bytes(os.getpid()) - before


class Worker:
    """A loaded model."""

    def __init__(self, process: ProcessPoolExecutor, pid: int) -> None:
        self._process = process
        self._pid = pid

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Gives function(model, *arguments)."""
        with running(self._pid):
            return self._process.submit(_call, function, *arguments).result()

    def peak_resident_bytes(self) -> int:
        return peak_resident_bytes(self._pid)


@contextmanager
def start_worker(load: Callable[..., object], *arguments: object) -> Iterator[Worker]:
    with _new_process() as process:
        pid = process.submit(_load, load, *arguments).result()
        try:
            os.kill(pid, signal.SIGSTOP)
            yield Worker(process, pid)
        finally:
            with suppress(ProcessLookupError):  # It crashed, and the pool says so.
                os.kill(pid, signal.SIGCONT)
