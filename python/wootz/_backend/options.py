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
    freeze_quantized: bool


def read_options(given: Mapping[str, Any], mode: str | None) -> Options:
    known = f"its options are {', '.join(_NAMES)}"
    if mode is not None:
        raise Error(f"the wootz backend has no mode {mode!r}, nor any other; {known}")
    if "calibration" in given:
        raise Error(
            "the wootz backend takes no calibration, since a graph's inputs are not the model's; "
            "leave it out, or use wootz.compile"
        )
    for name in given:
        if name not in _NAMES:
            raise Error(f"the wootz backend has no option {name!r}; {known}")

    def flag(name: str, default: bool = False) -> bool:
        value = given.get(name, default)
        if not isinstance(value, bool):
            raise Error(f"the option {name!r} must be True or False, not {value!r}")
        return value

    compiling = compile_options(given)
    freeze = flag("freeze", default=compiling.has_precision)
    if compiling.has_precision and not freeze:
        raise Error("a precision rounds the weights once, so it needs them frozen; leave out freeze=False")
    return Options(freeze, flag("strict"), compiling, flag("freeze", default=True))
