"""Programs that hold a module's weights as constants, for options={"freeze": True}."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .program import Program


class _Snapshot:
    """A program, and what can cheaply be known of the tensors that it copied."""

    def __init__(self, program: Program, weights: Mapping[int, torch.Tensor], watchers: list[Any]) -> None:
        self.program = program
        self._watchers = watchers
        # While their memory is held, no new tensor can come to the same address.
        self._held = [weight.untyped_storage() for weight in weights.values()]
        self._addresses = [(i, weight.data_ptr()) for i, weight in weights.items()]
        self._versions = [(i, weight._version) for i, weight in weights.items() if not weight.is_inference()]

    def changed(self, inputs: Sequence[Any]) -> list[int]:
        moved = [i for i, address in self._addresses if inputs[i].data_ptr() != address]
        return moved + [
            i for i, version in self._versions if i not in moved and inputs[i]._version != version
        ]


class FrozenPrograms:
    """One program for each set of parameters, since the instances of a module class share a graph."""

    def __init__(
        self,
        positions: list[int],
        examples: Sequence[Any],
        build: Callable[[dict[int, torch.Tensor]], Program],
    ) -> None:
        self._parameters = [i for i in positions if isinstance(examples[i], torch.nn.Parameter)]
        self._buffers = set(positions) - set(self._parameters)
        self._build = build
        self._snapshots: dict[tuple[int, ...], _Snapshot] = {}

    def program_for(self, inputs: Sequence[Any]) -> Program:
        key = tuple([id(inputs[i]) for i in self._parameters])
        if snapshot := self._snapshots.get(key):
            if not (changed := snapshot.changed(inputs)):
                return snapshot.program
            # A buffer that has changed is state, such as a cache, and would change again.
            self._buffers = self._buffers - set(changed)

        weights = {i: inputs[i] for i in (*self._parameters, *self._buffers)}
        snapshots = self._snapshots
        watchers = [weakref.ref(inputs[i], lambda _: snapshots.pop(key, None)) for i in self._parameters]
        snapshot = snapshots[key] = _Snapshot(self._build(weights), weights, watchers)
        return snapshot.program
