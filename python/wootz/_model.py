"""Compiled models and their entry points."""

import operator
import os
from collections.abc import Callable, Mapping
from functools import partial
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
        self._version = _Version(session, placement, file)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the only entry point, or else "forward", with the arguments of the original module.

        The results are torch tensors if any input is one, and otherwise NumPy arrays. If any input
        is on a GPU, so are they, and in place of NumPy's they are DLPack arrays.
        """
        version = self._version
        return version.entries[version.session.find_entry(None)].run(args, kwargs)

    def entry(self, name: str) -> Callable[..., Any]:
        """The entry point of that name, to be called like a model. Entry points share the model's state."""
        return _EntryPoint(self, self._version.session.find_entry(name))

    def replace(self, path: str | os.PathLike[str], **options: "Unpack[LoadOptions]") -> None:
        """Replaces the model with a package that you trust, while calls go on. An Error changes nothing.

        The package must have the same entry points, inputs, outputs and state. Calls that have begun end on
        the old model, and later ones use the new, whose state starts from its initial values.
        The options are those of wootz.load. Any that is not given stays as it was.
        """
        check_keywords("replace", options, LoadOptions)
        old = self._version
        kept = {**vars(old.placement), "map": old.file is not None and old.file.map}
        Model.__init__(
            self, *_read(path, {**kept, **options}, partial(_native.load_replacement, old.session))
        )

    def read_state(self) -> dict[str, NDArray[Any]]:
        """A copy of each piece of state, by name, as calls have left it."""
        return self._version.session.read_state()

    def write_state(self, state: Mapping[str, Any]) -> None:
        """Replaces the named pieces of state with copies of these arrays. After an Error none has changed."""
        self._version.session.write_state(dict(state))

    def reset_state(self) -> None:
        """Gives all state its initial value."""
        self._version.session.reset_state()

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again from this seed, if it draws any. At first the seed is 0."""
        self._version.session.seed(operator.index(seed) % 2**64)

    @property
    def device(self) -> str:
        """Where it runs: "cpu", or "cuda:N" if that GPU has it or a part of it."""
        return self._version.device

    @property
    def precision(self) -> str | None:
        """The precision that it was compiled with: "bfloat16", "float16", "int8" or None."""
        return self._version.session.precision or None

    @property
    def precision_report(self) -> PrecisionReport | None:
        """Which layers its compile narrowed, and the error of each output. A loaded package has none."""
        return self._version.report

    @property
    def dump_folder(self) -> Path | None:
        """Where keep_intermediate put the files of this model's compile."""
        folder = self._version.session.dump_folder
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
            self._version.session.save(os.fsencode(path), bool(strip), state, progress)

    def __getstate__(self) -> dict[str, Any]:
        version = self._version
        state, was_written = version.session.snapshot()
        by_path = version.file is not None and version.file.is_unchanged()
        return {
            "package": version.file if by_path else package_bytes(version.session),
            "state": state,
            "was_written": was_written,
            "placement": version.placement,
            "report": version.report,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        package, placement = pickled["package"], pickled["placement"]
        if isinstance(package, PackageFile):
            Model.__init__(self, package.load(placement), placement, package)
        else:
            Model.__init__(self, _native.load_bytes(package, placement.load_options()), placement)
        self._version.report = pickled.get("report")
        if pickled["state"]:
            self._version.session.restore(pickled["state"], pickled["was_written"])

    def __repr__(self) -> str:
        return f"<wootz.Model {'; '.join(entry.signature for entry in self._version.session.entries)}>"


class _Version:
    """All that a replacement changes, in one assignment. A call reads it once."""

    def __init__(self, session: _native.Session, placement: Placement, file: PackageFile | None) -> None:
        self.session = session
        self.placement = placement
        # Code for the CPU is loaded on first use, so that a model for another one can still be saved.
        self.device = "cpu" if placement.device == "cpu" else placement.report(session.place(), stacklevel=4)
        self.file = file
        self.report = report_from(session.precision_report)
        self.entries = [_Runner(session, index, entry) for index, entry in enumerate(session.entries)]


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
        return self._model._version.entries[self._index].run(args, kwargs)

    def __repr__(self) -> str:
        return f"<wootz entry point {self._model._version.session.entries[self._index].signature}>"


def load(path: str | os.PathLike[str], **options: "Unpack[LoadOptions]") -> Model:
    """Reads a package and checks every byte. A package holds native code: load only those that you trust.

    With map, the file is mapped instead of copied, so that processes share its weights. Nothing may
    then write into it while the model lives.
    The other options are as for wootz.compile. For a GPU, the package must have been compiled for one.
    """
    check_keywords("load", options, LoadOptions)
    return Model(*_read(path, options, _native.load))


def _read(
    path: str | os.PathLike[str],
    options: Mapping[str, Any],
    load_with: Callable[[bytes, _native.LoadOptions], tuple[_native.Session, bytes]],
) -> tuple[_native.Session, Placement, PackageFile]:
    placement = Placement(options)
    session, header = load_with(os.fsencode(path), placement.load_options(**options))
    file = PackageFile(os.path.realpath(os.fsencode(path)), header, bool(options.get("map")))
    return session, placement, file


def set_threads(n: int) -> None:
    """Sets how many threads run a model, for the whole process. Results do not depend on it."""
    _native.set_threads(operator.index(n))
