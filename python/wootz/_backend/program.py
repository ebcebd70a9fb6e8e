"""A graph in native code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .. import _native
from .._devices import Placement
from .._progress import progress_line
from .options import Options


class Program:
    def __init__(
        self,
        document: str,
        names: Sequence[str],
        weights: Mapping[int, torch.Tensor],
        options: Options,
        placement: Placement,
    ) -> None:
        """`names` are those of a call's inputs. `weights` has those that become constants, by position."""
        arrays = {names[i]: _readable(weight) for i, weight in weights.items()}
        with progress_line() as progress:
            session = _native.compile_aten_graph(
                document, arrays, options.compiling, placement.load_options(), progress
            )
        entry = session.entries[0]
        positions = {name: position for position, name in enumerate(names)}
        self._positions = [positions[port.name] for port in entry.inputs]
        self._is_on_gpu = placement.device != "cpu"
        if self._is_on_gpu:
            placement.report(session.place(), stacklevel=1)
        self._session = session
        self._run = session.run

    def run(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        values = [_carrier(value) if isinstance(value := inputs[i], int) else value for i in self._positions]
        return self._session.run_to_torch_cuda(0, values) if self._is_on_gpu else self._run(0, values, True)


def _readable(weight: torch.Tensor) -> torch.Tensor:
    """One on a GPU becomes dense as it is copied from there."""
    return weight if weight.is_cuda else weight.detach().resolve_neg().contiguous()


def _carrier(integer: int) -> Any:
    """Native code learns an integer from a shape: see pt2::import_graph()."""
    return np.empty((max(integer, 0), max(-integer, 0), 0), np.uint8)
