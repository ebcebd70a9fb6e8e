"""Programs that hold a module's weights as constants, for options={"freeze": True}."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .. import _native
from .program import Program

Build = Callable[[dict[int, torch.Tensor]], Program]


class _Snapshot:
    """A program, and what can cheaply be known of the tensors that it copied."""

    def __init__(self, build: Build, weights: dict[int, torch.Tensor], watchers: list[Any]) -> None:
        self._watchers = watchers
        self._positions = list(weights)
        # This holds their memory, so no new tensor can come to the same address.
        self._fingerprints = _native.Fingerprints([weight.detach() for weight in weights.values()])
        self._addresses = [(i, weight.data_ptr()) for i, weight in weights.items()]
        self._versions = [(i, weight._version) for i, weight in weights.items() if not weight.is_inference()]
        self.program = build(weights)  # Last, so that a write by another thread meanwhile is a change.

    def changed(self, inputs: Sequence[Any]) -> list[int]:
        # The memory of one that has moved may be gone, as after resize_().
        if moved := [i for i, address in self._addresses if inputs[i].data_ptr() != address]:
            return moved
        counted = [i for i, version in self._versions if inputs[i]._version != version]
        return counted + [self._positions[i] for i in self._fingerprints.changed()]


class FrozenPrograms:
    """One program for each set of parameters, since the instances of a module class share a graph."""

    def __init__(self, parameters: list[int], buffers: set[int], build: Build) -> None:
        self._parameters = parameters
        self._buffers = buffers
        self._build = build
        self._snapshots: dict[tuple[int, ...], _Snapshot] = {}
        _told_of_steps().add(self)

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
        snapshot = snapshots[key] = _Snapshot(self._build, weights, watchers)
        return snapshot.program

    def forget(self, parameters: set[int]) -> None:
        """Drops the programs that hold any of the parameters with these IDs."""
        for key in list(self._snapshots):
            if not parameters.isdisjoint(key):
                self._snapshots.pop(key, None)


@functools.cache
def _told_of_steps() -> weakref.WeakSet[FrozenPrograms]:
    """A fused optimiser counts no writes, and a fingerprint could miss the few rows that a step changes."""
    listeners: weakref.WeakSet[FrozenPrograms] = weakref.WeakSet()

    def after_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if torch.compiler.is_compiling():  # Compiled code counts its writes.
            return
        stepped = {id(p) for group in optimizer.param_groups for p in group["params"] if p.grad is not None}
        for listener in list(listeners):
            listener.forget(stepped)

    register_optimizer_step_post_hook(after_step)
    return listeners
