"""A pattern at one size, and each contestant's function for it."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

import torch

import wootz
from bench.operators.patterns import KINDS, Build

Function = Callable[..., Any]

# Pairs of a small and a large side. One of each is a power of two.
SIDES = [(128, 1200), (100, 1024)]
LARGEST_SMALL_SIDE = max(small for small, _ in SIDES)


class Pattern(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    side: int
    build: Build

    @property
    def size(self) -> str:
        return "small" if self.side <= LARGEST_SMALL_SIDE else "large"

    def __str__(self) -> str:
        return f"{self.name}, n = {self.side}"

    def instantiate(self) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
        torch.manual_seed(0)
        function, *inputs = self.build(self.side)
        return Pattern(function).eval(), tuple(inputs)


def sides_of(kind: str, name: str) -> list[int]:
    """A hash chooses the pair, so that no size is picked to flatter. Transposes are the most sensitive."""
    if kind == "transpose":
        return sorted(side for pair in SIDES for side in pair)
    return list(SIDES[zlib.crc32(name.encode()) % len(SIDES)])


CASES = [
    Case(kind, name, side, build)
    for kind, patterns in KINDS.items()
    for name, build in patterns.items()
    for side in sides_of(kind, name)
]


def meaning_of(code: CodeType) -> list[object]:
    """What a function does, apart from where it is written."""
    constants = [meaning_of(one) if isinstance(one, CodeType) else one for one in code.co_consts]
    return [code.co_code, code.co_names, constants]


class Contestants:
    """Keeps exports and Inductor's compiles in a folder. Wootz has a cache of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / f"operators-torch-{torch.__version__}"
        self.folder.mkdir(parents=True, exist_ok=True)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(self.folder / "inductor")

    def wootz(self, case: Case, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Function:
        meaning = [meaning_of(case.build.__code__), [(x.shape, x.dtype) for x in inputs]]
        path = self.folder / f"{case.name}-{case.side}-{zlib.crc32(repr(meaning).encode()):08x}.pt2"
        if not path.exists():
            exported = torch.export.export(module, inputs)
            exported.example_inputs = None
            unfinished = path.with_suffix(f".{os.getpid()}.pt2")
            torch.export.save(exported, unfinished)
            unfinished.replace(path)
        try:
            return wootz.compile(path)
        except wootz.Error:
            return wootz.compile(module, inputs)  # Unlike a file, a module can be decomposed.

    def eager(self, case: Case, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Function:
        return module

    def inductor(self, case: Case, module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> Function:
        from torch._inductor import config

        config.freezing = True  # Its best setting: weights are constants, as they are for Wootz.
        torch.compiler.reset()  # All patterns share one `forward`, whose compiles Dynamo would search.
        return torch.compile(module, dynamic=False)
