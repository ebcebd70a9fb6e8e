"""python -m tests.conformance.table [RESULTS]: rewrites the tables in docs/reference/pytorch-operators.md."""

import collections
import sys
from pathlib import Path

import torch

from .samples import names_with
from .verdicts import Result, Verdict

PAGE = Path(__file__).parents[2] / "docs/reference/pytorch-operators.md"
MARK = "<!-- `python -m tests.conformance.table` writes the rest of this page. -->"
DTYPES = ["float32", "int64", "bool", "bfloat16"]
NOT_RUN = "not run"

# For each entry that PyTorch has in one dtype, its result if it was run.
Column = dict[str, Result | None]


def read_column(folder: Path, dtype: str) -> Column:
    paths = {name: folder / dtype / f"{name}.json" for name in names_with(getattr(torch, dtype))}
    return {name: Result.read(path) if path.exists() else None for name, path in paths.items()}


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def summary(columns: dict[str, Column]) -> str:
    counts = [
        collections.Counter(result.verdict.value if result else NOT_RUN for result in column.values())
        for column in columns.values()
    ]
    kinds = [verdict.value for verdict in Verdict] + ([NOT_RUN] if any(c[NOT_RUN] for c in counts) else [])
    rows = [[kind[0].upper() + kind[1:], *(str(count[kind]) for count in counts)] for kind in kinds]
    return table(["Entries", *columns], [*rows, ["All", *(str(count.total()) for count in counts)]])


def cell(result: Result | None) -> str:
    if result is None:
        return NOT_RUN
    share, total = result.samples.get(result.verdict.value, 0), sum(result.samples.values())
    is_right = result.verdict in (Verdict.NATIVE, Verdict.FROM_PYTHON)
    return result.verdict.value + ("" if is_right or share == total else f" ({share} of {total})")


def entries(columns: dict[str, Column]) -> str:
    rows = []
    for name in sorted(set().union(*columns.values())):
        reasons = [r.reason for column in columns.values() if (r := column.get(name)) and r.reason]
        reason = reasons[0].split("; ")[0].replace("`", "") if reasons else ""
        short = reason if len(reason) <= 90 else reason[:87] + "..."
        cells = [cell(column[name]) if name in column else "" for column in columns.values()]
        rows.append([f"`{name}`", *cells, short and f"`{short}`"])
    return table(["Entry", *columns, "First reason"], rows)


def main(folder: str = "build/conformance/results") -> None:
    columns = {dtype: read_column(Path(folder), dtype) for dtype in DTYPES}
    prose, _ = PAGE.read_text().split(MARK)
    parts = [
        prose + MARK,
        f"With PyTorch {torch.__version__.split('+')[0]}:",
        summary(columns),
        entries(columns),
    ]
    PAGE.write_text("\n\n".join(parts) + "\n")


main(*sys.argv[1:])
