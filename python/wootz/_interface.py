"""Tracing a function for a package, and the call structure that lets wootz.load call it in the same way."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from . import _native
from ._native import Error, Tensor
from ._structure import Tree, positional_keywords


def record_for_package(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Tensor], list[str], list[str], str]:
    """Gives the outputs, the names of the inputs and of the outputs, and the call structure."""
    signature = inspect.signature(function)
    call = signature.bind(*args, **kwargs)
    inputs = _Ports(_native.package_input)
    structure: Tree = {"args": [], "kwargs": {}}
    # Arguments are recorded by name, which allows a position too. Only those up to *args cannot be.
    is_positional = any(
        p.kind is p.VAR_POSITIONAL and call.arguments.get(p.name) for p in signature.parameters.values()
    )
    for name, parameter in signature.parameters.items():
        if name not in call.arguments:
            if _is_constant(parameter.default):
                structure["kwargs"][name] = {"constant": parameter.default}
            continue
        if parameter.kind is parameter.VAR_KEYWORD:
            for key, value in call.arguments[name].items():
                structure["kwargs"][key], call.arguments[name][key] = inputs.add(value, key)
            continue
        tree, call.arguments[name] = inputs.add(call.arguments[name], name)
        if parameter.kind is parameter.VAR_POSITIONAL:
            structure["args"] += tree["tuple"]
            is_positional = False
        elif is_positional:
            structure["args"].append(tree)
        else:
            structure["kwargs"][name] = tree
    structure["positional"] = positional_keywords(signature, len(structure["args"]), structure["kwargs"])

    outputs = _Ports(Tensor)
    structure["result"], _ = outputs.add(function(*call.args, **call.kwargs), "output")
    return outputs.tensors, inputs.names, outputs.names, json.dumps(structure)


class _Ports:
    """The inputs or the outputs of a package."""

    def __init__(self, make_tensor: Callable[[Any], Tensor]) -> None:
        self._make_tensor = make_tensor
        self.tensors: list[Tensor] = []
        self.names: list[str] = []

    def add(self, value: Any, name: str) -> tuple[Tree, Any]:
        """Describes a value. Also gives it back, with tensors in place of its arrays."""
        if _native.is_array(value):
            while name in self.names:
                name += "_"
            self.names.append(name)
            self.tensors.append(self._make_tensor(value))
            return {"tensor": len(self.tensors) - 1}, self.tensors[-1]
        if _is_constant(value):
            return {"constant": value}, value
        if isinstance(value, dict) and all(map(_is_constant, value)):
            added = {key: self.add(item, f"{name}_{key}") for key, item in value.items()}
            copy = value.copy()
            copy.update({key: item for key, (_, item) in added.items()})
            return {"dict": [[key, tree] for key, (tree, _) in added.items()]}, copy
        if isinstance(value, tuple | list):
            return self._add_sequence(value, name)
        raise Error(
            f"a package cannot record {name!r}, of type {type(value).__name__}; it takes arrays, "
            "numbers, strings and None, in tuples, lists and dicts, so let the function capture anything else"
        )

    def _add_sequence(self, value: Any, name: str) -> tuple[Tree, Any]:
        fields = getattr(value, "_fields", None)
        keys = fields or range(len(value))
        added = [self.add(item, f"{name}_{key}") for key, item in zip(keys, value, strict=True)]
        trees, items = [tree for tree, _ in added], [item for _, item in added]
        cls = type(value)
        if fields is not None:
            return {"tuple": trees, "fields": fields, "type": f"{cls.__module__}.{cls.__name__}"}, cls(*items)
        return {"list" if isinstance(value, list) else "tuple": trees}, cls(items)


def _is_constant(value: object) -> bool:
    return value is None or isinstance(value, int | float | str)
