"""What the benchmarks' reports share."""

import platform
import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from bench.contestants import Contestant


@dataclass(frozen=True)
class Headline:
    """A row of the README's table."""

    work: str
    peer: str
    speedups: list[float]  # One for each model.


@dataclass(frozen=True)
class Section:
    """A benchmark's part of the performance page."""

    markdown: str
    headlines: list[Headline] = field(default_factory=list)


def table(header: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def machine(threads: int) -> str:
    return f"{cpu_name()}, {threads} threads, {date.today().isoformat()}."


def versions(contestants: list[Contestant]) -> str:
    # What follows the comma in a title is a setting.
    found = {contestant.title.partition(",")[0]: contestant.version() for contestant in contestants}
    return ", ".join(f"{library} {version}" for library, version in found.items()) + "."


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f} MB"
