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
        return "no lowering"
    return (
        re.sub(r"'[^']*' ?", "", message.splitlines()[-1].rpartition("): ")[2].rpartition("': ")[2])
        .split(";")[0]
        .strip()
    )


def markdown(header: list[str], rows: list[list]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def row(operator: str, results: list[Result]) -> list:
    counts = collections.Counter(result.verdict for result in results)
    refusals = {short_reason(result.reason) for result in results if result.verdict is Verdict.REFUSED}
    notes = [
        f"{counts[kind]} {kind.value}"
        for kind in (Verdict.RANDOM, Verdict.ROUNDED, Verdict.WRONG)
        if counts[kind]
    ]
    figures = [counts[kind] or "" for kind in (Verdict.PASSED, Verdict.WITH_EXAMPLES, Verdict.REFUSED)]
    return [f"`{operator}`", *figures, ", ".join(notes + sorted(refusals))]


def write_page(cases: list[Case], results: dict[str, Result]) -> None:
    by_operator = collections.defaultdict(list)
    for case in cases:
        by_operator[case.operator].append(results[case.name])
    counts = collections.Counter(result.verdict for result in results.values())
    whole = [
        name for name, all in by_operator.items() if {result.verdict for result in all} == {Verdict.PASSED}
    ]
    untested = lowered_operators() - set(by_operator)
    parts = [
        PAGE.read_text().split(MARK)[0] + MARK,
        f"## Results\n\nWith the {len(cases):,} node tests of onnx {onnx.__version__}:",
        markdown(["Verdict", "Tests"], [[kind.value.capitalize(), f"{counts[kind]:,}"] for kind in Verdict]),
        "## Operators that pass all their tests\n\nThe number of tests is in brackets.",
        ", ".join(f"`{name}` ({len(by_operator[name])})" for name in sorted(whole)) + ".",
        "## The other operators with tests",
        markdown(
            ["Operator", "Passed", "With example inputs", "Refused", "Refused for"],
            [row(name, all) for name, all in sorted(by_operator.items()) if name not in whole],
        ),
        "## Supported operators without node tests",
        ", ".join(f"`{name}`" for name in sorted(untested)) + ".",
    ]
    PAGE.write_text("\n\n".join(parts) + "\n")
