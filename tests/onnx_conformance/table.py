"""The tables of docs/reference/onnx-operators.md."""

import collections
import re
from pathlib import Path

import onnx

from .cases import Case, Result, Verdict

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/reference/onnx-operators.md"
MARK = "<!-- `make conformance-onnx` writes the rest of this page. -->"


def lowered_operators() -> set[str]:
    """The names in the rows of the front end's tables."""
    names = set()
    for source in (ROOT / "src/frontends/onnx/ops").glob("*.cpp"):
        for rows in re.findall(r"constexpr Lowering \w+\[\] = \{(.*?)\};\n\n", source.read_text(), re.DOTALL):
            for row in re.findall(r'(?:^|\},|\n    )\s*\{((?:"[\w. ]+"\s*)+),', rows):
                names.update(row.replace('"', "").split())
    return {name for name in names if name.rpartition(".")[2][0].isupper()}


def short_reason(message: str) -> str:
    """Without the names of nodes and tensors, so that like reasons are equal."""
    if found := re.search(r"(?:is of|tensors of|not supported for) (\w+\d\w*|string)", message):
        return found[1]
    if "is no tensor" in message:
        return "a sequence or an optional as input or output"
    if "does not have this operator" in message:
        return "not implemented"
    return (
        re.sub(r"'[^']*' ?", "", message.splitlines()[-1].rpartition("): ")[2].rpartition("': ")[2])
        .split(";")[0]
        .strip()
    )


def markdown(header: list[str], rows: list[list]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def outcome(results: list[Result]) -> str:
    """What became of the tests of one operator, apart from those that passed."""
    verdicts = {result.verdict for result in results}
    if verdicts == {Verdict.PASSED}:
        return ""
    refusals = {short_reason(result.reason) for result in results if result.verdict is Verdict.REFUSED}
    notes = [kind.value for kind in Verdict if kind in verdicts - {Verdict.PASSED, Verdict.REFUSED}]
    if refusals:
        notes.append(f"refused: {', '.join(sorted(refusals))}")
    return f"{'All' if len(verdicts) == 1 else 'Some'} {'; '.join(notes)}"


def write_page(cases: list[Case], results: dict[str, Result]) -> None:
    by_operator = collections.defaultdict(list)
    for case in cases:
        by_operator[case.operator].append(results[case.name])
    counts = collections.Counter(result.verdict for result in results.values())
    by_outcome = collections.defaultdict(list)
    for name, its_results in sorted(by_operator.items()):
        by_outcome[outcome(its_results)].append(f"`{name}`")
    whole = by_outcome.pop("")
    untested = lowered_operators() - set(by_operator)
    parts = [
        PAGE.read_text().split(MARK)[0] + MARK,
        f"## Results\n\nWith the {len(cases):,} node tests of onnx {onnx.__version__}:",
        markdown(["Verdict", "Tests"], [[kind.value.capitalize(), f"{counts[kind]:,}"] for kind in Verdict]),
        "## Operators that pass all their tests",
        ", ".join(whole) + ".",
        "## The other operators with tests",
        markdown(
            ["Tests", "Operators"],
            [[text, ", ".join(names)] for text, names in sorted(by_outcome.items())],
        ),
        "## Supported operators without node tests",
        ", ".join(f"`{name}`" for name in sorted(untested)) + ".",
    ]
    PAGE.write_text("\n\n".join(parts) + "\n")
