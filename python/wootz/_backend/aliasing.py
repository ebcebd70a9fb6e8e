"""Which values of an ATen graph share memory."""

from typing import Any

import torch
from torch import fx


def is_tensor(node: Any) -> bool:
    return isinstance(node, fx.Node) and isinstance(node.meta.get("val"), torch.Tensor)


def owner(node: fx.Node) -> fx.Node:
    """The input or the operation that made the memory of this tensor.

    It follows edges, because inputs that share memory in the examples need not in a later call.
    """
    storage = _storages(node)
    while source := next((operand for operand in node.all_input_nodes if storage & _storages(operand)), None):
        # One of several new results, as from max(), is its own.
        if not is_tensor(source) and not any(storage & _storages(each) for each in source.all_input_nodes):
            break
        node = source
    return node


def _storages(node: fx.Node) -> set[int]:
    value = node.meta.get("val")
    values = value if isinstance(value, list | tuple) else [value]
    return {each.untyped_storage()._cdata for each in values if isinstance(each, torch.Tensor)}


def written(graph: fx.Graph) -> set[fx.Node]:
    """The owners of all memory that the graph writes to."""
    targets: list[fx.Node] = []
    for node in graph.nodes:
        if not isinstance(node.target, torch._ops.OpOverload) or torch.Tag.inplace_view in node.target.tags:
            continue
        formals = node.target._schema.arguments
        actuals = dict(zip((formal.name for formal in formals), node.args, strict=False)) | dict(node.kwargs)
        # The schemas of norms do not say that they update their statistics.
        is_training = actuals.get("training") or actuals.get("use_input_stats")
        for formal in formals:
            if formal.is_write or (is_training and formal.name in ("running_mean", "running_var")):
                fx.map_arg(actuals.get(formal.name), targets.append)
    return {owner(target) for target in targets}


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether the lowest to the highest address of one real tensor reaches into that of the other."""
    return a.data_ptr() < _end(b) and b.data_ptr() < _end(a)


def _end(tensor: torch.Tensor) -> int:
    if tensor.numel() == 0:
        return 0
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr() + (last + 1) * tensor.element_size()
