"""ONNX Runtime's options and providers, for wootz.InferenceSession. See docs/guides/onnx.md."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _native
from ._native import Error
from ._warnings import FallbackWarning

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    """Wootz optimises fully at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Wootz runs one operation at a time, on all of a session's threads, in either mode."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """ONNX Runtime's. Only intra_op_num_threads and the overrides of dimensions have an effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _dimensions: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """Fixes a named dimension of the inputs."""
        self._dimensions[name] = value

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"the session's options have no entry {key!r}")
        return self._entries[key]


@dataclass(slots=True)
class RunOptions:
    """ONNX Runtime's. Only terminate has an effect: a run that starts while it is set raises Error."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_run_config_entry(self, key: str, value: str) -> None:
        """These steer ONNX Runtime's allocators and providers, so Wootz has no use for them."""


def warn_of_unwritten_files(options: SessionOptions) -> None:
    if options.enable_profiling:
        warnings.warn("Wootz: enable_profiling writes no file; use 'wootz profile'", stacklevel=3)
    if options.optimized_model_filepath:
        warnings.warn("Wootz: optimized_model_filepath is not written; use 'wootz compile'", stacklevel=3)


def get_available_providers() -> list[str]:
    """The CPU's provider, after CUDA's if this machine has a GPU that Wootz can compile for."""
    return [CUDA_PROVIDER, CPU_PROVIDER] if _native.has_usable_gpu() else [CPU_PROVIDER]


def get_device() -> str:
    """Gives "GPU" if CUDA's provider is available, and otherwise "CPU"."""
    return "GPU" if _native.has_usable_gpu() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Wootz has no log, so it is as quiet at every level."""


def device_for(providers: Providers | None, options: Sequence[Mapping[str, Any]] | None) -> str:
    """That of the first provider that Wootz has. Like ONNX Runtime, it falls back on the CPU."""
    if isinstance(providers, str):
        raise Error(f"providers must be a list, such as [{providers!r}]")
    for position, provider in enumerate(providers or ()):
        own = options[position] if options and position < len(options) else {}
        name, settings = (provider, own) if isinstance(provider, str) else provider
        if name == CPU_PROVIDER:
            break
        if name == CUDA_PROVIDER:
            index = int(settings.get("device_id", 0))
            return f"cuda:{index}" if index > 0 and _native.has_usable_gpu() else "auto"
        warnings.warn(f"Wootz: the provider {name!r} is not available", FallbackWarning, stacklevel=3)
    return "cpu"
