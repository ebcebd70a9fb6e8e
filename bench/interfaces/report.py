"""The table of all features."""

from collections.abc import Callable
from statistics import median

from bench.interfaces.race import SIZES, Row, Score
from bench.report import milliseconds, table
from bench.rounds import speedup

HEADER = ["Feature", "Interface", "Peer", "Small", "Large", "Start-up, s", "First start, s", "Memory, MB"]


def fastest_peer(row: Row, size: str) -> Score:
    return min(row.peers, key=lambda peer: median(peer.round_seconds[size]))


def speed(row: Row, size: str) -> str:
    ours = row.ours.round_seconds[size]
    return f"{milliseconds(median(ours))} ms: {speedup(fastest_peer(row, size).round_seconds[size], ours)}"


def cost(row: Row, of: Callable[[Score], float], digits: int) -> str:
    """Ours, and the least of any peer, which is in bold if it is less."""
    ours, theirs = round(of(row.ours), digits), round(min(map(of, row.peers)), digits)
    mark = "**" if theirs < ours else ""
    return f"{ours:.{digits}f} / {mark}{theirs:.{digits}f}{mark}"


def cells(row: Row) -> list[str]:
    return [
        row.ours.title,
        ", then ".join(dict.fromkeys(fastest_peer(row, size).title for size in SIZES)),
        *(speed(row, size) for size in SIZES),
        cost(row, lambda score: score.start_seconds, 2),
        cost(row, lambda score: score.cold_seconds, 1),
        cost(row, lambda score: score.peak_bytes / 1e6, 0),
    ]


def markdown(results: dict[str, list[Row]]) -> str:
    """From each feature's title and rows."""
    lines = [[title * (row is rows[0]), *cells(row)] for title, rows in results.items() for row in rows]
    return table(HEADER, lines)
