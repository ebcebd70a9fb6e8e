"""From PyTorch's objects, or its files, to a Model."""

from __future__ import annotations

import copy
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._model import Model
from ._native import Error
from ._progress import progress_line

if TYPE_CHECKING:
    import torch

    Source: TypeAlias = str | os.PathLike[str] | torch.export.ExportedProgram | torch.nn.Module


def compile(
    source: Source | Mapping[str, Source],
    example_inputs: Any = None,
    *,
    dynamic_shapes: Any = None,
    state_names: Mapping[str, Mapping[str, str]] | None = None,
    target: str | Sequence[str] | None = None,
    keep_intermediate: bool | int | str | None = None,
    dump_dir: str | os.PathLike[str] | None = None,
) -> Model:
    """Compiles a model to native code.

    Args:
        source: An ExportedProgram, the path of a .pt2 or .wir file, an nn.Module, or a dict from entry point
            names to any of these.
        example_inputs: For an nn.Module, a tuple of its arguments or a dict of its keyword arguments.
            With a dict of sources, a dict of these by entry point name.
        dynamic_shapes: For an nn.Module, as for torch.export.export. Any size not listed is frozen.
            With a dict of sources, a dict of these by entry point name.
        state_names: By entry point name, a dict from some of its buffers to the names of the states that they
            are. Entry points share states of one name, which by default is the buffer's own.
        target: The instruction sets to build for. By default this CPU's, and Model.save adds the others of
            its family.
        keep_intermediate: What to keep for people to read. None, False, 0 or "none": nothing. True, 1 or
            "pipeline": the input, the IR after each pipeline, the generated source and the compiler's
            commands. 2 or "pass": also the IR after every pass. "changed": after those that changed it.
        dump_dir: The folder in which each compile makes one of its own, "wootz-dumps" by default.

    Raises:
        Error: The model cannot be compiled. Errors of torch.export.export pass through unchanged.
    """
    sources, examples, shapes = per_entry(source, example_inputs, dynamic_shapes)
    states = _state_names(state_names, sources)
    targets = _target_names(target)
    level = keep_level(keep_intermediate)
    dumps = os.fsencode(dump_dir or "")

    with progress_line() as progress, tempfile.TemporaryDirectory(prefix="wootz-") as folder:
        exports = {
            name: export(one, examples.get(name), shapes.get(name), progress) for name, one in sources.items()
        }
        files = files_of(exports, folder, progress)
        return Model(_native.compile(files, states, targets, level, dumps, progress))


def per_entry(
    source: Source | Mapping[str, Source], example_inputs: Any, dynamic_shapes: Any
) -> tuple[Mapping[str, Source], Mapping[str, Any], Mapping[str, Any]]:
    """Each of the three, by the name of its entry point."""
    if not isinstance(source, Mapping):
        return {"forward": source}, {"forward": example_inputs}, {"forward": dynamic_shapes}
    for name in source:
        if not isinstance(name, str):
            raise Error(f"the name of an entry point must be a string, not {name!r}")
    examples = _by_entry("example_inputs", example_inputs, source)
    return source, examples, _by_entry("dynamic_shapes", dynamic_shapes, source)


def files_of(
    exports: Mapping[str, str | os.PathLike[str] | torch.export.ExportedProgram],
    folder: str,
    progress: Callable[[str], None],
) -> list[tuple[str, bytes, bytes]]:
    """The sources that native code takes. Those that are not yet files are saved in the folder."""
    files = []
    for index, (name, exported) in enumerate(exports.items()):
        if isinstance(exported, str | os.PathLike):
            path = label = os.fspath(exported)
        else:
            progress("serialising")
            path, label = os.path.join(folder, f"{index}.pt2"), name
            _save(exported, path)
        files.append((name, os.fsencode(path), os.fsencode(label)))
    return files


def _by_entry(what: str, values: Any, sources: Mapping[str, Source]) -> Mapping[str, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping) or not values.keys() <= sources.keys():
        raise Error(f"{what} must be a dict with keys among {list(sources)}, the names of the entry points")
    return values


def _state_names(names: Any, sources: Mapping[str, Source]) -> dict[str, dict[str, str]]:
    by_entry = _by_entry("state_names", names, sources)
    for one in by_entry.values():
        if not isinstance(one, Mapping) or not all(isinstance(name, str) for name in (*one, *one.values())):
            raise Error(
                f"state_names must give an entry point a dict from buffer to state names, not {one!r}"
            )
    return {entry: dict(one) for entry, one in by_entry.items()}


def keep_level(value: object) -> str:
    """The command line's spelling. It is checked now, so that a mistake does not wait for an export."""
    is_name = isinstance(value, str) and value in ("none", "pipeline", "pass", "changed")
    level = str(value) if is_name else repr(value)
    _native.check_keep_intermediate(level)
    return level


def _target_names(target: object) -> list[str]:
    names: list[Any] = (
        [] if target is None else list(target) if isinstance(target, list | tuple) else [target]
    )
    if not all(isinstance(name, str) for name in names):
        raise Error(
            f"target must be a name such as 'native' or 'x86-64-v3', or a list of names, not {target!r}"
        )
    return names


def export(
    source: Source, example_inputs: Any, dynamic_shapes: Any, progress: Callable[[str], None]
) -> str | os.PathLike[str] | torch.export.ExportedProgram:
    """Exports an nn.Module, and passes on what is already exported."""
    # Whoever has one of PyTorch's objects has imported it.
    pytorch: Any = sys.modules.get("torch")
    if pytorch is not None and isinstance(source, pytorch.nn.Module):
        args, kwargs = split_examples(example_inputs)
        progress("exporting")
        exported: torch.export.ExportedProgram = pytorch.export.export(
            source, args, kwargs, dynamic_shapes=dynamic_shapes
        )
        return exported

    is_export = pytorch is not None and isinstance(source, pytorch.export.ExportedProgram)
    if not is_export and not isinstance(source, str | os.PathLike):
        raise Error(
            f"cannot compile a {type(source).__name__}; "
            "give an ExportedProgram, the path of a .pt2 file, or an nn.Module with example_inputs"
        )
    if example_inputs is not None or dynamic_shapes is not None:
        raise Error(
            "example_inputs and dynamic_shapes are for an nn.Module, and this model is already exported; "
            "give them to torch.export.export"
        )
    return source  # type: ignore[return-value]


def split_examples(example_inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if example_inputs is None:
        raise Error("an nn.Module needs example_inputs: a tuple of arguments, or a dict of keyword arguments")
    if isinstance(example_inputs, Mapping):
        return (), dict(example_inputs)
    if isinstance(example_inputs, tuple | list):
        return tuple(example_inputs), {}
    return (example_inputs,), {}


def _save(exported: torch.export.ExportedProgram, path: str) -> None:
    import torch

    # The examples would be pickled for nothing, and not every input can be.
    without_examples = copy.copy(exported)
    without_examples.example_inputs = None
    torch.export.save(without_examples, path)
