"""Compares a compiled model with PyTorch, or an ONNX model with the interpreter, operation by operation."""

from __future__ import annotations

import collections
import difflib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._compile import export, files_of, is_module, per_entry, placement_for, readers_of_files
from ._devices import Placement
from ._native import Error
from ._options import CheckOptions, Dimensions, check_keywords, compile_options
from ._precision import calibration_reader, report_from
from ._progress import progress_line
from ._structure import CallStructure, split_examples

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

    from ._compile import Source
    from ._recording import Key, Recording


def check(
    source: Source | Mapping[str, Source],
    example_inputs: Any = None,
    *,
    dynamic_shapes: Any = None,
    dimensions: Dimensions | None = None,
    entry: str | None = None,
    tolerance: float | None = None,
    reproducer: str | os.PathLike[str] | None = None,
    **options: Unpack[CheckOptions],
) -> CheckResult:
    """Compiles a model, and finds its first operation that differs from PyTorch or gives a NaN.

    Args:
        source: As for wootz.compile, but a path must be that of a .pt2 or ONNX file. The latter is compared
            with Wootz's interpreter, and needs no PyTorch.
        example_inputs: The call to check: a tuple of arguments or a dict of keyword arguments. By default,
            those that the export has kept, or for ONNX made-up ones. With a dict of sources, a dict of these
            by entry point name.
        dynamic_shapes: As for wootz.compile.
        dimensions: The same.
        entry: The entry point to check, if there are several.
        options: As for wootz.compile, but for target, keep_intermediate and dump_dir. PyTorch runs wherever
            its tensors are. The rounding of a precision is no finding, and precision_report ranks the
            layers by it.
        tolerance: The relative L2 error to allow in each value. By default 1e-4, and more for 16-bit floats.
        reproducer: A new folder, for a cut-down model with the same fault.

    Raises:
        Error: The model cannot be compiled, or refuses the inputs. A finding is not an error.
    """
    check_keywords("check", options, CheckOptions)
    compiling = compile_options(options)
    Placement(options, default_device="auto")  # A mistake should not wait for an export.
    sources, examples, shapes = per_entry(source, example_inputs, dynamic_shapes)
    if not isinstance(tolerance, float | int | None):
        raise Error(f"tolerance must be a number such as 1e-4, not {tolerance!r}")
    calibration = calibration_reader(options.get("calibration"))
    readers = readers_of_files(sources, examples)

    with progress_line() as progress:
        exports = {
            name: export(
                one,
                examples.get(name) if is_module(one) else None,
                shapes.get(name),
                progress,
            )
            for name, one in sources.items()
        }
        placement = placement_for(exports, options)
        with _native.TemporaryFolder() as folder:
            files = files_of(exports, folder, progress)
            load = placement.load_options()
            native = _native.Check(
                files, entry, tolerance, compiling, load, calibration, readers, dimensions, progress
            )
        placement.report(native.outcome, stacklevel=2)
        name = native.entry.name
        if native.is_onnx:
            return CheckResult(
                native, native.inputs_from(readers.get(name)), None, os.fsencode(reproducer or "")
            )

        from ._recording import Recording, snapshot  # It imports PyTorch.

        archive = native.archive()
        given = examples.get(name)
        if given is None:
            values = _kept_inputs(exports[name], archive)
        else:
            values = CallStructure(native.entry).flatten(*split_examples(given))
        inputs = [snapshot(_as_tensor(x, port)) for x, port in zip(values, native.entry.inputs, strict=True)]
        native.try_inputs(inputs)  # Wootz's errors name the input and the line.

        progress("running PyTorch")
        keys = _keys_of(native.values)
        recording = Recording(archive, inputs, lambda *place: native.fetch(inputs, keys.index(place))[0])
        return CheckResult(native, inputs, recording, os.fsencode(reproducer or ""))


@dataclass(frozen=True)
class Finding:
    """The first operation that is wrong. docs/guides/debugging.md describes the fields."""

    kind: str
    id: int | None
    module: str
    location: str
    stack: list[dict[str, Any]]
    error: float | None
    index: tuple[int, ...] | None
    pass_name: str | None
    kernel: str | None


@dataclass(frozen=True)
class Intermediate:
    """A tensor of the model, from both sides, on the CPU. `how` says how ours was obtained.

    For an ONNX model, `ours` is a NumPy array and `pytorch` is None.
    """

    id: int
    ours: Any
    pytorch: Any
    how: str


