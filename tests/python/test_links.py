"""Every link in a Markdown file, and every page that the source names, leads somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["bench", "cmake", "docs", "examples", "include", "python", "scripts", "src", "tests"]
SOURCE_SUFFIXES = {".c", ".cmake", ".cpp", ".def", ".fbs", ".h", ".hpp", ".js", ".py", ".pyi", ".sh", ".txt"}

FILES = [*ROOT.iterdir(), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
PAGES = [path for path in FILES if path.suffix == ".md"]
SOURCES = [
    path
    for path in FILES
    if (path.suffix in SOURCE_SUFFIXES or path.name == "Makefile")
    and not path.is_relative_to(ROOT / "tests/compatibility")  # Releases made these, with their own manuals.
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`.*?`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def is_broken(target, anchor):
    return not target.exists() or (anchor and anchor not in anchors(target))


def test_every_link_leads_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert found
    assert not [f"{page}: {target}#{anchor}" for page, target, anchor in found if is_broken(target, anchor)]


def test_every_page_that_the_source_names_exists():
    mention = re.compile(r"\b(docs/[\w/-]+\.md)#?([\w-]*)")
    found = [(file, *name) for file in SOURCES for name in mention.findall(file.read_text(errors="replace"))]
    assert found
    assert not [f"{file}: {path}#{anchor}" for file, path, anchor in found if is_broken(ROOT / path, anchor)]


def test_the_readme_leads_to_every_page_of_the_manual():
    assert not set(ROOT.glob("docs/**/*.md")) - {target for target, _ in links(ROOT / "README.md")}
