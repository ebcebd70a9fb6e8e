"""The keyword options of each function. Native code reads and checks their values: see native/options.cpp."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Union

from . import _native

if TYPE_CHECKING:
    import torch

Device: TypeAlias = Union[str, "torch.device"]
Precision: TypeAlias = Union[str, "torch.dtype", None]
# By name, a size, or the least and the greatest.
Dimensions: TypeAlias = Mapping[str, int | tuple[int, int]]


class CodeOptions(TypedDict, total=False):
    """Those that change what is computed. compile, check and the torch.compile backend take them."""

    winograd: bool
    precision: Precision
    keep_wide: str | Sequence[str] | None


class CalibrationOptions(TypedDict, total=False):
    calibration: Iterable[Any] | None


class DumpOptions(TypedDict, total=False):
    keep_intermediate: bool | int | str | None
    dump_dir: str | os.PathLike[str] | None


class JitOptions(DumpOptions, total=False):
    precision: Precision


class DeviceOptions(TypedDict, total=False):
    device: Device | None
    gpu_memory: int | str | None
    gpu_layers: int | None
    cpu_experts: bool
    tf32: bool
    dependent_launch: bool


class CheckOptions(CodeOptions, CalibrationOptions, DeviceOptions, total=False):
    pass


class CompileOptions(CodeOptions, CalibrationOptions, DumpOptions, DeviceOptions, total=False):
    target: str | Sequence[str] | None
    quantize: str | None


class InferenceOptions(CodeOptions, DumpOptions, DeviceOptions, total=False):
    pass


class LoadOptions(DeviceOptions, total=False):
    map: bool


class LLMOptions(LoadOptions, total=False):
    quantize: str | None
    cache_dtype: str | None
    cache_tokens: int | None
    max_sequences: int | None
    speculate: bool
    draft: str | os.PathLike[str] | None


class AllLLMOptions(LLMOptions, total=False):
    """With the one that the constructor also takes by position."""

    context: int | None


def check_keywords(function: str, given: Mapping[str, Any], known: type) -> None:
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


def compile_options(given: Mapping[str, Any]) -> _native.CompileOptions:
    options = _native.CompileOptions(dict(given))
    if given.get("dump_dir") and given.get("keep_intermediate") is None:
        message = "without keep_intermediate, dump_dir keeps only the input of a pass that fails"
        warnings.warn(f"{message}; add keep_intermediate=True", UserWarning, stacklevel=3)
    return options
