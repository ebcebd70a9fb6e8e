"""ONNX Runtime's InferenceSession, over models that Wootz compiles. See docs/guides/onnx.md."""

from __future__ import annotations

import itertools
import operator
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._devices import Placement
from ._native import Error
from ._options import InferenceOptions, check_keywords, compile_options
from ._progress import progress_line
from ._session_options import (
    CPU_PROVIDER,
    CUDA_PROVIDER,
    Providers,
    RunOptions,
    SessionOptions,
    device_for,
    warn_of_unwritten_files,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Feed: TypeAlias = Mapping[str, NDArray[Any]]
Shape: TypeAlias = list[int | str | None]

# Of those compiled for particular calls. Each has a copy of the weights.
MOST_SPECIALIZATIONS = 8
# Each compile has its own generator. Their seeds are this far apart, so that they draw different numbers.
SEED_STEP = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A size is a number, a name, or None if it is unknown."""

    name: str
    type: str
    shape: Shape


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class _Port:
    """An input or output as the file declares it. Without a shape, it may have any rank."""

    name: str
    dtype: str
    shape: Shape | None

    def with_sizes(self, sizes: Mapping[Any, int]) -> _Port:
        return replace(self, shape=self.shape and [sizes.get(size, size) for size in self.shape])

    def describe(self) -> NodeArg:
        element = {"float32": "float", "float64": "double"}.get(self.dtype, self.dtype)
        return NodeArg(self.name, f"tensor({element})", list(self.shape or ()))

    def checked(self, value: Any) -> NDArray[Any]:
        """A list is converted to the input's type. An array must have it."""
        if value is None:  # NumPy would make it NaN.
            raise Error(f"input {self.name!r} must be an array of {self.dtype}, but is None")
        try:
            array = np.asarray(value, None if hasattr(value, "dtype") else self.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise Error(f"input {self.name!r} must be an array of {self.dtype}: {error}") from None
        if array.dtype.name != self.dtype:
            raise Error(f"input {self.name!r} must be of {self.dtype}, but is of {array.dtype}; convert it")
        if self.shape is not None and not _fits(array.shape, self.shape):
            raise Error(f"input {self.name!r} must have the shape {self.shape}, but has {list(array.shape)}")
        return array


def _fits(shape: tuple[int, ...], declared: Shape) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted for size, wanted in zip(shape, declared, strict=True) if isinstance(wanted, int)
    )


class _Compiled:
    """The model, compiled for some of its calls."""

    def __init__(self, session: _native.Session, fixed: Feed) -> None:
        self._session = session
        self._names = [port.name for port in session.entries[0].inputs]
        self._fixed = {name: array.tobytes() for name, array in fixed.items()}

    def arguments(self, feed: Mapping[str, Any]) -> list[NDArray[Any]] | None:
        """The feed in order, if it has this one's inputs, as arrays, with the values that it fixes."""
        arrays: list[Any] = list(map(feed.get, self._names))
        if len(arrays) != len(feed):
            return None
        for array in arrays:
            if type(array) is not np.ndarray:
                return None
        for name, content in self._fixed.items():
            if feed[name].tobytes() != content:
                return None
        return arrays

    def seed(self, seed: int) -> None:
        self._session.seed(seed % 2**64)

    def takes(self, feed: Feed) -> bool:
        arrays = self.arguments(feed)
        return arrays is not None and self._session.takes(0, arrays)

    def try_run(self, feed: Mapping[str, Any], threads: int) -> list[Any] | None:
        """None if it does not take the feed."""
        arrays = self.arguments(feed)
        if arrays is None:
            return None
        try:
            return self._session.run_on_threads(0, arrays, threads)
        except Error:
            if not self._session.takes(0, arrays):
                return None
            # The only state is that of random numbers, which is as good after a failed call as before it.
            self._session.write_state(self._session.read_state())
            raise


class InferenceSession:
    """Runs an ONNX model with ONNX Runtime's interface. Any number of threads may call run.

    The constructor compiles the model for all sizes. A call that this cannot serve, such as one whose values
    decide an axis, gets a compile of its own, and the last few of those are kept.

    Args:
        path_or_bytes: The path or hub name of an ONNX file, or its content.
        providers: "CUDAExecutionProvider" before "CPUExecutionProvider" chooses the GPU, if there is one.
        options: precision, keep_wide, winograd, and those for devices and dumps, as for wootz.compile.

    Raises:
        Error: The file is damaged, or has operators that Wootz lacks.
    """

    __module__ = "wootz"

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        **options: Unpack[InferenceOptions],
    ) -> None:
        check_keywords("InferenceSession", options, InferenceOptions)
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"a model must be a path or bytes, not {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"sess_options must be a wootz.SessionOptions, not {type(sess_options)}")
        self._options = sess_options or SessionOptions()
        warn_of_unwritten_files(self._options)
        self._threads = self._options.intra_op_num_threads
        _native.check_thread_count(self._threads or 1)
        self._dimensions = dict(self._options._dimensions)
        self._compiling = compile_options(options)
        self._placement = Placement(options, default_device=device_for(providers, provider_options))
        self._device = self._placement.device

        with progress_line() as progress:
            is_path = not isinstance(path_or_bytes, bytes)
            self._file = _native.OnnxFile(os.fsencode(path_or_bytes), is_path, progress)
        self._required, self._overridable, self._outputs = (
            [_Port(*port).with_sizes(self._dimensions) for port in ports] for ports in self._file.ports()
        )
        self._inputs = {port.name: port for port in (*self._required, *self._overridable)}
        self._positions = {port.name: position for position, port in enumerate(self._outputs)}

        self._lock = threading.Lock()  # Held while compiling, so that threads share the result.
        self._specialized: tuple[_Compiled, ...] = ()  # The latest to be used is first.
        self._seeds = itertools.count(0, SEED_STEP)
        self._general = self._latest = self._compile(None)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them, as new NumPy arrays."""
        if run_options is not None and run_options.terminate:
            raise Error("the run was ended, since its options have terminate set")
        latest = self._latest
        outputs = None if latest is None else latest.try_run(input_feed, self._threads)
        if outputs is None:
            feed = self._checked(input_feed)
            self._latest = compiled = self._find(feed) or self._specialize(feed)
            outputs = compiled.try_run(feed, self._threads)
            assert outputs is not None
        if not output_names:
            return outputs
        try:
            return [outputs[self._positions[name]] for name in output_names]
        except KeyError as name:
            raise Error(f"the model has no output {name}; it has {list(self._positions)}") from None

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again from this seed, if it draws any."""
        with self._lock:
            self._seeds = itertools.count(operator.index(seed), SEED_STEP)
            for compiled in filter(None, (self._general, *self._specialized)):
                compiled.seed(next(self._seeds))

    def get_inputs(self) -> list[NodeArg]:
        """Those that each run must be given."""
        return [port.describe() for port in self._required]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default in the file."""
        return [port.describe() for port in self._overridable]

    def get_outputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._file.metadata())

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER] if self._device == "cpu" else [CUDA_PROVIDER, CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def _checked(self, feed: Mapping[str, Any]) -> Feed:
        if unknown := [name for name in feed if name not in self._inputs]:
            raise Error(f"the model has no input {unknown[0]!r}; it has {list(self._inputs)}")
        if missing := [port.name for port in self._required if port.name not in feed]:
            raise Error(f"the feed lacks the inputs {missing}")
        return {name: self._inputs[name].checked(value) for name, value in feed.items()}

    def _find(self, feed: Feed) -> _Compiled | None:
        if self._general is not None and self._general.takes(feed):
            return self._general
        found = next((one for one in self._specialized if one.takes(feed)), None)
        return found and self._put_first(found)

    def _specialize(self, feed: Feed) -> _Compiled:
        with self._lock:
            if found := self._find(feed):
                return found
            compiled = self._compile({name: np.array(array, order="C") for name, array in feed.items()})
            assert compiled is not None
            return self._put_first(compiled)

    def _put_first(self, compiled: _Compiled) -> _Compiled:
        """Threads that race here can only lose an entry, which is then compiled again."""
        others = (one for one in self._specialized if one is not compiled)
        self._specialized = (compiled, *others)[:MOST_SPECIALIZATIONS]
        return compiled

    def _compile(self, call: dict[str, NDArray[Any]] | None) -> _Compiled | None:
        """None if the model can be compiled only for a call, and there is none."""
        with progress_line() as progress:
            load = self._placement.load_options()
            compiled = self._file.compile(call, self._dimensions, self._compiling, load, progress)
        if compiled is None:
            return None
        session, fixed = compiled
        self._device = self._placement.report(session.place(), stacklevel=3)
        result = _Compiled(session, {name: call[name] for name in fixed} if call else {})
        result.seed(next(self._seeds))
        return result
