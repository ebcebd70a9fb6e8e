"""The results of a graph as PyTorch gives them, from native outputs that are dense and share no memory.

Native code gives each block of memory that the results view, once and in the order that PyTorch would lay it
out. A generated Python function makes the views, and computes the numbers.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._sympy.printers import PythonPrinter

from .._native import Error
from .aliasing import is_tensor, owner
from .capture import Capture

# From the inputs of a call and the native outputs.
Assemble: TypeAlias = Callable[[Sequence[Any], list[torch.Tensor]], tuple[Any, ...]]


def redirect_results(capture: Capture, examples: Sequence[Any], on_gpu: bool) -> Assemble:
    """Changes the graph to return the native outputs, all of which are on the GPU if it runs on one."""
    writer = _Writer(capture, examples, on_gpu)
    results = "".join(f"{writer.name(result)}, " for result in capture.results)
    capture.module.graph.output_node().args = (tuple(writer.outputs),)
    scope = {"math": math, "torch": torch, "constants": writer.constants}
    exec("\n    ".join(["def assemble(inputs, outputs):", *writer.lines, f"return ({results})"]), scope)
    return scope["assemble"]  # type: ignore[return-value]


class _Writer(PythonPrinter):
    """Its source holds only our own names and integers."""

    def __init__(self, capture: Capture, examples: Sequence[Any], on_gpu: bool) -> None:
        super().__init__()
        self._on_gpu = on_gpu
        self.lines: list[str] = []
        self.outputs: list[fx.Node] = []
        self.constants: list[Any] = []
        self._graph = capture.module.graph
        self._inputs = {node: f"inputs[{position}]" for position, node in enumerate(capture.inputs)}
        self._examples = dict(zip(capture.inputs, examples, strict=True))
        self._names = dict(self._inputs)
        self._blocks: dict[fx.Node, tuple[str, torch.Tensor]] = {}
        self._pairs: dict[fx.Node, fx.Node] = {}
        self._symbols: dict[sympy.Expr, str] = {}
        for node, name in self._inputs.items():
            self._learn_symbols(node.meta.get("val"), name)

    def name(self, result: Any) -> str:
        if not isinstance(result, fx.Node):
            self.constants.append(result)
            return f"constants[{len(self.constants) - 1}]"
        if result not in self._names:
            value = self._tensor(result) if is_tensor(result) else self._number(result.meta["val"])
            self._names[result] = f"result{len(self.lines)}"
            self.lines.append(f"{self._names[result]} = {value}")
        return self._names[result]

    def _tensor(self, node: fx.Node) -> str:
        view, source = node.meta["val"], owner(node)
        whole = source.meta["val"]
        if view.is_complex() or whole.is_conj() or view.is_neg() != whole.is_neg():
            raise Error(f"its result {node.name} is complex, or a view of a complex conjugate")
        if whole.is_complex():
            source = self._as_real(source)
        offset = self._number(view.storage_offset() - source.meta["val"].storage_offset())
        if source in self._inputs:
            block = self._inputs[source]
            offset += f" + {block}.storage_offset()"
            block += ".detach()" if self._examples[source].requires_grad else ""
        else:
            is_first = source not in self._blocks
            if is_first:
                self._blocks[source] = self._add_output(source)
            block, layout = self._blocks[source]
            if is_first and offset == "0" and _same_layout(view, layout):
                return block
        return f"{block}.as_strided({self._numbers(view.shape)}, {self._numbers(view.stride())}, {offset})"

    def _as_real(self, node: fx.Node) -> fx.Node:
        """The memory of a complex tensor, of which its parts are views."""
        if node not in self._pairs:
            with self._graph.inserting_before(self._graph.output_node()):
                pairs = self._graph.call_function(torch.ops.aten.view_as_real.default, (node,))
            pairs.meta = {**node.meta, "val": torch.view_as_real(node.meta["val"])}
            self._pairs[node] = pairs
        return self._pairs[node]

    def _add_output(self, node: fx.Node) -> tuple[str, torch.Tensor]:
        """Gives the name of the native output, and an example of it."""
        value = node.meta["val"]
        order = sorted(range(value.dim()), key=lambda axis: -_hint(value.stride(axis)))
        if _is_dense(value, range(value.dim())):
            self.outputs.append(node)
        elif _is_dense(value, order):
            with self._graph.inserting_after(node):
                permuted = self._graph.call_function(torch.ops.aten.permute.default, (node, order))
            permuted.meta = {**node.meta, "val": value.permute(order)}
            self.outputs.append(permuted)
        else:
            raise Error(f"its result {node.name} has gaps between its elements; clone it")
        name = f"outputs[{len(self.outputs) - 1}]"
        if self._on_gpu:
            if value.is_cpu:
                self.lines.append(f"{name} = {name}.cpu()")
        # PyTorch cannot grow our memory, and an empty tensor is often made to be grown, as by `out=`.
        elif statically_known_true(value.numel() == 0):
            self.lines.append(f"{name} = {name}.clone()")
        return name, self.outputs[-1].meta["val"]

    def _learn_symbols(self, value: Any, name: str) -> None:
        if isinstance(value, torch.SymInt):
            self._symbols[value.node.expr] = name
        elif isinstance(value, torch.Tensor):
            for axis, (size, stride) in enumerate(zip(value.shape, value.stride(), strict=True)):
                self._learn_symbols(size, f"{name}.size({axis})")
                self._learn_symbols(stride, f"{name}.stride({axis})")
            self._learn_symbols(value.storage_offset(), f"{name}.storage_offset()")

    def _numbers(self, numbers: Sequence[Any]) -> str:
        return f"[{', '.join(map(self._number, numbers))}]"

    def _number(self, number: Any) -> str:
        is_symbolic = isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool)
        return str(self.doprint(number.node.expr if is_symbolic else sympy.sympify(number)))

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        if symbol not in self._symbols:
            raise Error("it returns a number or a shape that depends on a tensor's values")
        return self._symbols[symbol]


def _hint(size: int | torch.SymInt) -> int:
    """Its value in the examples. Unlike int(), this does not fix the size."""
    if isinstance(size, int):
        return size
    expression = size.node.expr  # A size that Dynamo may not look at has no example.
    return int(size.node.hint or expression.subs(dict.fromkeys(expression.free_symbols, 2)))


def _is_dense(tensor: torch.Tensor, order: Sequence[int]) -> bool:
    expected = 1
    for axis in reversed(order):
        size = _hint(tensor.size(axis))
        if size != 1 and _hint(tensor.stride(axis)) != expected:
            return 0 in map(_hint, tensor.shape)
        expected *= size
    return True


def _same_layout(view: torch.Tensor, output: torch.Tensor) -> bool:
    strides = torch._prims_common.make_contiguous_strides_for(output.shape)
    same = sym_eq((*view.shape, *view.stride()), (*output.shape, *strides))
    return view.dim() == output.dim() and statically_known_true(same)
