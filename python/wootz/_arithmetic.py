"""Arithmetic on sizes that PyTorch traces but cannot save, in terms of what it can."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

Call = Callable[..., Any]


def _sum(call: Call, *terms: Any) -> Any:
    return functools.reduce(lambda a, b: call(operator.add, a, b), pytree.tree_leaves(terms))


def _magnitude(call: Call, x: Any) -> Any:
    return call(torch.sym_max, x, call(operator.neg, x))


def _as_operator(name: str, function: Call, parameters: str = "Scalar x") -> Call:
    """PyTorch saves any registered operator, and the importer knows these."""
    torch.library.define(f"wootz::{name}", f"({parameters}) -> Scalar")
    torch.library.impl(f"wootz::{name}", "CompositeExplicitAutograd", function)
    target = getattr(torch.ops.wootz, name).default
    return lambda call, *operands: call(target, *(x for x in operands if x is not None), is_whole=True)


_SPELLINGS: dict[Any, Call] = {
    torch.sym_sum: _sum,
    operator.abs: _magnitude,
    abs: _magnitude,
    math.floor: _as_operator("floor", math.floor),
    math.ceil: _as_operator("ceil", math.ceil),
    round: _as_operator("round", round, "Scalar x, int? digits=None"),
    torch._sym_log2: _as_operator("log2", math.log2),  # type: ignore[attr-defined]
}


def unsaveable(module: fx.GraphModule) -> Iterator[fx.Node]:
    for each in module.modules():
        if isinstance(each, fx.GraphModule):
            yield from (node for node in each.graph.nodes if node.target in _SPELLINGS)


def _call_before(node: fx.Node, function: Call, *arguments: Any, is_whole: bool = False) -> fx.Node:
    """`is_whole` says that this one call gives the node's value."""
    with node.graph.inserting_before(node):
        part = node.graph.call_function(function, arguments)
    values = (x.meta["val"] if isinstance(x, fx.Node) else x for x in arguments)
    part.meta = {**node.meta, "val": node.meta["val"] if is_whole else function(*values)}
    return part


def spell_out_arithmetic(module: fx.GraphModule) -> None:
    for node in list(unsaveable(module)):
        result = _SPELLINGS[node.target](functools.partial(_call_before, node), *node.args)
        if result not in node.all_input_nodes:
            result.name = node.name  # By which the signature may know it.
        node.replace_all_uses_with(result)
        node.graph.erase_node(node)
