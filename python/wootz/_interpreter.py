"""Runs the graph of an export in PyTorch, straight from its JSON.

The file is not trusted, and torch.export.load would unpickle, evaluate and import what it says. Here only
operators that the importer has are called, and everything else is data.
"""

import builtins
import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch._export.serde import serialize

from . import _arithmetic, _native  # noqa: F401  # The first defines the operators wootz.*.
from ._native import Error

Json: TypeAlias = dict[str, Any]
# Gets a graph, one of its nodes and the node's results.
Observer: TypeAlias = Callable[[Json, Json, list[Any]], None]

_MODULES = {"_operator": operator, "builtins": builtins, "math": math, "torch": torch}
_REGIONS = {"wrap_with_set_grad_enabled", "wrap_with_autocast"}
_CONTROL_FLOW = {"cond", "while_loop", "scan", "map_impl"}
_OPEN_VMAP, _CLOSE_VMAP = "_vmap_increment_nesting", "_vmap_decrement_nesting"
_VMAP = {"lazy_load_decompositions", _OPEN_VMAP, "_add_batch_dim", "_remove_batch_dim", _CLOSE_VMAP}

_LITERALS: dict[str, Callable[[Any], Any]] = {
    "as_none": lambda _: None,
    "as_bool": bool,
    "as_int": int,
    "as_float": float,
    "as_complex": lambda z: complex(float(z["real"]), float(z["imag"])),
    "as_string": str,
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE.__getitem__,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT.__getitem__,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT.__getitem__,
    "as_device": lambda device: torch.device(device["type"], device.get("index")),
}


def alternative(union: Json) -> tuple[str, Any]:
    [(tag, value)] = union.items()
    return tag, value


def literal(tag: str, value: Any) -> Any:
    if tag not in _LITERALS:
        raise Error(f"wootz.check cannot give PyTorch an argument of the kind {tag!r}")
    return _LITERALS[tag](value)


def names_in(argument: Any) -> list[str]:
    """Those of the tensors and symbolic numbers that an argument, or a list of them, refers to."""
    if isinstance(argument, list):
        return [name for item in argument for name in names_in(item)]
    if not isinstance(argument, dict) or "as_graph" in argument:
        return []
    name = argument.get("name") or argument.get("as_name")
    return [name] if name else names_in(list(argument.values()))


def run_graph(graph: Json, inputs: Sequence[Any], observe: Observer | None) -> list[Any]:
    """`observe` sees what the importer has values for: not what is inside a loop, a branch or a vmap."""
    return _Frame(graph, inputs, observe).run()


class _Frame:
    def __init__(self, graph: Json, inputs: Sequence[Any], observe: Observer | None) -> None:
        self._graph = graph
        self._observe = observe
        self._open_vmaps = 0
        self._values = {
            name: value for one, value in zip(graph["inputs"], inputs, strict=True) for name in names_in(one)
        }

    def run(self) -> list[Any]:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._close_vmaps)
            for node in self._graph["nodes"]:
                results = _flat(self._call(node))
                self._values.update(zip(names_in(node["outputs"]), results, strict=False))
                if self._observe and not self._open_vmaps:
                    self._observe(self._graph, node, results)
        return [self._value(*alternative(output)) for output in self._graph["outputs"]]

    def _close_vmaps(self) -> None:
        for _ in range(self._open_vmaps):
            torch._C._functorch._vmap_decrement_nesting()

    def _call(self, node: Json) -> Any:
        target = node["target"].removeprefix("torch.ops.")
        family, _, name = target.rpartition(".")
        arguments = [self._value(*alternative(one["arg"])) for one in node["inputs"]]
        if family == "higher_order" and name in _REGIONS | _CONTROL_FLOW:
            return getattr(torch.ops.higher_order, name)(*self._with_functions(name, arguments))
        if family == "torch._functorch.predispatch" and name in _VMAP:
            result = getattr(torch._functorch.predispatch, name)(*arguments)
            self._open_vmaps += (name == _OPEN_VMAP) - (name == _CLOSE_VMAP)
            return result
        if _native.has_lowering(target):
            if family in _MODULES:
                return getattr(_MODULES[family], name)(*arguments)
            with contextlib.suppress(AttributeError):
                target = functools.reduce(getattr, target.split("."), torch.ops)
        if not isinstance(target, torch._ops.OpOverload):
            raise Error(
                f"this PyTorch has no operator {node['target']!r}; import the library that defines it"
            )
        result = target(**{one["name"]: x for one, x in zip(node["inputs"], arguments, strict=True)})
        # Its elements may be anything, and Wootz makes them zeros.
        return result.zero_() if "empty" in str(target) else result

    def _with_functions(self, name: str, arguments: list[Any]) -> list[Any]:
        """The arguments of a higher-order operator, with a function in place of each graph."""
        calls = itertools.count()

        def call(graph: Json, *inputs: Any) -> Any:
            # The importer computes a loop's first condition outside the loop.
            is_seen = name in _REGIONS or (name == "while_loop" and next(calls) == 0)
            results = run_graph(graph, inputs, self._observe if is_seen and not self._open_vmaps else None)
            return results[0] if graph.get("is_single_tensor_return") else tuple(results)

        return [functools.partial(call, x) if isinstance(x, dict) else x for x in arguments]

    def _value(self, tag: str, value: Any) -> Any:
        if tag == "as_tensor":
            return self._values[value["name"]]
        if tag == "as_name":
            return self._values[value]
        if tag == "as_graph":
            return value["graph"]
        if tag in ("as_sym_int", "as_sym_float", "as_sym_bool", "as_optional_tensor"):
            return self._value(*alternative(value))
        if isinstance(value, list):  # "as_ints" is a list of "as_int".
            return [self._value(tag.removesuffix("s"), item) for item in value]
        return literal(tag, value)


def _flat(result: Any) -> list[Any]:
    if isinstance(result, tuple | list):
        return [leaf for item in result for leaf in _flat(item)]
    return [] if result is None else [result]
