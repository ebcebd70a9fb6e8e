"""The kinds of contestant: a program that stays, a server, and a process for each call."""

import json
import os
import pickle
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from bench.contestants import PROGRAMS
from bench.interfaces.driver import Call, Open, Request, encode, take_turn
from bench.measure import BenchmarkError, peak_bytes_of
from bench.server import serving
from bench.worker import peak_resident_bytes, running


@dataclass(frozen=True)
class Place:
    """Where a contestant runs. Its caches are in the folder, so they start empty."""

    folder: Path
    threads: int

    @property
    def environment(self) -> dict[str, str]:
        caches = {name: str(self.folder / name) for name in ("WOOTZ_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")}
        threads = dict.fromkeys(("WOOTZ_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(self.threads))
        return os.environ | caches | threads


class Session(ABC):
    @abstractmethod
    def turn(self, request: Request, least_seconds: float) -> tuple[float, bytes]:
        """Gives the seconds of a call, and its result."""

    @abstractmethod
    def peak_bytes(self) -> int: ...


Start = Callable[[Place], AbstractContextManager[Session]]


def first_result(start: Start, place: Place, request: Request) -> tuple[float, bytes, int]:
    """Gives the seconds from starting the process to its result, that result, and its peak memory."""
    began = time.perf_counter()
    with start(place) as session:
        _, result = session.turn(request, 0)
        return time.perf_counter() - began, result, session.peak_bytes()


@dataclass
class Driver(Session):
    process: subprocess.Popen[str]
    output: Path

    def turn(self, request: Request, least_seconds: float) -> tuple[float, bytes]:
        assert self.process.stdin and self.process.stdout
        line = json.dumps(request | {"least_seconds": least_seconds, "output": str(self.output)})
        with running(self.process.pid):
            print(line, file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline()
        if not answer:
            raise BenchmarkError(f"{self.process.args!r} has failed")
        return float(answer), self.output.read_bytes()

    def peak_bytes(self) -> int:
        return peak_resident_bytes(self.process.pid)


@contextmanager
def driving(words: list[str], place: Place) -> Iterator[Session]:
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, env=place.environment) as process:
        try:
            yield Driver(process, place.folder / "output")
        finally:
            process.kill()


def in_python(opener: Callable[[Place], Open]) -> Start:
    def start(place: Place) -> AbstractContextManager[Session]:
        (file := place.folder / "open.pickle").write_bytes(pickle.dumps(opener(place)))
        return driving([sys.executable, "-m", "bench.interfaces.driver", str(file)], place)

    return start


def in_native(*arguments: object) -> Start:
    return lambda place: driving([f"{PROGRAMS}/driver", *map(str, arguments)], place)


Client = Callable[[int, Request], Call]  # From the port.


@dataclass
class Server(Session):
    port: int
    pid: int
    client: Client

    def turn(self, request: Request, least_seconds: float) -> tuple[float, bytes]:
        with running(self.pid):
            return take_turn(self.client(self.port, request), least_seconds)

    def peak_bytes(self) -> int:
        return peak_resident_bytes(self.pid)


def over_http(words: Callable[[Place], list[str]], client: Client) -> Start:
    @contextmanager
    def start(place: Place) -> Iterator[Session]:
        with serving(words(place), place.environment) as (port, pid):
            yield Server(port, pid, client)

    return start


# Writes the request's files to the folder. Gives the arguments, and what makes a result of the printed text.
Arguments = Callable[[Request, Path], tuple[list[object], Callable[[str], object]]]


class Command(Session):
    def __init__(self, arguments: Arguments, place: Place) -> None:
        self._arguments, self._place = arguments, place
        self._words: list[str] = []

    def turn(self, request: Request, least_seconds: float) -> tuple[float, bytes]:
        arguments, read = self._arguments(request, self._place.folder)
        self._words = [f"{PROGRAMS}/wootz", *map(str, arguments)]
        start = time.perf_counter()
        printed = subprocess.check_output(self._words, text=True, env=self._place.environment)
        return time.perf_counter() - start, encode(read(printed))

    def peak_bytes(self) -> int:
        return peak_bytes_of(self._words, self._place.environment)


def as_command(arguments: Arguments) -> Start:
    return lambda place: nullcontext(Command(arguments, place))


class Restarted(Session):
    """A peer of the command, which has none of its own."""

    def __init__(self, start: Start, place: Place) -> None:
        self._start, self._place = start, place
        self._peak_bytes = 0

    def turn(self, request: Request, least_seconds: float) -> tuple[float, bytes]:
        seconds, result, peak_bytes = first_result(self._start, self._place, request)
        self._peak_bytes = max(self._peak_bytes, peak_bytes)
        return seconds, result

    def peak_bytes(self) -> int:
        return self._peak_bytes


def for_each_call(start: Start) -> Start:
    return lambda place: nullcontext(Restarted(start, place))
