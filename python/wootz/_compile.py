"""From PyTorch's objects, or from files, to a Model."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from . import _native
from ._devices import Placement
from ._model import Model
from ._native import Error
from ._options import CompileOptions, Dimensions, check_keywords, compile_options
from ._precision import SampleReader, calibration_reader, example_reader
from ._progress import progress_line
from ._structure import split_examples

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

    Source: TypeAlias = str | os.PathLike[str] | torch.export.ExportedProgram | torch.nn.Module


def compile(
    source: Source | Mapping[str, Source],
    example_inputs: Any = None,
    *,
    dynamic_shapes: Any = None,
    dimensions: Dimensions | None = None,
    state_names: Mapping[str, Mapping[str, str]] | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    **options: Unpack[CompileOptions],
) -> Model:
    """Compiles a model to native code.

    Args:
        source: An ExportedProgram, the path of a .pt2, ONNX or .wir file, an nn.Module, or a dict from entry
            point names to any of these.
        example_inputs: For an nn.Module, a tuple of its arguments or a dict of its keyword arguments.
            With a dict of sources, a dict of these by entry point name. With a precision any source takes
            them, and Model.precision_report has the error in that call. An ONNX file takes from them whatever
            it cannot leave open.
        dynamic_shapes: For an nn.Module, as for torch.export.export. Any size not listed is frozen.
            With a dict of sources, a dict of these by entry point name.
        dimensions: For ONNX files, by the name of a dimension, its size or its least and greatest sizes.
        state_names: By entry point name, a dict from some of its buffers to the names of the states that they
            are. Entry points share states of one name, which by default is the buffer's own.
        tokenizer: One for the saved package to hold: a path or a hub name, as wootz.Tokenizer takes.
        target: The instruction sets to build for. By default this CPU's, and Model.save adds the others of
            its family. With "cuda:sm_90" or "cuda" among them, the package also runs on a GPU.
        device: "cpu", "cuda", "cuda:N", or "auto", which warns if it has to use the CPU. By default the GPU
            that a module or ExportedProgram has tensors on, and otherwise the CPU.
        gpu_memory: How much of the GPU's memory to use, in bytes or as in "20GiB". The CPU runs the rest.
        gpu_layers: How many of the model's last numbered blocks the GPU may take.
        cpu_experts: Leaves the experts of a language model's mixture to the CPU.
        tf32: Lets the GPU round the operands of float32 matmuls to 10 bits of fraction.
        dependent_launch: Lets a CUDA kernel start while the one before it ends, on sm_90 and later.
        winograd: Lets the CPU use Winograd's faster 3x3 convolution, which rounds a little more.
        precision: "bfloat16", "float16" or "int8", or that dtype: what the operands of matmuls, convolutions
            and attention, and embedding tables, are rounded to. Inputs and outputs keep their dtypes.
        calibration: For int8, typical calls: an iterable whose items are like example_inputs.
        keep_wide: Modules that the precision leaves alone, each with its children, by their names in
            named_modules(). In a name, * stands for any text.
        quantize: For a language model's folder or GGUF file of floats, "q8_0" or "q4_k_m".
        keep_intermediate: What to keep for people to read. None, False, 0 or "none": nothing. True, 1 or
            "pipeline": the input, the IR after each pipeline, the generated source and the compiler's
            commands. 2 or "pass": also the IR after every pass. "changed": after those that changed it.
        dump_dir: The folder in which each compile makes one of its own, "wootz-dumps" by default.

    Raises:
        Error: The model cannot be compiled. Errors of torch.export.export pass through unchanged.
    """
    check_keywords("compile", options, CompileOptions)
    sources, examples, shapes = per_entry(source, example_inputs, dynamic_shapes)
    states = _state_names(state_names, sources)
    compiling = compile_options(options)
    Placement(options, default_device="auto")  # A mistake should not wait for an export.
    calibration = calibration_reader(options.get("calibration"))
    tokenizer_path = None if tokenizer is None else os.fsencode(tokenizer)
    _warn_of_training(sources)
    examples_of_files = readers_of_files(sources, examples)
    measured: dict[str, Any] = {}
    if compiling.has_precision:
        # A module needs examples for its export, so they are often made up. Calibration data is not.
        measured = {n: call for n, call in examples.items() if not (calibration and is_module(sources[n]))}
        examples = {n: call for n, call in examples.items() if is_module(sources[n])}
    examples = {n: call for n, call in examples.items() if n not in examples_of_files}

    with progress_line() as progress, _native.TemporaryFolder() as folder:
        exports = {
            name: export(one, examples.get(name), shapes.get(name), progress) for name, one in sources.items()
        }
        placement = placement_for(exports, options)
        files = files_of(exports, folder, progress)
        load = placement.load_options(quantize=options.get("quantize"))
        session = _native.compile(
            files,
            states,
            compiling,
            load,
            calibration,
            example_reader(measured),
            examples_of_files,
            dimensions,
            tokenizer_path,
            progress,
        )
    return Model(session, placement)


def readers_of_files(sources: Mapping[str, Source], examples: Mapping[str, Any]) -> dict[str, SampleReader]:
    """The example of each source that is a path. Native code knows which of them are ONNX files."""
    return {
        name: example_reader({name: call})
        for name, call in examples.items()
        if call is not None and isinstance(sources[name], str | os.PathLike)
    }


def is_module(source: Source) -> TypeGuard[torch.nn.Module]:
    pytorch: Any = sys.modules.get("torch")  # Whoever has one of PyTorch's objects has imported it.
    return pytorch is not None and isinstance(source, pytorch.nn.Module)


def _warn_of_training(sources: Mapping[str, Source]) -> None:
    """Only of dropout and of norms with running statistics. Other layers ignore the mode, or are refused."""
    for source in filter(is_module, sources.values()):
        for layer in source.modules():
            if layer.training and (effect := _effect_of_training(layer)):
                message = f"the model has a {type(layer).__name__} in training mode, which {effect}"
                warnings.warn(f"{message}; was eval() forgotten?", UserWarning, stacklevel=3)
                return


def _effect_of_training(layer: torch.nn.Module) -> str | None:
    import torch

    if getattr(layer, "track_running_stats", False):
        return "uses the statistics of each batch and updates its running ones"
    if isinstance(layer, torch.nn.modules.dropout._DropoutNd) and layer.p > 0:
        return "drops elements at random"
    return None


def placement_for(exports: Mapping[str, Any], options: Mapping[str, Any]) -> Placement:
    """On the device that the options name, or else on the one that the exports were made on."""
    if options.get("device") is not None:
        return Placement(options)
    graphs = [one.graph for one in exports.values() if not isinstance(one, str | os.PathLike)]
    values = [node.meta.get("val") for graph in graphs for node in graph.nodes]
    gpus = sorted({str(value.device) for value in values if getattr(value, "is_cuda", False)})
    if len(gpus) > 1:
        raise Error(
            f"the model has tensors on {' and '.join(gpus)}, and runs on one GPU; choose it with device="
        )
    return Placement(options, default_device=gpus[0] if gpus else "cpu")


def per_entry(
    source: Source | Mapping[str, Source], example_inputs: Any, dynamic_shapes: Any
) -> tuple[Mapping[str, Source], Mapping[str, Any], Mapping[str, Any]]:
    """Each of the three, by the name of its entry point."""
    if not isinstance(source, Mapping):
        return {"forward": source}, {"forward": example_inputs}, {"forward": dynamic_shapes}
    if _holds_tensors(source):
        raise Error(
            "this is a state dict or a checkpoint, which holds weights but no graph; "
            "load it into its nn.Module with load_state_dict, and give the module"
        )
    for name in source:
        if not isinstance(name, str):
            raise Error(f"the name of an entry point must be a string, not {name!r}")
    examples = _by_entry("example_inputs", example_inputs, source)
    return source, examples, _by_entry("dynamic_shapes", dynamic_shapes, source)


def _holds_tensors(value: object) -> bool:
    if isinstance(value, Mapping):
        return any(map(_holds_tensors, value.values()))
    return hasattr(type(value), "__dlpack__")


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
            from ._exporting import save

            progress("serialising")
            path, label = os.path.join(folder, f"{index}.pt2"), name
            save(exported, path)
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


def export(
    source: Source, example_inputs: Any, dynamic_shapes: Any, progress: Callable[[str], None]
) -> str | os.PathLike[str] | torch.export.ExportedProgram:
    """Exports an nn.Module, and decomposes what the importer lacks. A file is passed on as it is."""
    if is_module(source):
        from ._exporting import export_module  # It imports PyTorch.

        args, kwargs = split_examples(example_inputs)
        progress("exporting")
        return _decomposed(export_module(source, args, kwargs, dynamic_shapes))

    pytorch: Any = sys.modules.get("torch")
    is_export = pytorch is not None and isinstance(source, pytorch.export.ExportedProgram)
    if not is_export and not isinstance(source, str | os.PathLike):
        raise Error(
            f"cannot compile a {type(source).__name__}; "
            "give an ExportedProgram, the path of a .pt2 or ONNX file, or an nn.Module with example_inputs"
        )
    if example_inputs is not None or dynamic_shapes is not None:
        raise Error(
            "example_inputs and dynamic_shapes are for an nn.Module, and this model is already exported; "
            "give them to torch.export.export, or for an ONNX file give dimensions"
        )
    return source if isinstance(source, str | os.PathLike) else _decomposed(source)


def _decomposed(program: Any) -> torch.export.ExportedProgram:
    from ._decomposition import decomposed  # These import PyTorch.
    from ._torchao import with_plain_weights

    return decomposed(with_plain_weights(program))
