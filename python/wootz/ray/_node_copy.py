"""The one copy of a package that all the workers of a node map.

Each worker holds a shared lock on the file, which the system drops however the process ends. So whoever can
lock it exclusively knows that nobody uses it, and may remove it.
"""

import contextlib
import fcntl
import os
import stat
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .._native import Error
from . import _command
from ._package import Package


class NodeCopy:
    """Fetches the package unless this node has it, and keeps it there until it is released or dropped."""

    def __init__(self, package: Package) -> None:
        folder = _private_folder()
        self.path = folder / f"{package.checksum}.wootz"
        if (file := _hold(self.path)) is None:
            with _locked(folder):
                file = _hold(self.path) or _fetch(package, self.path)
        self.release = weakref.finalize(self, _release, file, self.path)


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"wootz-ray-{os.geteuid()}")
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise Error(
            f"'{folder}' is not a folder that only this user can open, and a package holds native code; "
            "remove it, or start Ray with another TMPDIR"
        )
    return folder


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _hold(path: Path) -> BinaryIO | None:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    fcntl.flock(file, fcntl.LOCK_SH)
    if os.fstat(file.fileno()).st_nlink > 0:  # Its last user may have removed it meanwhile.
        return file
    file.close()
    return None


def _fetch(package: Package, path: Path) -> BinaryIO:
    """Needs the folder's lock."""
    for left in path.parent.iterdir():  # By workers that were killed.
        _remove_if_unused(left)
    partial = path.with_suffix(".partial")
    with contextlib.ExitStack() as undo:
        undo.callback(partial.unlink, missing_ok=True)
        try:
            with partial.open("xb") as written:
                os.fchmod(written.fileno(), 0o400)
                for piece in package.pieces():
                    written.write(piece.data)
        except OSError as error:
            raise Error(
                f"cannot copy '{package.path}' into '{path.parent}': {error.strerror}; "
                f"start Ray with a TMPDIR that has room for {package.size:,} bytes"
            ) from None
        try:
            _command.run("inspect", "--verify", partial)
        except Error as error:
            raise Error(f"this node's copy of '{package.path}' fails its check: {error}") from None
        file = undo.enter_context(partial.open("rb"))
        fcntl.flock(file, fcntl.LOCK_SH)
        partial.rename(path)
        undo.pop_all()
    return file


def _release(file: BinaryIO, path: Path) -> None:
    file.close()
    _remove_if_unused(path)


def _remove_if_unused(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(file.fileno()).st_nlink > 0:  # Otherwise the name is a newer copy's.
            path.unlink()
