"""An ATen graph as the JSON that the importer reads, which is a part of what torch.export.save writes."""

import json

import torch
from torch import fx
from torch._export.serde import serialize
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._native import Error
from .aliasing import is_tensor
from .capture import first_line, replace_by_input

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float, bool)


def write_document(module: fx.GraphModule) -> str:
    _use_formulas(module.graph)
    _remove_unused(module.graph)
    try:
        graph = serialize.GraphModuleSerializer(None, []).serialize_graph(module)
    except serialize.SerializeError as error:
        cause = first_line(error.__cause__ or error)
        raise Error(f"it has an operation that PyTorch cannot export ({cause})") from error

    ranges = {}
    for node in module.graph.find_nodes(op="placeholder"):
        for number in node.meta["val"].shape if is_tensor(node) else [node.meta["val"]]:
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


def _remove_unused(graph: fx.Graph) -> None:
    """Removes numbers and inputs only. Whether an operator has an effect is for the importer to say."""
    used = [node for node in graph.find_nodes(op="placeholder") if node.users]
    needed = free_symbols([node.meta["val"].shape if is_tensor(node) else node.meta["val"] for node in used])
    for node in reversed(graph.nodes):
        value = node.meta.get("val")
        if node.users or not (node.op == "placeholder" or isinstance(value, _NUMBERS)):
            continue
        # A formula or a shape such as [2 * n] may be all that is left of n.
        if not (node.op == "placeholder" and isinstance(value, torch.SymInt) and value.node.expr in needed):
            graph.erase_node(node)
