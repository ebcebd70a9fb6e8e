"""Functions whose operations on arrays run as fused kernels."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, overload

from . import _native
from ._devices import Placement, device_name
from ._interface import record_for_package
from ._native import Error
from ._options import Device, JitOptions, Precision, compile_options


class Jitted(_native.JittedBase):
    """What wootz.jit gives. Any number of threads may call it, if they may call the function."""

    __module__ = "wootz"

    def __init__(self, function: Callable[..., Any], options: JitOptions, device: str) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._options = options, device
        self._state = _native.Function(_native.CompileOptions(dict(options)), device)

    def __get__(self, instance: object, owner: type | None = None) -> Jitted:
        if instance is None or not hasattr(self._function, "__get__"):
            return self
        bound = Jitted.__new__(Jitted)
        method = self._function.__get__(instance, owner)
        bound.__dict__.update(self.__dict__, _function=method, __wrapped__=method)
        return bound

    def save(self, path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> None:
        """Writes a package for wootz.load, for arguments like these. Nothing runs, and no array changes.

        Arrays keep these shapes and dtypes, and other arguments these values. Arrays that the function
        captures are copied, as weights, or as state if it updates them.
        """
        self._state.save(os.fsencode(path), lambda: record_for_package(self._function, args, kwargs))

    @property
    def launch_count(self) -> int:
        """How many kernels the last call ran."""
        return self._state.launch_count

    @property
    def dump_folder(self) -> Path | None:
        """Where keep_intermediate last put files."""
        folder = self._state.dump_folder
        return Path(os.fsdecode(folder)) if folder else None

    def __reduce__(self) -> str | tuple[Any, ...]:
        if inspect.ismethod(self._function):
            return getattr, (self._function.__self__, self._function.__name__)
        # As a decorator it has taken the function's name, by which pickle would look for the function.
        name = getattr(self, "__qualname__", "")
        with contextlib.suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(f"{self.__module__}:{name}") is self:
                return name
        return Jitted, (self._function, *self._options)

    def __repr__(self) -> str:
        return f"wootz.jit({self._function!r})"


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    device: Device = "auto",
    precision: Precision = None,
    keep_intermediate: bool | int | str | None = None,
    dump_dir: str | os.PathLike[str] | None = None,
) -> Jitted: ...
@overload
def jit(
    *,
    device: Device = "auto",
    precision: Precision = None,
    keep_intermediate: bool | int | str | None = None,
    dump_dir: str | os.PathLike[str] | None = None,
) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    device: Device = "auto",
    precision: Precision = None,
    keep_intermediate: bool | int | str | None = None,
    dump_dir: str | os.PathLike[str] | None = None,
) -> Jitted | Callable[[Callable[..., Any]], Jitted]:
    """Makes each call of a function one trace, which runs as fused kernels.

    The function runs on every call, with a wootz.Tensor in place of each array, so it may branch on shapes,
    capture arrays and take any other arguments. The results are arrays of the arguments' library.
    It runs where they are, unless `device` names a GPU for arrays on the CPU, whose results then come back.
    `precision`, which cannot be int8, `keep_intermediate` and `dump_dir` are as for wootz.compile.
    """
    name = Placement({"device": device_name(device)}).device
    options: JitOptions = {
        "precision": precision,
        "keep_intermediate": keep_intermediate,
        "dump_dir": dump_dir,
    }
    compile_options(options)  # A mistake should not wait for the function.

    def decorate(function: Callable[..., Any]) -> Jitted:
        if not callable(function):
            raise Error(f"wootz.jit takes a function, not {function!r}")
        return Jitted(function, options, name)

    return decorate if function is None else decorate(function)
