"""Makes constants of the dynamic numbers that native code cannot take as arguments.

Dynamo then guards their values, and compiles again for others.
"""

import re
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols, guard_scalar

from .._native import Error


def fix_floats_in_sizes(graph: fx.Graph) -> None:
    """A float arrives in a tensor, and no size or condition can depend on a tensor's values."""
    values = [node.meta.get("val") for node in graph.nodes]
    in_sizes = free_symbols([value for value in values if isinstance(value, torch.SymInt | torch.SymBool)])
    for value in values:
        if isinstance(value, torch.SymFloat) and value.node.expr in in_sizes and value.node.hint is not None:
            guard_scalar(value)


def fix_refused_numbers(graph: fx.Graph, refusal: Error) -> bool:
    """Fixes the numbers of each operator that the importer refused for want of a fixed one, if any."""
    targets = re.findall(r"^  (\S+) .*: .* fixed ", str(refusal), re.MULTILINE)
    fixed: list[fx.Node] = []

    def fix(operand: fx.Node) -> Any:
        value = operand.meta.get("val")
        if not isinstance(value, torch.SymFloat | torch.SymInt) or value.node.hint is None:
            return operand
        fixed.append(operand)
        return guard_scalar(value)

    for node in graph.nodes:
        if node.op == "call_function" and str(node.target) in targets:
            node.args, node.kwargs = fx.map_arg((node.args, node.kwargs), fix)
    return bool(fixed)
