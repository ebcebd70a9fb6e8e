"""How contestants take turns, and how their rounds are summed up."""

import sys
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import TypeVar

T = TypeVar("T")

THREADS = 2  # Unless a benchmark is told otherwise.


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def alternate(contestants: Sequence[Callable[[int], T]], rounds: int) -> list[list[T]]:
    """Gives each one's results, round by round. It is called with the round, and odd ones run backwards."""
    results: list[list[T]] = [[] for _ in contestants]
    for round in range(rounds):
        for contestant, own in list(zip(contestants, results, strict=True))[:: -1 if round % 2 else 1]:
            own.append(contestant(round))
    return results


def ratios(numerators: Iterable[float], denominators: Iterable[float]) -> list[float]:
    return [a / b for a, b in zip(numerators, denominators, strict=True)]


def spread(figures: list[float], digits: int = 2) -> str:
    """The median over the rounds, and the range."""
    return f"{median(figures):.{digits}f} ({min(figures):.{digits}f} to {max(figures):.{digits}f})"


def ratio(numerators: Iterable[float], denominators: Iterable[float], digits: int = 2) -> str:
    return spread(ratios(numerators, denominators), digits)


def speedup(numerators: Iterable[float], denominators: Iterable[float]) -> str:
    """A ratio that is above 1 where Wootz is faster. It is a lead or a loss only if every round agrees."""
    each = ratios(numerators, denominators)
    if round(min(each), 2) > 1:
        return spread(each)
    return f"{spread(each)}, {'**behind**' if round(max(each), 2) < 1 else 'level'}"
