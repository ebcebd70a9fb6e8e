"""Compiled models and their entry points."""

import operator
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from . import _native
from ._devices import Placement
from ._options import LoadOptions, check_keywords
from ._pickling import PackageFile, package_bytes
from ._precision import PrecisionReport, report_from
from ._progress import progress_line
from ._structure import CallStructure

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model:
    """A compiled model, from wootz.compile or wootz.load. Any number of threads may call it."""

    __module__ = "wootz"

    def __init__(
        self, session: _native.Session, placement: Placement, file: PackageFile | None = None
    ) -> None:
        self._session = session
        self._placement = placement
        # Code for the CPU is loaded on first use, so that a model for another one can still be saved.
        self._device = "cpu" if placement.device == "cpu" else placement.report(session.place(), stacklevel=3)
        self._file = file
        self._report = report_from(session.precision_report)
        self._entries = [_Runner(session, index, entry) for index, entry in enumerate(session.entries)]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the only entry point, or else "forward", with the arguments of the original module.

        The results are torch tensors if any input is one, and otherwise NumPy arrays. If any input
        is on a GPU, so are they, and in place of NumPy's they are DLPack arrays.
        """
        return self._entries[self._session.find_entry(None)].run(args, kwargs)

    def entry(self, name: str) -> Callable[..., Any]:
        """The entry point of that name, to be called like a model. Entry points share the model's state."""
        return _EntryPoint(self, self._session.find_entry(name))

    def read_state(self) -> dict[str, NDArray[Any]]:
        """A copy of each piece of state, by name, as calls have left it."""
        return self._session.read_state()

    def write_state(self, state: Mapping[str, Any]) -> None:
        """Replaces the named pieces of state with copies of these arrays. After an Error none has changed."""
        self._session.write_state(dict(state))

    def reset_state(self) -> None:
        """Gives all state its initial value."""
        self._session.reset_state()

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again from this seed, if it draws any. At first the seed is 0."""
        self._session.seed(operator.index(seed) % 2**64)

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or "cuda:N" if that GPU has it or a part of it."""
        return self._device

    @property
    def precision(self) -> str | None:
        """The precision that it was compiled with: "bfloat16", "float16", "int8" or None."""
        return self._session.precision or None

    @property
    def precision_report(self) -> PrecisionReport | None:
        """Which layers its compile narrowed, and the error of each output. A loaded package has none."""
        return self._report

    @property
    def dump_folder(self) -> Path | None:
        """Where keep_intermediate put the files of this model's compile."""
        folder = self._session.dump_folder
        return Path(os.fsdecode(folder)) if folder else None

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        strip: bool = False,
        state: Literal["initial", "current"] | None = None,
    ) -> None:
        """Writes a package for wootz.load and the wootz command.

        With strip, it has no source paths, module names or text of messages. Its checks stay.
        `state` says which values the package's state starts from. Without it they are the initial ones,
        but after write_state you must choose.
        """
        with progress_line() as progress:
            self._session.save(os.fsencode(path), bool(strip), state, progress)

    def __getstate__(self) -> dict[str, Any]:
        state, was_written = self._session.snapshot()
        by_path = self._file is not None and self._file.is_unchanged()
        return {
            "package": self._file if by_path else package_bytes(self._session),
            "state": state,
            "was_written": was_written,
            "placement": self._placement,
            "report": self._report,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        package, placement = pickled["package"], pickled["placement"]
        if isinstance(package, PackageFile):
            Model.__init__(self, package.load(placement), placement, package)
        else:
            Model.__init__(self, _native.load_bytes(package, placement.load_options()), placement)
        self._report = pickled.get("report")
        if pickled["state"]:
            self._session.restore(pickled["state"], pickled["was_written"])

    def __repr__(self) -> str:
        return f"<wootz.Model {'; '.join(entry.signature for entry in self._session.entries)}>"


class _Runner:
    def __init__(self, session: _native.Session, index: int, entry: _native.Entry) -> None:
        self._structure = CallStructure(entry)
        self._run = session.run
        self._index = index

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._structure.nest(self._run(self._index, self._structure.flatten(args, kwargs), False))


class _EntryPoint:
    """It holds its model, so entry points that are pickled together still share their state."""

    def __init__(self, model: Model, index: int) -> None:
        self._model = model
        self._index = index

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._model._entries[self._index].run(args, kwargs)

    def __repr__(self) -> str:
        return f"<wootz entry point {self._model._session.entries[self._index].signature}>"


def load(path: str | os.PathLike[str], **options: "Unpack[LoadOptions]") -> Model:
    """Reads a package and checks every byte. A package holds native code: load only those that you trust.

    With map, the file is mapped instead of copied, so that processes share its weights. Nothing may
    then write into it while the model lives.
    The other options are as for wootz.compile. For a GPU, the package must have been compiled for one.
    """
    check_keywords("load", options, LoadOptions)
    placement = Placement(options)
    session, header = _native.load(os.fsencode(path), placement.load_options(**options))
    file = PackageFile(os.path.realpath(os.fsencode(path)), header, bool(options.get("map")))
    return Model(session, placement, file)


def set_threads(n: int) -> None:
    """Sets how many threads run a model, for the whole process. Results do not depend on it."""
    _native.set_threads(operator.index(n))
