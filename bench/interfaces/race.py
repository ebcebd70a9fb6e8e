"""One feature's race, in which all its interfaces and their peers take turns."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.interfaces.driver import Request
from bench.interfaces.sessions import Place, Session, Start, for_each_call
from bench.measure import BenchmarkError
from bench.rounds import alternate, say

SIZES = ("small", "large")
WARM_STARTS, MOST_SECONDS_OF_STARTS = 3, 5


@dataclass(frozen=True)
class Entrant:
    title: str
    start: Start
    build_seconds: float = 0  # Of what it needs before it can start, such as its package.

    def for_each_call(self) -> "Entrant":
        return Entrant(self.title, for_each_call(self.start), self.build_seconds)


@dataclass(frozen=True)
class Job:
    request: Request
    # Of a result, and whether it is a peer's. Says what is wrong with it, if anything is.
    fault: Callable[[bytes, bool], str | None]


@dataclass(frozen=True)
class Field:
    """Who races, and at what."""

    peers: dict[Entrant, list[Entrant]]  # For each of our interfaces, after which it is titled.
    job: Callable[[str, int], Job]  # From the size, and a number that no other call to this entrant has.
    turn_seconds: float = 0.2  # With 0 no call is repeated, since a cache would answer it.


@dataclass
class Score:
    title: str
    cold_seconds: float
    start_seconds: float
    round_seconds: dict[str, list[float]] = field(default_factory=dict)  # By size.
    peak_bytes: int = 0


@dataclass(frozen=True)
class Row:
    ours: Score
    peers: list[Score]


def checked_turn(field: Field, entrant: Entrant, session: Session, job: Job, least_seconds: float) -> float:
    seconds, result = session.turn(job.request, least_seconds)
    if fault := job.fault(result, entrant not in field.peers):
        raise BenchmarkError(f"{entrant.title} is wrong: {fault}")
    return seconds


def enter(field: Field, entrant: Entrant, place: Place, stack: ExitStack) -> tuple[Score, Session]:
    """Starts it with empty caches and then with full ones, and leaves the last of those running."""
    job = field.job(SIZES[0], 0)
    starts: list[float] = []
    while True:
        with ExitStack() as own:
            began = time.perf_counter()
            session = own.enter_context(entrant.start(place))
            checked_turn(field, entrant, session, job, 0)
            starts.append(time.perf_counter() - began)
            cold, *warm = starts
            if len(warm) == WARM_STARTS or sum(warm) > MOST_SECONDS_OF_STARTS:
                stack.push(own.pop_all())
                return Score(entrant.title, entrant.build_seconds + cold, median(warm)), session
        os.sync()  # Otherwise the kernel would write its cache out during the next start.


def race(field: Field, interfaces: list[str], threads: int, rounds: int) -> list[Row]:
    ours = [entrant for entrant in field.peers if entrant.title in interfaces]
    entrants = list(dict.fromkeys([*ours, *(peer for entrant in ours for peer in field.peers[entrant])]))
    scores: dict[Entrant, Score] = {}
    sessions: dict[Entrant, Session] = {}
    with ExitStack() as stack:
        for entrant in entrants:
            say(f"starting {entrant.title}")
            place = Place(Path(stack.enter_context(TemporaryDirectory())), threads)
            scores[entrant], sessions[entrant] = enter(field, entrant, place, stack)

        def turn(entrant: Entrant, size: str, round: int) -> float:
            job = field.job(size, 1 + SIZES.index(size) * rounds + round)
            return checked_turn(field, entrant, sessions[entrant], job, field.turn_seconds)

        for size in SIZES:
            say(f"timing {rounds} rounds of the {size} input")
            results = alternate([partial(turn, entrant, size) for entrant in entrants], rounds)
            for entrant, seconds in zip(entrants, results, strict=True):
                scores[entrant].round_seconds[size] = seconds
        for entrant in entrants:
            scores[entrant].peak_bytes = sessions[entrant].peak_bytes()
    return [Row(scores[entrant], [scores[peer] for peer in field.peers[entrant]]) for entrant in ours]
