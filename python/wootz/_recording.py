"""Runs an exported program in PyTorch, and keeps what each of its operations gives."""

import collections
import contextlib
import copy
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import GraphModule, Node

# A node's name is unique only within its graph, so this also counts the earlier nodes of that name.
Key = tuple[str, int]


def snapshot(tensor: torch.Tensor) -> torch.Tensor:
    """A dense copy, which later in-place operations leave alone."""
    return tensor.detach().clone(memory_format=torch.contiguous_format)


class Recording:
    """One call. It changes neither the program's state nor the inputs."""

    def __init__(self, program: torch.export.ExportedProgram, inputs: Sequence[torch.Tensor]) -> None:
        self.results: dict[Key, list[Any]] = {}
        self.module_outputs: dict[str, tuple[Key, int]] = {}
        self.inputs = [snapshot(tensor) for tensor in inputs]
        self._keys: dict[Node, Key] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        # Copied together, so that those that share memory still do.
        weights = {**program.state_dict, **program.constants}
        self._weights = copy.deepcopy(
            {name: value.detach() for name, value in weights.items() if isinstance(value, torch.Tensor)}
        )

        signature = program.graph_signature
        given = iter(self.inputs)
        arguments = [self._argument(spec, given) for spec in signature.input_specs]
        by_name = {spec.arg.name: value for spec, value in zip(signature.input_specs, arguments, strict=True)}
        # By default cuDNN rounds float32 to TF32, which would look like a fault of ours.
        on_gpu = any(isinstance(value, torch.Tensor) and value.is_cuda for value in arguments)
        with (
            torch.no_grad(),
            torch.backends.cudnn.flags(enabled=False) if on_gpu else contextlib.nullcontext(),
        ):
            returned = self._run(program.graph_module, arguments)
            results = list(zip(signature.output_specs, returned, strict=True))
            self.outputs = [
                snapshot(torch.as_tensor(value))
                for spec, value in results
                if spec.kind == OutputKind.USER_OUTPUT and not isinstance(spec.arg, ConstantArgument)
            ]
            # A decomposed graph returns what the original wrote.
            writes = [(spec, snapshot(x)) for spec, x in results if spec.kind != OutputKind.USER_OUTPUT]
            for spec, value in writes:
                targets = by_name if spec.kind == OutputKind.USER_INPUT_MUTATION else self._weights
                targets[str(spec.target)].copy_(value)

    def state(self, name: str, shape: list[int]) -> torch.Tensor:
        """A buffer after the call. The state for one that is part of a storage is the whole storage."""
        tensor = self._weights[name]
        if list(tensor.shape) != shape or not tensor.is_contiguous():
            tensor = tensor.as_strided([torch.Size(shape).numel()], [1], 0)
        return tensor

    def _argument(self, spec: Any, given: Iterator[torch.Tensor]) -> Any:
        if isinstance(spec.arg, ConstantArgument):
            return spec.arg.value
        return next(given) if spec.kind == InputKind.USER_INPUT else self._weights[spec.target]

    def _run(self, module: GraphModule, arguments: Sequence[Any]) -> Any:
        recording = self

        class Observer(torch.fx.Interpreter):
            def run_node(self, n: Node) -> Any:
                result = super().run_node(n)
                if n.op == "get_attr" and isinstance(result, GraphModule):  # As for torch.no_grad().
                    return lambda *inner: recording._run(result, inner)
                if n.op == "call_function":
                    recording._record(n, result)
                return result

        observer = Observer(module)
        observer.extra_traceback = False
        return observer.run(*arguments, enable_io_processing=False)

    def _record(self, node: Node, result: Any) -> None:
        if node.target is operator.getitem:  # An archive has no such nodes.
            whole, index = node.args
            assert isinstance(whole, Node) and isinstance(index, int)
            self._note_modules(node, self._keys[whole], index)
            return
        if "empty" in str(node.target):  # Its elements may be anything, and Wootz makes them zeros.
            result.zero_()
        key = self._keys[node] = (node.name, self._counts[node.name])
        self._counts[node.name] += 1
        results = result if isinstance(result, tuple | list) else [result]
        self.results[key] = [snapshot(x) if isinstance(x, torch.Tensor) else None for x in results]
        if isinstance(result, torch.Tensor):
            self._note_modules(node, key, 0)

    def _note_modules(self, node: Node, key: Key, index: int) -> None:
        """A module's output is the last of its tensors that is used outside it, or else its first."""
        for call, (path, _) in _calls_around(node).items():
            leaves = any(user.op == "output" or call not in _calls_around(user) for user in node.users)
            if leaves or path not in self.module_outputs:
                self.module_outputs[path] = key, index


def _calls_around(node: Node) -> dict[str, tuple[str, Any]]:
    """Each call of a module has a name of its own, and with it the module's path and class."""
    return node.meta.get("nn_module_stack") or {}
