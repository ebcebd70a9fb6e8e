"""The `options` of torch.compile."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from .._native import CompileOptions, Error
from .._options import CodeOptions, DumpOptions, compile_options

_NAMES = ("freeze", "strict", *CodeOptions.__annotations__, *DumpOptions.__annotations__)


@dataclasses.dataclass(frozen=True)
class Options:
    freeze: bool
    strict: bool
    compiling: CompileOptions


def read_options(given: Mapping[str, Any], mode: str | None) -> Options:
    known = f"its options are {', '.join(_NAMES)}"
    if mode is not None:
        raise Error(f"the wootz backend has no mode {mode!r}, nor any other; {known}")
    for name in given:
        if name not in _NAMES:
            raise Error(f"the wootz backend has no option {name!r}; {known}")

    def flag(name: str) -> bool:
        value = given.get(name, False)
        if not isinstance(value, bool):
            raise Error(f"the option {name!r} must be True or False, not {value!r}")
        return value

    return Options(flag("freeze"), flag("strict"), compile_options(given))
