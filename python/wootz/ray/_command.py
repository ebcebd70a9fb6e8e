"""Runs the `wootz` command that belongs to this Python package, whatever is on the PATH."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from .. import _native
from .._native import Error

_LAUNCHER = "import sys; sys.path[0] = sys.argv.pop(1); import _wootz_command; _wootz_command.main()"


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-c", _LAUNCHER, str(Path(_native.__file__).parents[1]), *map(str, arguments)]


def flags(options: Mapping[str, object]) -> list[str]:
    """Python's options for a model, as the command spells them."""
    spelled = [] if options.get("speculate") in (None, True) else ["--no-speculate"]
    for name, value in options.items():
        if name != "speculate" and value is not None and value is not False:
            spelled.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    return spelled


def failure(printed: str) -> Error:
    return Error(printed.strip().removeprefix("wootz: error: ") or "the wootz command was killed")


def run(*arguments: object) -> str:
    """Gives what it prints, or raises its error."""
    done = subprocess.run(command_line(*arguments), capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise failure(done.stderr)
    return done.stdout
