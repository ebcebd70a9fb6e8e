"""Rebuilding the containers that a model returned in PyTorch.

A class is named by the model file, which is not trusted. So nothing is imported for it, and it is called only
if it is a plain container with the recorded fields.
"""

import collections
import dataclasses
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

Maker: TypeAlias = Callable[[list[Any]], Any]


class Outputs(dict[Any, Any]):
    """Stands in for a result whose class is not imported. Takes a key, an attribute or a position."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the result has no {name!r}; it has {list(self)}")
        return self[name]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) or (isinstance(key, int) and key not in self):
            return tuple(self.values())[key]
        return super().__getitem__(key)


def mapping_maker(keys: list[Any], type_name: str | None) -> Maker:
    """A function from the values for `keys` to a dict, or to the named class."""
    if type_name is None:
        return lambda values: dict(zip(keys, values, strict=True))

    def make(values: list[Any]) -> Any:
        items = dict(zip(keys, values, strict=True))
        cls = _imported_class(type_name)
        if cls is collections.OrderedDict:
            return cls(items)
        return cls(**items) if _is_dataclass_with(cls, keys) else Outputs(items)

    return make


def tuple_maker(fields: list[str] | None, type_name: str | None) -> Maker:
    """A function from values to a tuple, a named tuple, or the named class."""
    if fields is None:
        return tuple

    class Plain(collections.namedtuple("Outputs", fields, rename=True)):  # type: ignore[misc]
        __slots__ = ()

        def __getitem__(self, key: Any) -> Any:
            return getattr(self, key) if isinstance(key, str) else super().__getitem__(key)

    Plain.__name__ = "Outputs"

    def make(values: list[Any]) -> Any:
        cls: Any = _imported_class(type_name or "")
        if _is_dataclass_with(cls, fields):
            return cls(**dict(zip(fields, values, strict=True)))
        if getattr(cls, "__match_args__", None) == tuple(fields) and issubclass(cls, tuple):
            # PyTorch's own result types take one sequence.
            return tuple.__new__(cls, values) if hasattr(cls, "_fields") else cls(values)
        return Plain(*values)

    return make


def _is_dataclass_with(cls: Any, names: list[Any]) -> bool:
    if not dataclasses.is_dataclass(cls):
        return False
    fields = [field for field in dataclasses.fields(cls) if field.init]
    required = {f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING}
    return required <= set(names) <= {field.name for field in fields}


def _imported_class(qualified_name: str) -> Any:
    """The class of that name, or None. Looks in dictionaries, since getattr can make a lazy module import."""
    module_name, _, name = qualified_name.rpartition(".")
    found = getattr(sys.modules.get(module_name), "__dict__", {}).get(name)
    return found if isinstance(found, type) else None
