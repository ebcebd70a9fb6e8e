"""Compiled models and their entry points."""

import operator
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _native
from ._progress import progress_line
from ._structure import CallStructure


class Model:
    """A compiled model, from wootz.compile or wootz.load. Any number of threads may call it."""

    def __init__(self, session: _native.Session) -> None:
        self._session = session
        self._entries = [_EntryPoint(session, index, entry) for index, entry in enumerate(session.entries)]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the only entry point, or else "forward", with the arguments of the original module.

        The results are torch tensors if any input is one, and otherwise NumPy arrays.
        """
        return self._entries[self._session.find_entry(None)].run(args, kwargs)

    def entry(self, name: str) -> Callable[..., Any]:
        """The entry point of that name, to be called like a model. Entry points share the model's state."""
        return self._entries[self._session.find_entry(name)]

    @property
    def dump_folder(self) -> Path | None:
        """Where keep_intermediate put the files of this model's compile."""
        folder = self._session.dump_folder
        return Path(os.fsdecode(folder)) if folder else None

    def save(self, path: str | os.PathLike[str], *, strip: bool = False) -> None:
        """Writes a package for wootz.load and the wootz command. State is saved with its initial values.

        With strip, it has no source paths, module names or text of messages. Its checks stay.
        """
        with progress_line() as progress:
            self._session.save(os.fsencode(path), bool(strip), progress)

    def __repr__(self) -> str:
        return f"<wootz.Model {'; '.join(entry.signature for entry in self._session.entries)}>"


class _EntryPoint:
    def __init__(self, session: _native.Session, index: int, entry: _native.Entry) -> None:
        self._structure = CallStructure(entry)
        self._run = session.run
        self._index = index
        self._signature = entry.signature

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._structure.nest(self._run(self._index, self._structure.flatten(args, kwargs), False))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.run(args, kwargs)

    def __repr__(self) -> str:
        return f"<wootz entry point {self._signature}>"


def load(path: str | os.PathLike[str]) -> Model:
    """Maps a package into memory. A package holds native code: load only those that you trust."""
    return Model(_native.load(os.fsencode(path)))


def set_threads(n: int) -> None:
    """Sets how many threads run a model, for the whole process. Results do not depend on it."""
    _native.set_threads(operator.index(n))
