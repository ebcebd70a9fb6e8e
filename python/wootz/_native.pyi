from collections.abc import Callable
from typing import Any

version: str

class Error(RuntimeError): ...

class Port:
    name: str
    dtype: str
    type: str
    mutated: bool

class Entry:
    name: str
    inputs: list[Port]
    outputs: list[Port]
    call_structure: str
    signature: str

class Session:
    entries: list[Entry]
    dump_folder: bytes
    def find_entry(self, name: str | None) -> int: ...
    # An input is an array, a DLPack capsule, or a tuple of one uint16 array that stands for bfloat16.
    # Gives NumPy arrays (bfloat16 as uint16) or capsules; or else the index of an input that it cannot read.
    def run(self, entry: int, inputs: list[Any], gives_numpy: bool, /) -> list[Any] | int: ...
    def save(self, path: bytes, progress: Callable[[str], None], /) -> None: ...

# Its tensors are contiguous, in host memory.
class Check:
    def __init__(
        self,
        sources: list[tuple[str, bytes, bytes]],
        entry: str | None,
        tolerance: float | None,
        progress: Callable[[str], None],
    ) -> None: ...
    entry: Entry
    # For each source value: its operation's ID and name, and which of that operation's results it is.
    values: list[tuple[int, str, int]]
    # The shape of each piece of state.
    state: dict[str, list[int]]
    def try_inputs(self, inputs: list[Any], /) -> None: ...
    # Takes the inputs, then what PyTorch made of them. Gives the verdict as text and as JSON.
    def run(
        self,
        inputs: list[Any],
        values: dict[int, Any],
        outputs: list[Any],
        inputs_after: list[Any],
        state: dict[str, Any],
        reproducer: bytes,
        /,
    ) -> tuple[str, str]: ...
    # Gives a DLPack capsule, and how the value was obtained.
    def fetch(self, inputs: list[Any], value: int, /) -> tuple[Any, str]: ...

# Each source is an entry point's name, a path, and what errors should call that file.
def compile(
    sources: list[tuple[str, bytes, bytes]],
    targets: list[str],
    keep_intermediate: str,
    dump_dir: bytes,
    progress: Callable[[str], None],
    /,
) -> Session: ...
def compile_aten_graph(
    json: str,
    weights: dict[str, Any],
    keep_intermediate: str,
    dump_dir: bytes,
    progress: Callable[[str], None],
    /,
) -> Session: ...
def check_keep_intermediate(text: str, /) -> None: ...
def load(path: bytes, /) -> Session: ...
def set_threads(count: int, /) -> None: ...
