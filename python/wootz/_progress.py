"""A line of progress for long work."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

_ERASE_LINE = "\r\x1b[K"


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows an activity on stderr, if that is a terminal. The line is erased after."""
    is_terminal = getattr(sys.stderr, "isatty", lambda: False)
    visible = is_terminal() and os.environ.get("TERM") != "dumb"

    def draw(text: str) -> None:
        if visible:
            print(_ERASE_LINE + text, end="", file=sys.stderr, flush=True)

    try:
        yield lambda activity: draw(f"wootz: {activity}")
    finally:
        draw("")
