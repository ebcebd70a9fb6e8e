"""The code of recent traces, which all jitted functions of the process share."""

import operator
from typing import NamedTuple

from . import _native

__all__ = ["Miss", "Stats", "clear", "recent_misses", "set_capacity", "stats"]


class Stats(NamedTuple):
    hits: int
    misses: int
    evictions: int
    entries: int
    capacity: int


class Miss(NamedTuple):
    """Why a trace needed a compile. `place` is the file and line of its first operation."""

    place: str
    reason: str
    compile_us: float


def stats() -> Stats:
    """Counts since the process began, and the cache's present size."""
    return Stats(*_native.cache_stats())


def recent_misses() -> list[Miss]:
    """The last 64 compiles, oldest first."""
    return [Miss(*miss) for miss in _native.recent_misses()]


def set_capacity(entries: int) -> None:
    """Sets how many traces keep their code: at least 1, and at first 256."""
    _native.set_cache_capacity(operator.index(entries))


def clear() -> None:
    """Drops every entry, and the memory kept for reuse. The disk cache stays."""
    _native.clear_cache()
