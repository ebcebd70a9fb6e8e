"""Quantised weights among the inputs of Dynamo's graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from .._torchao import is_quantized, parts_of
from .limits import example

# A key of a placeholder's `meta`.
IS_PART = "wootz_is_part_of_weight"


def flattened(arguments: Sequence[Any]) -> list[Any]:
    """With each of torchao's weights replaced by the plain tensors inside it."""
    return [part for x in arguments for part in (parts_of(x).values() if is_quantized(x) else (x,))]


def taking_parts(module: fx.GraphModule) -> fx.GraphModule:
    """The same function, of flattened arguments. Dynamo still needs the original as it is."""
    graph = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    weights: dict[fx.Node, list[fx.Node]] = {}
    for node in module.graph.find_nodes(op="placeholder"):
        if not is_quantized(example(node)):
            copies[node] = graph.node_copy(node)
            continue
        weights[node] = []
        for name, part in parts_of(example(node)).items():
            weights[node].append(graph.placeholder(node.name + name))
            weights[node][-1].meta = {"example_value": part, IS_PART: True}
    for node, parts in weights.items():
        copies[node] = graph.call_function(_assembler(example(node)), tuple(parts))
    graph.output(graph.graph_copy(module.graph, copies))
    return fx.GraphModule(module, graph)


def _assembler(weight: Any) -> Callable[..., Any]:
    kind, shape, strides = type(weight), weight.shape, weight.stride()
    names, attributes = weight.__tensor_flatten__()

    def assemble(*parts: torch.Tensor) -> Any:
        return kind.__tensor_unflatten__(dict(zip(names, parts, strict=True)), attributes, shape, strides)

    return assemble


def is_dequantized(placeholder: fx.Node) -> bool:
    """Whether one of pt2e's operators reads an input of the ATen graph."""
    return any(getattr(user.target, "namespace", "") == "quantized_decomposed" for user in placeholder.users)
