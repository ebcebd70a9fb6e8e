"""Puts the results of one run between the markers of the performance page and the README."""

from pathlib import Path
from statistics import geometric_mean

from bench.report import Headline, Section, table

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
README = PAGE.parents[1] / "README.md"


def replace(text: str, name: str, new: str) -> str:
    begin, end = f"<!-- {name}: begin -->", f"<!-- {name}: end -->"
    before, rest = text.split(begin)
    _, after = rest.split(end)
    return f"{before}{begin}\n{new}\n{end}{after}"


def headline_row(headline: Headline) -> list[str]:
    each = headline.speedups
    extremes = f" ({min(each):.2f} to {max(each):.2f} over {len(each)} models)" * (len(each) > 1)
    return [headline.work, headline.peer, f"**{geometric_mean(each):.2f}**{extremes}"]


def publish(machine: str, sections: dict[str, Section], page: Path, readme: Path) -> None:
    text = replace(
        page.read_text(),
        "machine",
        f"Every figure on this page comes from one run of `make bench`:\n{machine}",
    )
    for name, section in sections.items():
        text = replace(text, name, section.markdown)
    page.write_text(text)
    rows = [headline_row(headline) for section in sections.values() for headline in section.headlines]
    readme.write_text(
        replace(readme.read_text(), "make bench", table(["Work", "Beside", "Times as fast"], rows))
    )
