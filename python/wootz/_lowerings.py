"""Users' definitions of their own operators."""

from collections.abc import Callable
from typing import Any, TypeVar

from ._native import Error

Function = TypeVar("Function", bound=Callable[..., Any])

# By the operator's overload.
registered: dict[Any, Callable[..., Any]] = {}


def register_lowering(operator: Any, /) -> Callable[[Function], Function]:
    """Decorates a function that does the work of a custom operator with PyTorch's operators.

    Later calls of wootz.compile and of the torch.compile backend trace it in the operator's place.

    Args:
        operator: What torch.library.custom_op gave, or the likes of torch.ops.mine.swish.default.
            Without the overload's name, it stands for all overloads.
    """
    from torch._ops import OpOverload, OpOverloadPacket

    target = getattr(operator, "_opoverload", operator)
    if not isinstance(target, OpOverload | OpOverloadPacket):
        raise Error(f"register_lowering takes an operator such as torch.ops.mine.swish, not {operator!r}")
    names = [] if isinstance(target, OpOverload) else target.overloads()  # type: ignore[no-untyped-call]
    overloads = [getattr(target, name) for name in names] or [target]

    def register(function: Function) -> Function:
        registered.update(dict.fromkeys(overloads, function))
        return function

    return register
