"""A package that is called with flat, named tensors, as the command calls it."""

import json
import os
import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._devices import Placement
from .._model import set_threads
from .._native import Error
from .._options import DeviceOptions, check_keywords
from . import _command
from ._node_copy import NodeCopy
from ._package import Package
from ._worker import thread_count


@dataclass(frozen=True)
class Axis:
    size: int | str  # A formula, unless it is fixed.
    min: int
    max: int | None


@dataclass(frozen=True)
class Port:
    dtype: str
    shape: list[Axis]


@dataclass(frozen=True)
class Entry:
    name: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]


class TensorModel:
    """What the driver knows of it. The driver loads nothing, since its CPU may not be the workers'."""

    def __init__(self, package: Package, options: DeviceOptions | None) -> None:
        self.package, self.options = package, options or {}
        check_keywords("load", self.options, DeviceOptions)
        Placement(self.options)  # A mistake should not wait for a worker.
        self.entries = [
            Entry(entry["name"], _ports(entry["inputs"]), _ports(entry["outputs"]))
            for entry in json.loads(_command.run("inspect", "--json", package.path))["entries"]
        ]

    def entry(self, name: str | None) -> Entry:
        """Without a name, the only one, or else "forward"."""
        if name is None:
            name = self.entries[0].name if len(self.entries) == 1 else "forward"
        for entry in self.entries:
            if entry.name == name:
                return entry
        raise Error(f"the model has no entry point {name!r}; it has {[one.name for one in self.entries]}")


def _ports(described: list[dict[str, Any]]) -> dict[str, Port]:
    return {port["name"]: Port(port["dtype"], [*map(_axis, port["shape"])]) for port in described}


def _axis(described: int | dict[str, Any]) -> Axis:
    return Axis(described, described, described) if isinstance(described, int) else Axis(**described)


class LoadedTensorModel:
    """Ray may send a call to any worker, and send it again, so no call may depend on an earlier one."""

    def __init__(self, model: TensorModel) -> None:
        set_threads(thread_count())
        self.copy = NodeCopy(model.package)
        placement = Placement(model.options)
        self._session, _ = _native.load(os.fsencode(self.copy.path), placement.load_options(map=True))
        placement.report(self._session.place(), stacklevel=1)
        self._lock = threading.Lock()

    def run(self, entry: Entry, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        if inputs.keys() != entry.inputs.keys():
            raise Error(f"{entry.name!r} takes {list(entry.inputs)}, but was given {list(inputs)!r:.200}")
        arrays = [_converted(name, inputs[name], port.dtype) for name, port in entry.inputs.items()]
        with self._lock:
            self._session.reset_state()
            self._session.seed(secrets.randbits(64))  # Otherwise every call would draw the same numbers.
            outputs = self._session.run(self._session.find_entry(entry.name), arrays, False)
        return {
            name: array.astype(output_dtype(port), copy=False)
            for (name, port), array in zip(entry.outputs.items(), outputs, strict=True)
        }


def output_dtype(port: Port) -> str:
    """Neither Arrow nor JSON has bfloat16."""
    return "float32" if port.dtype == "bfloat16" else port.dtype


def _converted(name: str, values: Any, dtype: str) -> NDArray[Any]:
    """Always a copy, since the model may write to it. Floats are rounded, but no other value may change."""
    try:
        given = _stacked(values)
    except ValueError:
        raise Error(f"input {name!r} has lists of different lengths") from None
    if given.dtype.kind not in "biuf" and given.dtype != ml_dtypes.bfloat16:
        raise Error(f"input {name!r} must hold only numbers")
    with np.errstate(all="ignore"):
        array = given.astype(dtype, order="C")
    if array.dtype != given.dtype:
        changed = np.isinf(array) != np.isinf(given) if "float" in dtype else array != given
        if changed.any():
            raise Error(f"input {name!r} is {dtype}, which cannot hold {given[changed][0]}")
    return array


def _stacked(values: Any) -> NDArray[Any]:
    """A column of Arrow's lists comes as an array of arrays."""
    if isinstance(values, np.ndarray) and values.dtype == object and values.ndim > 0:
        return np.array([_stacked(row) for row in values])
    return np.asarray(values)
