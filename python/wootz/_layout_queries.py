"""Leaves in an export a trace of the questions that a model asks about the layouts of its tensors.

Tracing bakes in the answers for the example. Each trace is an unused operation that depends on the same
thing, so the importer makes calls check it.
"""

import ast
import dis
import functools
import inspect
import itertools
import linecache
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

QUERIES = {"is_contiguous", "stride", "dim_order", "storage_offset"}
# These ask only to choose between equal computations.
_LIBRARIES = {"torch", "torchvision", "transformers", "timm"}
_RANKS = {torch.channels_last: 4, torch.channels_last_3d: 5}


def user_frame(method: str) -> FrameType | None:
    """From within __torch_function__, who called the method, unless a library did."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "__torch_function__":
        frame = frame.f_back
    while frame is not None and (
        frame.f_code.co_name == "__torch_function__"
        or (_package(frame) == "torch" and frame.f_code.co_name in ("handle_torch_function", method))
    ):
        frame = frame.f_back
    return None if frame is None or _package(frame) in _LIBRARIES else frame


def answer(query: Callable[..., Any], x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    name = query.__name__
    if not isinstance(x, torch.nn.Parameter) and (frame := user_frame(name)) is not None:
        if name != "is_contiguous":
            x.as_strided((0,), (1,), 0 if name == "storage_offset" else None)
        elif _only_guards_copy(frame):
            return False  # The contiguous() that follows asks again, and the export keeps it.
        else:
            pin_contiguity(x, *args, **kwargs)
    return query(x, *args, **kwargs)


def pin_contiguity(x: torch.Tensor, memory_format: torch.memory_format = torch.contiguous_format) -> None:
    """A change of shape shows whether contiguous() copied, which sizes of 1 decide as well as strides."""
    if x.dim() == _RANKS.get(memory_format, x.dim()):
        torch.ops.aten.contiguous(torch.ops.aten.alias(x), memory_format=memory_format).unsqueeze_(0)


def compares_identities(frame: FrameType) -> bool:
    """Whether the function has an `is` other than one with a constant, such as None or Mode.FAST."""
    constants = ("LOAD_CONST", "LOAD_GLOBAL", "LOAD_ATTR")
    pairs = itertools.pairwise(dis.get_instructions(frame.f_code))
    return any(second.opname == "IS_OP" and first.opname not in constants for first, second in pairs)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _only_guards_copy(frame: FrameType) -> bool:
    return frame.f_lineno in _guarding_lines("".join(linecache.getlines(frame.f_code.co_filename)))


@functools.lru_cache(maxsize=8)
def _guarding_lines(source: str) -> set[int]:
    """The lines that ask is_contiguous() once, and only to skip a contiguous() that would do nothing."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # A notebook's cell.
        return set()
    lines = source.split("\n")
    found = set()
    for node in nodes:
        if isinstance(node, ast.If | ast.IfExp):
            x = ast.unparse(node.test).removeprefix("not ").removesuffix(".is_contiguous()")
            is_idiom = x.isidentifier() and ast.unparse(node) in (
                f"if not {x}.is_contiguous():\n    {x} = {x}.contiguous()",
                f"{x} if {x}.is_contiguous() else {x}.contiguous()",
                f"{x}.contiguous() if not {x}.is_contiguous() else {x}",
            )
            if is_idiom and lines[node.test.lineno - 1].count("is_contiguous") == 1:
                found.add(node.test.lineno)
    return found
