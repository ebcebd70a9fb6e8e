"""Follows the tutorials on exports with the command and the package of the build folder."""

import os
import sys
from pathlib import Path

import pytest
import tutorial
from exhaustive import sampled
from installed import ROOT

PATH = os.pathsep.join([str(ROOT / "build/bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
VARIABLES = os.environ | {"PATH": PATH, "PYTHONPATH": str(ROOT / "build/python")}


@pytest.mark.parametrize("name", sampled(["ship-a-model-in-c", "find-a-wrong-number"], ["ship-a-model-in-c"]))
def test_it_prints_what_the_page_shows(name, tmp_path):
    tutorial.follow(name, tmp_path, VARIABLES)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("echo 1.01 s", "printed"),
        ("echo 1.00 s and more", "printed"),
        ("false\necho 1.00 s", "failed"),
        ("echo 1.00 s  # Exit status 1", "failed"),
        ("sh -c 'echo 1.00 s; exit 2'  # Exit status 1", "failed"),
    ],
)
def test_a_page_that_is_wrong_fails(script, complaint, tmp_path, monkeypatch):
    monkeypatch.setattr(tutorial, "TUTORIALS", tmp_path)
    page = "```sh\n{}\n```\n```text\n...00 s\n```\n"
    (tmp_path / "right.md").write_text(page.format("echo 1.00 s"))
    (tmp_path / "wrong.md").write_text(page.format(script))
    assert tutorial.follow("right", tmp_path, VARIABLES) == ["1.00 s\n"]
    with pytest.raises(AssertionError, match=complaint):
        tutorial.follow("wrong", tmp_path, VARIABLES)
