"""Makes constants of the dynamic numbers that native code cannot take as arguments.

Dynamo then guards their values, and compiles again for others.
"""

import re
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols, guard_scalar

from .._native import Error
from .aliasing import is_tensor
from .document import remove_unused_numbers

# A line of the importer's refusal: an operator, its place, and a reason that names an argument.
_WANTS_FIXED = re.compile(r"^  (\S+) (?=.* fixed ).*: .*`(\w+)`", re.MULTILINE)


def fix_floats_in_sizes(graph: fx.Graph) -> None:
    """A float arrives in a tensor, and no size or condition can depend on a tensor's values."""
    remove_unused_numbers(graph)  # Such as the condition of a branch, which Dynamo already guards.
    values = [node.meta.get("val") for node in graph.nodes]
    in_sizes = free_symbols([value for value in values if isinstance(value, torch.SymInt | torch.SymBool)])
    for value in values:
        if isinstance(value, torch.SymFloat) and value.node.expr in in_sizes and _can_be_fixed(value):
            guard_scalar(value)
    # Python has computed the example's values. Their formulas may round otherwise.
    for node, value in zip(list(graph.nodes), values, strict=True):
        if isinstance(value, torch.SymFloat) and _can_be_fixed(value) and not free_symbols(value):
            for user in list(node.users):
                if isinstance(user.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool):
                    user.replace_input_with(node, value.node.hint)


def fix_refused_arguments(graph: fx.Graph, refusal: Error) -> bool:
    """Fixes each number or shape that the importer would take only if fixed. Says whether there was one."""
    refused = set(_WANTS_FIXED.findall(str(refusal)))
    fixed: list[Any] = []

    def fix(operand: fx.Node) -> Any:
        value = operand.meta["val"]
        if _can_be_fixed(value):
            fixed.append(guard_scalar(value))
            return fixed[-1]
        for size in value.shape if is_tensor(operand) else ():
            if _can_be_fixed(size) and free_symbols(size):
                guard_scalar(size)
                if not free_symbols(size):  # A guard on a product fixes none of its factors.
                    fixed.append(size)
        return operand

    for node in graph.nodes:
        if isinstance(node.target, torch._ops.OpOverload):
            for position, formal in enumerate(node.target._schema.arguments):
                if (str(node.target), formal.name) not in refused:
                    continue
                if position < len(node.args):
                    node.update_arg(position, fx.map_arg(node.args[position], fix))
                elif formal.name in node.kwargs:
                    node.update_kwarg(formal.name, fx.map_arg(node.kwargs[formal.name], fix))
    return bool(fixed)


def _can_be_fixed(number: Any) -> bool:
    return isinstance(number, torch.SymInt | torch.SymFloat) and number.node.hint is not None
