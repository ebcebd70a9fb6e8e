"""The `options` of torch.compile."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from .._compile import keep_level, skipped_passes
from .._native import Error

_NAMES = ("freeze", "strict", "winograd", "keep_intermediate", "dump_dir")


@dataclasses.dataclass(frozen=True)
class Options:
    freeze: bool
    strict: bool
    skipped_passes: tuple[str, ...]
    keep_intermediate: str
    dump_dir: bytes


def read_options(given: Mapping[str, Any], mode: str | None) -> Options:
    known = f"its options are {', '.join(_NAMES)}"
    if mode is not None:
        raise Error(f"the wootz backend has no mode {mode!r}, nor any other; {known}")
    for name in given:
        if name not in _NAMES:
            raise Error(f"the wootz backend has no option {name!r}; {known}")

    def flag(name: str, default: bool = False) -> bool:
        value = given.get(name, default)
        if not isinstance(value, bool):
            raise Error(f"the option {name!r} must be True or False, not {value!r}")
        return value

    folder = given.get("dump_dir")
    if not isinstance(folder, str | os.PathLike | None):
        raise Error(f"the option 'dump_dir' must be a path, not {folder!r}")
    level = keep_level(given.get("keep_intermediate"), folder)
    skipped = tuple(skipped_passes(flag("winograd", True)))
    return Options(flag("freeze"), flag("strict"), skipped, level, os.fsencode(folder or ""))
