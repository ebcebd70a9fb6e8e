"""How a model's code and weights travel through a pickle."""

import os
from dataclasses import dataclass
from pathlib import Path

from . import _native
from ._devices import Placement
from ._native import Error


@dataclass(frozen=True)
class PackageFile:
    """Where a model was loaded from."""

    path: bytes  # Absolute.
    header: bytes  # It holds a checksum that depends on all the rest.
    map: bool

    def is_unchanged(self) -> bool:
        try:
            with open(self.path, "rb") as file:
                return file.read(len(self.header)) == self.header
        except OSError:
            return False

    def load(self, placement: Placement) -> _native.Session:
        remedy = "a pickle of a loaded model only refers to its package, which must stay where it was"
        try:
            session, header = _native.load(self.path, placement.load_options(map=self.map))
        except Error as error:
            raise Error(f"cannot unpickle a model: {error}; {remedy}") from None
        if header != self.header:
            raise Error(f"cannot unpickle a model: {os.fsdecode(self.path)!r} has been replaced; {remedy}")
        return session


def package_bytes(session: _native.Session) -> bytes:
    with _native.TemporaryFolder() as folder:
        path = Path(folder, "model.wootz")
        session.save(os.fsencode(path), False, "initial", lambda activity: None)
        return path.read_bytes()
