"""Runs an export in PyTorch, and keeps what each of its operations gives."""

import collections
import contextlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _native
from ._interpreter import Json, alternative, literal, names_in, run_graph

# A node's name is unique only within its graph, so this also counts the earlier nodes of that name.
Key = tuple[str, int]


def snapshot(tensor: torch.Tensor) -> torch.Tensor:
    """A dense copy, which later in-place operations leave alone."""
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def stored_tensor(storage: torch.Tensor, layout: tuple[str, int, list[int], list[int]]) -> torch.Tensor:
    dtype, offset, shape, strides = layout
    empty = torch.empty(0, dtype=getattr(torch, dtype), device=storage.device)
    return empty.set_(storage.untyped_storage(), offset, shape, strides)


class Recording:
    """One call, on copies of the weights and the inputs.

    PyTorch's random numbers are not Wootz's. So where an operation draws any, the call carries on from
    `drawn(key, result)`, which is what Wootz made of that operation.
    """

    def __init__(
        self,
        archive: _native.Archive,
        inputs: Sequence[torch.Tensor],
        drawn: Callable[[Key, int], torch.Tensor],
    ) -> None:
        self._drawn = drawn
        self.results: dict[Key, list[Any]] = {}
        self.module_outputs: dict[str, tuple[Key, int]] = {}
        self.inputs: list[torch.Tensor] = []
        self._counts: collections.Counter[str] = collections.Counter()
        self._users: dict[int, dict[str, list[Json]]] = {}  # By the ID of a graph.
        self._weights: dict[str, torch.Tensor] = {}

        module = json.loads(archive.document())["graph_module"]
        graph, signature = module["graph"], module["signature"]
        arguments = self._arguments(archive, graph, signature["input_specs"], inputs)
        devices = {literal("as_device", meta["device"]) for meta in graph["tensor_values"].values()}
        self._gpus = [device for device in devices if device.type == "cuda"]
        self._generators = self._generator_states()
        # By default cuDNN rounds float32 to TF32, which would look like a fault of ours.
        on_gpu = any(isinstance(value, torch.Tensor) and value.is_cuda for value in arguments)
        with (
            torch.no_grad(),
            torch.backends.cudnn.flags(enabled=False) if on_gpu else contextlib.nullcontext(),
        ):
            returned = run_graph(graph, arguments, self._record)

        self.outputs: list[torch.Tensor] = []
        by_name = {
            name: x for one, x in zip(graph["inputs"], arguments, strict=True) for name in names_in(one)
        }
        writes = []
        for spec, output, value in zip(signature["output_specs"], graph["outputs"], returned, strict=True):
            kind, details = alternative(spec)
            if kind != "user_output":  # A decomposed graph returns what the original wrote.
                targets = by_name if kind == "user_input_mutation" else self._weights
                writes.append((targets[_target(details)], snapshot(value)))
            elif names_in(output):
                self.outputs.append(snapshot(torch.as_tensor(value)))
        for target, value in writes:
            target.copy_(value)
        self.inputs = [x.contiguous() for x in self.inputs]

    def state(self, name: str, shape: list[int]) -> torch.Tensor:
        """A buffer after the call. The state for one that is part of a storage is the whole storage."""
        tensor = self._weights[name]
        if list(tensor.shape) != shape or not tensor.is_contiguous():
            tensor = tensor.as_strided([torch.Size(shape).numel()], [1], 0)
        return tensor

    def _arguments(
        self, archive: _native.Archive, graph: Json, specs: list[Json], inputs: Sequence[torch.Tensor]
    ) -> list[Any]:
        """Each tensor is on the device that it was exported on."""
        given = iter(inputs)
        storages: dict[bytes, torch.Tensor] = {}

        def argument(placeholder: Json, spec: Json) -> Any:
            tag, value = alternative(placeholder)
            if tag != "as_tensor":
                return literal(tag, value)
            meta = graph["tensor_values"][value["name"]]
            device = literal("as_device", meta["device"])
            kind, details = alternative(spec)
            if kind == "user_input":
                self.inputs.append(_like_example(next(given), meta).to(device))
                return self.inputs[-1]
            name = _target(details)
            storage, layout = archive.weight(name)
            if storage not in storages:
                storages[storage] = archive.storage_of(name).to(device)
            return self._weights.setdefault(name, stored_tensor(storages[storage], layout))

        return [argument(*pair) for pair in zip(graph["inputs"], specs, strict=True)]

    def _record(self, graph: Json, node: Json, results: list[Any]) -> None:
        outputs = dict(zip(names_in(node["outputs"]), results, strict=False))
        if not outputs.keys() & graph["tensor_values"].keys():
            return
        name = node.get("name") or next(iter(outputs))
        key = name, self._counts[name]
        self._counts[name] += 1
        before, self._generators = self._generators, self._generator_states()
        if not all(map(torch.equal, before, self._generators)):
            for index, result in enumerate(results):
                if isinstance(result, torch.Tensor):
                    result.copy_(self._drawn(key, index))
        self.results[key] = [snapshot(x) if isinstance(x, torch.Tensor) else None for x in results]
        if id(graph) not in self._users:
            self._users[id(graph)] = _users_in(graph)
        for index, (output, value) in enumerate(outputs.items()):
            if isinstance(value, torch.Tensor):
                self._note_modules(node, self._users[id(graph)][output], key, index)

    def _generator_states(self) -> list[torch.Tensor]:
        return [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]

    def _note_modules(self, node: Json, users: list[Json], key: Key, index: int) -> None:
        """A module's output is the last of its tensors that is used outside it, or else its first."""
        for call, path in _calls_around(node).items():
            if path not in self.module_outputs or any(call not in _calls_around(user) for user in users):
                self.module_outputs[path] = key, index


def _like_example(tensor: torch.Tensor, meta: Json) -> torch.Tensor:
    """A copy whose axes lie in memory as the example's did, which the compiled model takes for granted."""
    strides = [(one.get("as_expr", {}).get("hint") or one).get("as_int", 0) for one in meta["strides"]]
    if len(strides) != tensor.dim():  # PyTorch will say so.
        return snapshot(tensor)
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor.detach())


def _target(details: Json) -> str:
    """The weight or input that a part of the signature stands for."""
    return str(next(value for key, value in details.items() if key.endswith("name")))


def _users_in(graph: Json) -> dict[str, list[Json]]:
    users = collections.defaultdict(list)
    for node in graph["nodes"]:
        for name in names_in([one["arg"] for one in node["inputs"]]):
            users[name].append(node)
    for name in names_in(graph["outputs"]):
        users[name].append({"metadata": {}})
    return users


def _calls_around(node: Json) -> dict[str, str]:
    """Each call of a module has a name of its own, and with it the module's path."""
    calls = node["metadata"].get("nn_module_stack", "").split(";")
    return {call.partition(",")[0]: call.partition(",")[2].rpartition(",")[0] for call in calls if call}
