"""Keeps in an export the calls that copy only for other strides than the example's."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ._layout_queries import QUERIES, answer, compares_identities, pin_contiguity, user_frame

_CHANGE_SHAPE = {"t_", "transpose_", "swapaxes_", "swapdims_", "squeeze_", "unsqueeze_"}
_CHANGE_SHAPE |= {"resize_", "resize_as_", "as_strided_"}


class KeepCopies(TorchFunctionMode):
    """Where contiguous() or to(memory_format=...) gives its operand back, an export sees only one tensor.

    In this mode the result is a tensor of its own, so the importer can see which of the two a write goes to.
    """

    def __init__(self) -> None:
        super().__init__()
        # By the id of each, the tensors that eager has as one object. The lists keep the ids in use.
        self._twins: dict[int, list[torch.Tensor]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():  # A branch or a loop, which cannot write to its operands.
            return func(*args, **kwargs)
        if func is torch.Tensor.contiguous or (func is torch.Tensor.to and "memory_format" in kwargs):
            return self._keep(func, args[0], args[1:], kwargs)
        if getattr(func, "__name__", None) in QUERIES:
            return answer(func, *args, **kwargs)
        if getattr(func, "__name__", None) in _CHANGE_SHAPE:
            for twin in self._twins.get(id(args[0]), []):
                if twin is not args[0]:
                    func(twin, *args[1:], **kwargs)
        return func(*args, **kwargs)

    def _keep(self, func: Callable[..., Any], x: torch.Tensor, args: Sequence[Any], kwargs: Any) -> Any:
        if isinstance(x, torch.nn.Parameter):  # Its strides never vary, and a module may assign it back.
            return func(x, *args, **kwargs)
        if (
            func is torch.Tensor.contiguous
            and (frame := user_frame("contiguous"))
            and compares_identities(frame)
        ):
            pin_contiguity(x, *args, **kwargs)  # `is` must see what eager gives.
            return func(x, *args, **kwargs)
        alias = torch.ops.aten.alias(x)
        # The method would return before anything is recorded.
        operator = torch.ops.aten.contiguous if func is torch.Tensor.contiguous else func
        result = operator(alias, *args, **kwargs)
        if result is alias:
            twins = self._twins.setdefault(id(x), [x])
            twins.append(result)
            self._twins[id(result)] = twins
        return result
