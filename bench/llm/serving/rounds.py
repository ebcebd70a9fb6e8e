"""What the cases share: how much they run, in what order, and how they sum it up."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Effort:
    threads: int
    rounds: int
    is_quick: bool  # Each round then has fewer tokens.


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def alternate(contestants: Sequence[Callable[[int], T]], rounds: int) -> list[list[T]]:
    """Gives each one's results, round by round. It is called with the round, and odd ones run backwards."""
    results: list[list[T]] = [[] for _ in contestants]
    for round in range(rounds):
        for contestant, own in list(zip(contestants, results, strict=True))[:: -1 if round % 2 else 1]:
            own.append(contestant(round))
    return results


def ratio(numerators: Iterable[float], denominators: Iterable[float], digits: int = 2) -> str:
    """The median over the rounds, and the range."""
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    return f"{median(ratios):.{digits}f} ({min(ratios):.{digits}f} to {max(ratios):.{digits}f})"
