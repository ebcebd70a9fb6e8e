"""What runs in place of one of Dynamo's graphs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.utils import get_static_address_type
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._decomposition import decompose
from .._devices import Placement
from .._native import Error
from .aliasing import is_tensor, overlap
from .capture import capture
from .document import write_document
from .fixing import fix_floats_in_sizes, fix_refused_arguments
from .freezing import FrozenPrograms
from .limits import device_of
from .options import Options
from .program import Program
from .quantized import IS_PART, is_dequantized
from .results import redirect_results


class CompiledGraph:
    def __init__(
        self,
        graph: fx.GraphModule,
        examples: Sequence[Any],
        options: Options,
        fall_back: Callable[[Error], Callable[..., Any]],
    ) -> None:
        """Raises Error if Wootz cannot run the graph. `fall_back` serves single calls that it cannot run."""
        aten = capture(graph, examples)
        device = device_of(graph.graph)
        # Dynamo guards this setting.
        tf32 = device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32"
        self._placement = Placement({"device": device, "tf32": tf32})
        self._fall_back = fall_back
        self._attributes = tuple(aten.attributes)
        self._names = [node.name for node in aten.inputs]
        self._tensors = [i for i, node in enumerate(aten.inputs) if is_tensor(node) and node.users]
        self._written = aten.written
        inputs = (*examples, *self._attributes)
        fix_floats_in_sizes(aten.module.graph)
        self._assemble = redirect_results(aten, inputs, device.type == "cuda")
        decompose(aten.module, may_guard=True)

        parts = {i for i, node in enumerate(graph.graph.find_nodes(op="placeholder")) if IS_PART in node.meta}
        self._parameters = parts | {i for i in self._tensors if isinstance(inputs[i], torch.nn.Parameter)}
        # Only constant codes reach the integer kernels.
        quantized = parts | {i for i in self._tensors if is_dequantized(aten.inputs[i])}
        weights = [
            i
            for i in self._tensors
            if (options.freeze or (options.freeze_quantized and i in quantized))
            and (i in self._parameters or _is_buffer(inputs[i]))
            and i not in self._written
            and not free_symbols(aten.inputs[i].meta["val"])
        ]
        # An operator is refused for one argument at a time.
        while True:
            try:
                self._program_for = self._compile(aten.module, weights, inputs, options)
                return
            except Error as refusal:
                if not fix_refused_arguments(aten.module.graph, refusal):
                    raise

    def _compile(
        self, module: fx.GraphModule, weights: list[int], inputs: Sequence[Any], options: Options
    ) -> Callable[[Sequence[Any]], Program]:
        document, names, placement = write_document(module), self._names, self._placement
        if not weights:
            program = Program(document, names, {}, options, placement)
            return lambda _: program
        parameters = [i for i in weights if i in self._parameters]
        frozen = FrozenPrograms(
            parameters,
            set(weights) - self._parameters,
            lambda values: Program(document, names, values, options, placement),
        )
        frozen.program_for(inputs)  # Now, while a refusal can still leave the graph to PyTorch.
        return frozen.program_for

    def run(self, *arguments: Any) -> Any:
        inputs = arguments + self._attributes
        if self._written and (reason := self._shared_write(inputs)):
            return self._fall_back(reason)(*arguments)
        return self._assemble(inputs, self._program_for(inputs).run(inputs))

    def _shared_write(self, inputs: Sequence[Any]) -> Error | None:
        """Dynamo does not guard against these, and native code would not see a write through the other."""
        storages = [inputs[i].untyped_storage().data_ptr() for i in self._tensors]
        if len(set(storages)) == len(storages):
            return None
        storage_of = dict(zip(self._tensors, storages, strict=True))
        for target in self._written:
            for i in self._tensors:
                if i != target and storage_of[i] == storage_of[target] and overlap(inputs[i], inputs[target]):
                    return Error(
                        f"it writes to its input {self._names[target]}, which shares memory with "
                        f"{self._names[i]}; pass a copy of one"
                    )
        return None


def _is_buffer(tensor: torch.Tensor) -> bool:
    # Dynamo gives this mark to the buffers and other tensors that it finds in modules.
    return get_static_address_type(tensor) is not None
