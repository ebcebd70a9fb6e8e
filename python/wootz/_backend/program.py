"""A graph in native code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .. import _native
from .._progress import progress_line
from .options import Options


class Program:
    def __init__(
        self, document: str, names: Sequence[str], weights: Mapping[int, torch.Tensor], options: Options
    ) -> None:
        """`names` are those of a call's inputs. `weights` has those that become constants, by position."""
        arrays = {names[i]: weight.detach().resolve_neg().contiguous() for i, weight in weights.items()}
        with progress_line() as progress:
            session = _native.compile_aten_graph(
                document, arrays, options.keep_intermediate, options.dump_dir, progress
            )
        entry = session.entries[0]
        positions = {name: position for position, name in enumerate(names)}
        self._positions = [positions[port.name] for port in entry.inputs]
        self._run = session.run

    def run(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        values = [_carrier(value) if isinstance(value := inputs[i], int) else value for i in self._positions]
        return self._run(0, values, True)


def _carrier(integer: int) -> Any:
    """Native code learns an integer from a shape: see pt2::import_graph()."""
    return np.empty((max(integer, 0), max(-integer, 0), 0), np.uint8)
