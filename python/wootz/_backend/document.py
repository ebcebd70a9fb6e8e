"""An ATen graph as the JSON that the importer reads, which is a part of what torch.export.save writes."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch._export.serde import serialize
from torch.fx.experimental.symbolic_shapes import free_symbols

from .._decomposition import UNDER_AUTOCAST
from .._native import Error
from .aliasing import is_tensor
from .capture import first_line

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float, bool)
_ONLY_IN_EXPORTS: dict[Any, str] = {
    torch.ops.higher_order.cond: "torch.cond",
    torch.ops.higher_order.while_loop: "torch.while_loop",
    torch.ops.higher_order.scan: "scan",
    torch.ops.higher_order.map_impl: "map",
    torch._functorch.predispatch._vmap_increment_nesting: "torch.func.vmap",
}


def write_document(module: fx.GraphModule) -> str:
    # The backend's checks of aliases, devices and gradients do not look into subgraphs.
    for operator, name in _ONLY_IN_EXPORTS.items():
        if module.graph.find_nodes(op="call_function", target=operator):
            raise Error(f"it has {name}, which wootz.compile takes but this backend does not")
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
    document = serialize._dataclass_to_dict(document)  # type: ignore[no-untyped-call]
    if any(UNDER_AUTOCAST in node.meta for node in module.graph.nodes):
        document["graph"] = _in_autocast_region(document["graph"])
    return json.dumps(document, cls=serialize.EnumEncoder)


def _in_autocast_region(graph: Any) -> dict[str, Any]:
    """One region serves for all, since the importer tells from each result's dtype what autocast did."""
    settings = [{"as_string": "any"}, {"as_none": True}, {"as_bool": True}, {"as_none": True}]
    arguments = [*settings, {"as_graph": {"graph": graph}}, *graph["inputs"]]
    region = {
        "name": "autocast",
        "target": "torch.ops.higher_order.wrap_with_autocast",
        "inputs": [{"name": "", "arg": argument} for argument in arguments],
        "outputs": graph["outputs"],
        "metadata": {},
    }
    return {**graph, "nodes": [region]}


def remove_unused_numbers(graph: fx.Graph) -> None:
    """Whether an operator on tensors has an effect is for the importer to say."""
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not node.users and isinstance(node.meta.get("val"), _NUMBERS):
            graph.erase_node(node)


def _remove_unused_inputs(graph: fx.Graph) -> None:
    inputs = graph.find_nodes(op="placeholder")
    needed = free_symbols([_sizes(node) for node in inputs if node.users])
    for node in inputs:
        # A shape such as [2 * n] may be all that is left of n.
        value = node.meta.get("val")
        if not node.users and not (isinstance(value, torch.SymInt) and value.node.expr in needed):
            graph.erase_node(node)


def _sizes(node: fx.Node) -> Sequence[Any]:
    return node.meta["val"].shape if is_tensor(node) else [node.meta["val"]]