class CheckResult:
    """What wootz.check found. It is true if all agrees, prints as a report, and fetches intermediates."""

    __module__ = "wootz"

    def __init__(
        self, native: _native.Check, inputs: list[Any], recording: Recording | None, reproducer: bytes
    ) -> None:
        self._native = native
        self._inputs = inputs
        self._recording = recording
        self._values = native.values
        self._keys = _keys_of(self._values)
        if recording is None:
            self._text, verdict, report = native.run_alone(inputs, reproducer)
        else:
            theirs = {index: recording.results[key][result] for index, (key, result) in enumerate(self._keys)}
            state = {name: recording.state(name, shape) for name, shape in native.state.items()}
            self._text, verdict, report = native.run(
                inputs, theirs, recording.outputs, recording.inputs, state, reproducer
            )
        self.finding = _finding(json.loads(verdict)["finding"])
        self.precision_report = report_from(report)

    def __bool__(self) -> bool:
        return self.finding is None

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def fetch(self, where: int | str, result: int = 0) -> Intermediate:
        """The result of the operation with this ID, or the output of the module with this path.

        `result` chooses among the tensors of an operation that gives several. Each call runs the model.
        In an ONNX model, a string is the name of a node.
        """
        if self._recording is None:
            index = self._by_id(self._node_named(where) if isinstance(where, str) else where, result)
            ours, how = self._native.fetch(self._inputs, index)
            return Intermediate(self._values[index][0], ours, None, how)
        outputs = self._recording.module_outputs
        index = self._by_module(where, outputs) if isinstance(where, str) else self._by_id(where, result)
        ours, how = self._native.fetch(self._inputs, index)
        key, result = self._keys[index]
        return Intermediate(self._values[index][0], ours, self._recording.results[key][result].cpu(), how)

    def _by_id(self, wanted: int, result: int) -> int:
        results = {r: index for index, (source, _, r) in enumerate(self._values) if source == wanted}
        if not results:
            raise Error(f"no operation with the ID {wanted!r} gives a tensor; 'wootz opt MODEL' lists them")
        if result not in results:
            raise Error(f"#{wanted} has no result {result!r}; it has {list(results)}")
        return results[result]

    def _by_module(self, path: str, outputs: Mapping[str, tuple[Key, int]]) -> int:
        if path not in outputs:
            raise Error(f"no module {path!r} computes anything in this model{_hint(path, outputs)}")
        return self._keys.index(outputs[path])

    def _node_named(self, name: str) -> int:
        sources = {node: source for source, node, _ in self._values}
        if name not in sources:
            raise Error(f"no node {name!r} gives a tensor in this model{_hint(name, sources)}")
        return sources[name]


def _hint(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, known, 1, 0)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def _keys_of(values: list[tuple[int, str, int]]) -> list[tuple[Key, int]]:
    """Where a recording has each source value."""
    counts: collections.Counter[str] = collections.Counter()
    keys: dict[int, Key] = {}
    for source, name, _ in values:
        if source not in keys:
            keys[source] = name, counts[name]
            counts[name] += 1
    return [(keys[source], result) for source, _, result in values]


def _finding(fields: dict[str, Any] | None) -> Finding | None:
    if fields is None:
        return None
    return Finding(
        **{name: fields[name] for name in ("kind", "id", "module", "location", "stack", "kernel")},
        error=None if fields["error"] is None else float(fields["error"]),
        index=None if fields["index"] is None else tuple(fields["index"]),
        pass_name=fields["pass"],
    )


def _kept_inputs(exported: Any, archive: _native.Archive) -> Sequence[Any]:
    import torch
    from torch.utils import _pytree as pytree

    from ._recording import stored_tensor

    if isinstance(exported, torch.export.ExportedProgram):
        if exported.example_inputs is None:
            raise Error("the export has kept no inputs; give example_inputs")
        return [x for x in pytree.tree_leaves(exported.example_inputs) if isinstance(x, torch.Tensor)]
    try:
        return [stored_tensor(*sample) for sample in archive.samples()]
    except Error as error:
        raise Error(
            f"the export has kept no inputs that can be read ({error}); give example_inputs"
        ) from None


def _as_tensor(value: Any, port: _native.Port) -> torch.Tensor:
    import torch

    tensor = torch.tensor(value) if isinstance(value, np.ndarray | np.generic) else value
    if (
        not isinstance(tensor, torch.Tensor)
        or not (tensor.is_cpu or tensor.is_cuda)
        or str(tensor.dtype) != f"torch.{port.dtype}"
    ):
        details = f" ({tensor.dtype}, {tensor.device})" if isinstance(tensor, torch.Tensor) else ""
        raise Error(
            f"input {port.name!r} must be a {port.type} tensor or array on the CPU or a CUDA GPU, "
            f"but is {type(value).__name__}{details}"
        )
    return tensor
