"""An ATen graph as the JSON that the importer reads, which is a part of what torch.export.save writes."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch._export.serde import serialize
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._native import Error
from .aliasing import is_tensor
from .capture import first_line, replace_by_input

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float, bool)


def write_document(module: fx.GraphModule) -> str:
    # The backend's checks of aliases, devices and gradients do not look into subgraphs.
    for operator in (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop):
        if module.graph.find_nodes(op="call_function", target=operator):
            raise Error(
                f"it has torch.{operator.__name__}, which wootz.compile takes but this backend does not"
            )
    _use_formulas(module.graph)
    remove_unused_numbers(module.graph)
    _remove_unused_inputs(module.graph)
    try:
        graph = serialize.GraphModuleSerializer(None, []).serialize_graph(module)
    except serialize.SerializeError as error:
        cause = first_line(error.__cause__ or error)
        raise Error(f"it has an operation that PyTorch cannot export ({cause})") from error

    ranges = {}
    for node in module.graph.find_nodes(op="placeholder"):
        for number in _sizes(node):
            for symbol in free_symbols(number):
                ranges[symbol] = number.node.shape_env.var_to_range[symbol]
    document = {"graph": graph, "range_constraints": serialize.serialize_range_constraints(ranges)}
    return json.dumps(serialize._dataclass_to_dict(document), cls=serialize.EnumEncoder)  # type: ignore[no-untyped-call]


def _use_formulas(graph: fx.Graph) -> None:
    """An export has no node for the likes of math.ceil(n / 2), but an integer input may be any formula."""
    for node in list(graph.nodes):
        is_exported = node.target in serialize._SYM_OPS or isinstance(node.target, torch._ops.OpOverload)
        if node.op == "call_function" and not is_exported and isinstance(node.meta.get("val"), torch.SymInt):
            replace_by_input(node)


def remove_unused_numbers(graph: fx.Graph) -> None:
    """Whether an operator on tensors has an effect is for the importer to say."""
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not node.users and isinstance(node.meta.get("val"), _NUMBERS):
            graph.erase_node(node)


def _remove_unused_inputs(graph: fx.Graph) -> None:
    inputs = graph.find_nodes(op="placeholder")
    needed = free_symbols([_sizes(node) for node in inputs if node.users])
    for node in inputs:
        # A formula, or a shape such as [2 * n], may be all that is left of n.
        value = node.meta.get("val")
        if not node.users and not (isinstance(value, torch.SymInt) and value.node.expr in needed):
            graph.erase_node(node)


def _sizes(node: fx.Node) -> Sequence[Any]:
    return node.meta["val"].shape if is_tensor(node) else [node.meta["val"]]
