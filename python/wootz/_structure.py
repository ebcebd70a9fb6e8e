"""Between the nested arguments and results of a Python call and an entry point's flat lists of tensors.

docs/reference/python.md describes the JSON that drives this.
"""

import inspect
import itertools
import json
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._containers import mapping_maker, tuple_maker
from ._native import Error

Tree: TypeAlias = dict[str, Any]


def positional_keywords(signature: inspect.Signature, given: int, keywords: Container[str]) -> list[str]:
    """Those of `keywords` that a call of the function could pass by position, after `given` arguments."""
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [name for name, parameter in signature.parameters.items() if parameter.kind in kinds]
    return list(itertools.takewhile(keywords.__contains__, names[given:]))


def split_examples(example_inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if example_inputs is None:
        raise Error("an nn.Module needs example_inputs: a tuple of arguments, or a dict of keyword arguments")
    if isinstance(example_inputs, Mapping):
        return (), dict(example_inputs)
    if isinstance(example_inputs, tuple | list):
        return tuple(example_inputs), {}
    return (example_inputs,), {}


class CallStructure:
    """How one entry point is called."""

    def __init__(self, entry: _native.Entry) -> None:
        try:
            self._read(entry)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Error(
                f"the call structure of {entry.name!r} does not fit its inputs and outputs ({error!r}); "
                "in IR text, restore or delete the `structure` line"
            ) from None

    def _read(self, entry: _native.Entry) -> None:
        structure = json.loads(entry.call_structure) if entry.call_structure else _positional(entry)
        self._entry_name = entry.name
        self._input_count = len(entry.inputs)
        positional = structure.get("positional", list(structure["kwargs"]))
        keywords = {name: structure["kwargs"][name] for name in positional} | structure["kwargs"]
        self._trees: list[Tree] = [*structure["args"], *keywords.values()]
        self._required_count = len(structure["args"])
        self._positional_count = self._required_count + len(positional)
        # An export records no name for a positional argument, only for the tensors in it.
        self._names = [
            entry.inputs[tree["tensor"]].name if "tensor" in tree else f"argument {position + 1}"
            for position, tree in enumerate(structure["args"])
        ] + list(keywords)
        self._positions = {name: position for position, name in enumerate(self._names)}
        flat = [{"tensor": i} for i in range(self._input_count)]
        self._is_flat = self._trees == flat and self._positional_count == len(flat)
        self.nest = _nester(structure["result"])
        _require_places({"list": self._trees}, len(entry.inputs))
        _require_places(structure["result"], len(entry.outputs))

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        """The tensors among the arguments, in the order of the entry point's inputs."""
        if self._is_flat and not kwargs and len(args) == self._input_count:
            return args
        given = self._by_position(args, kwargs)
        tensors: list[Any] = [None] * self._input_count
        for position, tree in enumerate(self._trees):
            if position in given:
                _gather(tree, given[position], self._names[position], tensors)
            elif position < self._required_count or "constant" not in tree:
                raise self._wrong_call(f"{self._names[position]!r} is missing")
        return tensors

    def _by_position(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, Any]:
        if len(args) > len(self._trees):
            raise self._wrong_call(f"{len(args)} arguments were given")
        if len(args) > self._positional_count:
            raise self._wrong_call(
                f"{len(args)} arguments were given by position; pass those after the * by name, "
                "since the export has them only as keywords"
            )
        given = dict(enumerate(args))
        for name, value in kwargs.items():
            position = self._positions.get(name)
            if position is None:
                raise self._wrong_call(f"{name!r} was given; export the model with it")
            if position in given:
                raise self._wrong_call(f"{name!r} was given twice")
            given[position] = value
        return given

    def _wrong_call(self, problem: str) -> Error:
        positional, named = self._names[: self._positional_count], self._names[self._positional_count :]
        parameters = ", ".join([*positional, "*", *named] if named else positional)
        return Error(f"{self._entry_name!r} takes ({parameters}), but {problem}")


def _positional(entry: _native.Entry) -> dict[str, Any]:
    results = [{"tensor": i} for i in range(len(entry.outputs))]
    return {
        "args": [{"tensor": i} for i in range(len(entry.inputs))],
        "kwargs": {},
        "result": results[0] if len(results) == 1 else {"tuple": results},
    }


def _require_places(tree: Tree, count: int) -> None:
    """Raises unless the tree is well formed, and names only tensors that exist."""
    if "tensor" in tree or "int" in tree:
        range(count).index(tree["tensor"] if "tensor" in tree else tree["int"])
    elif "dict" in tree:
        for _, child in tree["dict"]:
            _require_places(child, count)
    elif "constant" not in tree:
        for child in tree["tuple"] if "tuple" in tree else tree["list"]:
            _require_places(child, count)


def _gather(tree: Tree, value: Any, path: str, tensors: list[Any]) -> None:
    """Puts the tensors within `value` in their places, and checks all else against the export."""
    if "tensor" in tree:
        tensors[tree["tensor"]] = value
    elif "int" in tree:
        if not isinstance(value, int | np.integer) or not -(2**63) <= value < 2**63:
            raise Error(f"{path} must be an int of 64 bits, but is {_summary(value)}")
        tensors[tree["int"]] = np.array(value, np.int64)
    elif "constant" in tree:
        if not _is_same_constant(tree["constant"], value):
            raise Error(
                f"{path} was frozen as {tree['constant']!r} when the model was exported, but is "
                f"{_summary(value)}; export the model again with that value, or make it a tensor"
            )
    elif "dict" in tree:
        keys = [key for key, _ in tree["dict"]]
        if not isinstance(value, Mapping) or set(value) != set(keys):
            raise Error(f"{path} must be a dict with the keys {keys}, but is {_summary(value)}")
        for key, child in tree["dict"]:
            _gather(child, value[key], f"{path}[{key!r}]", tensors)
    else:
        children = tree["tuple"] if "tuple" in tree else tree["list"]
        if not isinstance(value, tuple | list) or len(value) != len(children):
            raise Error(f"{path} must be a tuple or list of {len(children)}, but is {_summary(value)}")
        for index, child in enumerate(children):
            _gather(child, value[index], f"{path}[{index}]", tensors)


def _is_same_constant(frozen: Any, value: Any) -> bool:
    # By repr, since 1, 1.0 and True promote differently, -0.0 is not 0.0, and NaN is itself.
    plain = value.item() if isinstance(value, np.generic) else value
    return type(plain) is type(frozen) and repr(plain) == repr(frozen)


def _summary(value: Any) -> str:
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return f"of type {type(value).__name__}"


def _nester(tree: Tree) -> Callable[[list[Any]], Any]:
    """A function that builds what `tree` describes from the flat outputs."""
    if "tensor" in tree:
        return lambda outputs: outputs[tree["tensor"]]
    if "int" in tree:
        return lambda outputs: int(outputs[tree["int"]])
    if "constant" in tree:
        return lambda outputs: tree["constant"]

    make: Callable[[list[Any]], Any]
    if "dict" in tree:
        children = [child for _, child in tree["dict"]]
        make = mapping_maker([key for key, _ in tree["dict"]], tree.get("type"))
    elif "tuple" in tree:
        children, make = tree["tuple"], tuple_maker(tree.get("fields"), tree.get("type"))
    else:
        children, make = tree["list"], list
    nesters = [_nester(child) for child in children]
    return lambda outputs: make([nest(outputs) for nest in nesters])
