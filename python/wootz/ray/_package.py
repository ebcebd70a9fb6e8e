"""A package on the driver's node, and how another node reads it.

Nothing here belongs to a process, as an object from ray.put would. So a replica can start long after the
driver has gone, and a package can be larger than the object store, which holds one piece of it at a time.
"""

import atexit
import functools
import os
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .. import _native
from .._model import Model
from .._native import Error
from . import _command

MAGIC = b"\x89WOOTZ\r\n"
HEADER_BYTES = 48
PIECE_BYTES = 32 << 20


@dataclass(frozen=True)
class Package:
    path: Path  # Absolute.
    header: bytes  # It ends with a checksum that depends on all the rest.
    size: int
    node_id: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # `serve run` builds an application before it connects, so only now is the node known.
        node_id = self.node_id or (ray.get_runtime_context().get_node_id() if ray.is_initialized() else None)
        return Package, (self.path, self.header, self.size, node_id)

    @property
    def checksum(self) -> str:
        return self.header[-16:].hex()

    def pieces(self) -> Iterator[NDArray[np.uint8]]:
        """Its bytes, in order, on any node."""
        # If that node has gone, another may still have the file, as when it is part of their image.
        source = NodeAffinitySchedulingStrategy(self.node_id, soft=True)
        read = ray.remote(num_cpus=0, scheduling_strategy=source)(_read_piece)
        for offset in range(0, self.size, PIECE_BYTES):
            yield ray.get(read.remote(self, offset))


def _read_piece(package: Package, offset: int) -> NDArray[np.uint8]:
    remedy = "a package must stay as it is for as long as workers may start"
    try:
        with package.path.open("rb") as file:
            if file.read(HEADER_BYTES) != package.header:
                raise Error(f"'{package.path}' has been replaced; {remedy}")
            file.seek(offset)
            return np.frombuffer(file.read(PIECE_BYTES), np.uint8)
    except OSError as error:
        raise Error(f"cannot read '{package.path}': {error.strerror}; {remedy}") from None


def existing_package(path: str | os.PathLike[str]) -> Package | None:
    """None for another kind of model, or for a name that is no file's."""
    path = Path(path).absolute()
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header, size = file.read(HEADER_BYTES), os.fstat(file.fileno()).st_size
    return Package(path, header, size) if header.startswith(MAGIC) else None


def temporary_package(model: Model | str | os.PathLike[str], options: Mapping[str, object]) -> Package:
    """Saves a model, or compiles one with these options. The package lasts until this process ends."""
    path = _temporary_folder() / f"{uuid.uuid4().hex}.wootz"
    if isinstance(model, Model):
        model.save(path, state="current")
    else:
        _command.run("compile", "-o", path, *_command.flags(options), "--", os.fspath(model))
    saved = existing_package(path)
    assert saved is not None
    # Under its checksum, a model that is used many times is kept once.
    return Package(path.replace(path.with_stem(saved.checksum)), saved.header, saved.size)


@functools.cache
def _temporary_folder() -> Path:
    # A dataset may be passed on and run at any time, so no object's life is long enough.
    folder = _native.TemporaryFolder()
    atexit.register(folder.__exit__)
    return Path(folder.__enter__())
