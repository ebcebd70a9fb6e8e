"""python -m tests.conformance.table [RESULTS]: rewrites the tables in docs/reference/pytorch-operators.md."""

import collections
import re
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
# The same for each dtype of one entry.
Row = dict[str, Result | None]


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


def verdict_text(result: Result | None) -> str:
    if result is None:
        return NOT_RUN
    is_partial = result.samples.get(result.verdict.value, 0) < sum(result.samples.values())
    is_right = result.verdict in (Verdict.NATIVE, Verdict.FROM_PYTHON)
    return result.verdict.value + (" for some samples" if is_partial and not is_right else "")


def outcome(results: Row) -> str:
    """Of one entry, from its result in each dtype. It names the dtypes only if they differ."""
    dtypes = collections.defaultdict(list)
    for dtype, result in results.items():
        dtypes[verdict_text(result)].append(dtype)
    if len(dtypes) == 1:
        return next(iter(dtypes))
    dtypes.pop(Verdict.NATIVE.value, None)
    return "; ".join(f"{text} in {', '.join(names)}" for text, names in dtypes.items())


def refusal(results: Row) -> str:
    """Without the names of operators and tensors, so that like reasons are equal."""
    worst = max(filter(None, results.values()), key=lambda result: result.verdict, default=None)
    if worst is None or worst.verdict is not Verdict.REFUSED:
        return ""
    reason = worst.reason.split("; ")[0].replace("`", "").partition(": ")[2]
    return re.sub(r"^\w+ is a complex tensor.*", "the result is complex", reason)


def entries(columns: dict[str, Column]) -> str:
    groups = collections.defaultdict(list)
    for name in sorted(set().union(*columns.values())):
        results = {dtype: column[name] for dtype, column in columns.items() if name in column}
        groups[outcome(results), refusal(results)].append(f"`{name}`")
    right = groups.pop((Verdict.NATIVE.value, ""), [])
    rows = [[text, reason, ", ".join(names)] for (text, reason), names in sorted(groups.items())]
    parts = [
        "### Entries that are not right in every dtype",
        table(["Verdict", "Refused because", "Entries"], rows),
        "### Entries that are right in every dtype that PyTorch has for them",
        ", ".join(right) + ".",
    ]
    return "\n\n".join(parts)


def main(folder: str = "build/conformance/results") -> None:
    columns = {dtype: read_column(Path(folder), dtype) for dtype in DTYPES}
    prose, _ = PAGE.read_text().split(MARK)
    parts = [
        prose + MARK,
        f"### Results\n\nWith PyTorch {torch.__version__.split('+')[0]}:",
        summary(columns),
        entries(columns),
    ]
    PAGE.write_text("\n\n".join(parts) + "\n")


main(*sys.argv[1:])
