"""Processes for contestants, so that they share no threads, allocator or memory."""

import multiprocessing
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import TypeVar

from bench.contestants import Contestant, Run, seconds_of
from bench.models import Case, Tensor

T = TypeVar("T")

WARM_UP_CALLS = 2
FEWEST_CALLS = 5
SHORTEST_TURN_SECONDS = 0.5

_run: Run  # In a worker's process, its model.


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[[Case], T], case: Case) -> T:
    with _new_process() as process:
        return process.submit(function, case).result()


def _load(contestant: Contestant, case: Case) -> int:
    global _run
    _run = contestant.load(case)
    return os.getpid()


def _take_turn() -> tuple[float, Tensor]:
    for _ in range(WARM_UP_CALLS):
        _run()
    seconds: list[float] = []
    end = time.perf_counter() + SHORTEST_TURN_SECONDS
    while len(seconds) < FEWEST_CALLS or time.perf_counter() < end:
        seconds.append(seconds_of(_run))
    return median(seconds), _run()


class Worker:
    """A loaded model. Its process is stopped between turns, so its spinning threads disturb nobody."""

    def __init__(self, process: ProcessPoolExecutor, pid: int) -> None:
        self._process = process
        self._pid = pid

    def take_turn(self) -> tuple[float, Tensor]:
        """Gives the median seconds of a call, and the model's output."""
        os.kill(self._pid, signal.SIGCONT)
        result = self._process.submit(_take_turn).result()
        os.kill(self._pid, signal.SIGSTOP)
        return result

    def peak_resident_bytes(self) -> int:
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())
        return int(kibibytes) * 1024


@contextmanager
def start_worker(contestant: Contestant, case: Case) -> Iterator[Worker]:
    with _new_process() as process:
        pid = process.submit(_load, contestant, case).result()
        try:
            os.kill(pid, signal.SIGSTOP)
            yield Worker(process, pid)
        finally:
            with suppress(ProcessLookupError):  # It crashed, and the pool says so.
                os.kill(pid, signal.SIGCONT)
