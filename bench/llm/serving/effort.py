"""How much each case runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    threads: int
    rounds: int
    is_quick: bool  # Each round then has fewer tokens.
