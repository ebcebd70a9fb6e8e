"""Follows a tutorial of the manual from top to bottom, in one shell, and checks what each step prints.

| A block of the page                                       | Is                                         |
|-----------------------------------------------------------|--------------------------------------------|
| Starts with a comment that is a file's name: `// main.c`  | Written to that file                       |
| `sh`                                                      | Run. Each command must succeed, unless it  |
|                                                           | ends with the comment `# Exit status N`    |
| `text`, after an `sh` block                               | All that this prints, on stdout and stderr |

In a `text` block, `...` stands for any text, and the amount of white space does not count.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

TUTORIALS = Path(__file__).resolve().parents[2] / "docs" / "tutorials"


@dataclass
class Step:
    script: str
    shown: str | None = None


def steps_of(page):
    steps = []
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE):
        if named := re.match(r"(?:#|//) ([\w-]+\.\w+)\n", code):
            steps.append(Step(f"printf %s {shlex.quote(code)} > {named[1]}"))
        elif language == "sh":
            steps.append(Step(re.sub(r" +# Exit status (\d+)", r" && exit 1 || test $? = \1", code)))
        else:
            assert language == "text" and steps[-1].shown is None, f"nothing would check this block:\n{code}"
            steps[-1].shown = code
    return steps


def matches(printed, shown):
    pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(pattern, "".join(printed.split())) is not None


def follow(name, folder, variables, replacements=()):
    """Follows the tutorial of that name in `folder`, and gives what each of its steps printed.

    `variables` is the whole environment, with a PATH that has `wootz` and `python`. `replacements` are pairs
    of a text on the page and another to use in its place, such as a port that is free.
    """
    page = (TUTORIALS / f"{name}.md").read_text()
    for old, new in replacements:
        assert old in page, old
        page = page.replace(old, new)
    steps = steps_of(page)

    # Files and not pipes, which a server in the background would hold open.
    with tempfile.TemporaryDirectory() as logs:
        paths = [Path(logs, f"{index:03}") for index in range(len(steps))]
        script = "\n".join(f"exec &> {path}\n{step.script}" for step, path in zip(steps, paths, strict=True))
        bash = ["/bin/bash", "-e", "-o", "pipefail", "-c", script]
        shell = subprocess.Popen(
            bash, cwd=folder, env=variables, stdin=subprocess.DEVNULL, start_new_session=True
        )
        try:
            status = shell.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        printed = [path.read_text() for path in paths if path.exists()]

    assert status == 0, f"{steps[len(printed) - 1].script}\nfailed, and printed:\n{printed[-1:]}"
    for step, text in zip(steps, printed, strict=True):
        assert step.shown is None or matches(text, step.shown), f"{step.script}\nprinted:\n{text}"
    return printed
