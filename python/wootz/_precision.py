"""What a compile with a precision takes, and the report that it gives. See docs/guides/precision.md."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _native
from ._native import Error
from ._structure import CallStructure, split_examples

# What errors call it, the position of its entry point, and that entry point's inputs.
Sample: TypeAlias = tuple[str, int, Sequence[Any]]
SampleReader: TypeAlias = Callable[[list[_native.Entry]], Iterator[Sample]]


@dataclass(frozen=True)
class LayerPrecision:
    """A matmul, convolution, attention or embedding table. Its precision is None if it stays wide."""

    entry: str
    id: int | None
    name: str
    module: str
    precision: str | None
    fixed_scale: bool
    reason: str
    error: float | None


@dataclass(frozen=True)
class OutputError:
    """An output's relative L2 error and least cosine against float32, in the worst of the samples."""

    entry: str
    name: str
    error: float
    cosine: float | None


@dataclass(frozen=True)
class PrecisionReport:
    """What a precision has made of a model's layers, and what that costs. It prints as a table."""

    __module__ = "wootz"

    precision: str
    layers: list[LayerPrecision]
    samples: int
    outputs: list[OutputError]
    keep_wide: list[str]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


def report_from(described: tuple[str, str] | None) -> PrecisionReport | None:
    """From native code's text and JSON."""
    if described is None:
        return None
    fields = json.loads(described[1], object_hook=_with_float_error)
    fields["layers"] = [LayerPrecision(**layer) for layer in fields["layers"]]
    fields["outputs"] = [OutputError(**output) for output in fields["outputs"]]
    return PrecisionReport(**fields, _text=described[0])


def _with_float_error(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has an infinite one as a string."""
    return fields | {"error": float(fields["error"])} if isinstance(fields.get("error"), str) else fields


def calibration_reader(calibration: Any) -> SampleReader | None:
    """It takes the first sample at once, so that a mistake waits for no export, and the others when asked."""
    if calibration is None:
        return None
    if isinstance(calibration, Mapping) or hasattr(type(calibration), "__dlpack__"):
        calibration = [calibration]
    is_sequence = hasattr(type(calibration), "__getitem__")  # As a Dataset is, with no __iter__.
    if isinstance(calibration, str | bytes | os.PathLike) or not (
        is_sequence or isinstance(calibration, Iterable)
    ):
        raise Error(
            "calibration must be a list or another iterable of samples, each like example_inputs, "
            f"not a {type(calibration).__name__}"
        )
    rest = iter(calibration)
    first = list(itertools.islice(rest, 1))
    if not first:
        raise Error("calibration is empty; give some samples, or leave it out")

    def read(entries: list[_native.Entry]) -> Iterator[Sample]:
        structure = CallStructure(entries[0])
        for index, call in enumerate(itertools.chain(first, rest)):
            yield _sample(f"calibration[{index}]", 0, structure, call)

    return read


def example_reader(examples: Mapping[str, Any]) -> SampleReader:
    """`examples` has a call for some of the entry points, by name."""

    def read(entries: list[_native.Entry]) -> Iterator[Sample]:
        for index, entry in enumerate(entries):
            # IR text names its own entry point.
            call = examples.get(entry.name) if len(entries) > 1 else next(iter(examples.values()), None)
            if call is not None:
                label = "example_inputs" + (f"[{entry.name!r}]" if len(entries) > 1 else "")
                yield _sample(label, index, CallStructure(entry), call)

    return read


def _sample(label: str, entry: int, structure: CallStructure, call: Any) -> Sample:
    if call is None:
        raise Error(f"{label} is None; give a tuple of arguments, or a dict of keyword arguments")
    try:
        return label, entry, structure.flatten(*split_examples(call))
    except Error as error:
        raise Error(f"{label}: {error}") from None
