"""The methods of wootz.Tensor by which Python, NumPy and PyTorch reach it. The rest are native."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._native import Tensor


class DType(str):
    """The name of a dtype, such as "float32". It also equals NumPy's and PyTorch's dtypes of that name."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return str(self) == _native.dtype_name(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


# What `array + tensor` and the like call: the operator, NumPy's function, and PyTorch's method.
_OPERATORS = [
    ("add", "add", "add"),
    ("sub", "subtract", "sub"),
    ("mul", "multiply", "mul"),
    ("truediv", "divide", "div"),
    ("floordiv", "floor_divide", "__floordiv__"),
    ("mod", "remainder", "remainder"),
    ("pow", "power", "pow"),
    ("matmul", "matmul", "matmul"),
    ("and", "bitwise_and", "__and__"),
    ("or", "bitwise_or", "__or__"),
    ("xor", "bitwise_xor", "__xor__"),
    ("eq", "equal", "eq"),
    ("ne", "not_equal", "ne"),
    ("lt", "less", "lt"),
    ("le", "less_equal", "le"),
    ("gt", "greater", "gt"),
    ("ge", "greater_equal", "ge"),
]
_OF_NUMPY = {function: name for name, function, _ in _OPERATORS}
_OF_TORCH = {
    spelling: f"__{form}{name}__"
    for name, _, method in _OPERATORS
    for form, spellings in (("", (method, f"__{name}__")), ("i", (f"{method}_", f"__i{name}__")))
    for spelling in spellings
} | {"__getitem__": "__getitem__", "__setitem__": "__setitem__"}


def _refuse(function: str) -> NoReturn:
    _native.fail_at_line(f"{function} cannot take a wootz.Tensor; use Wootz's operators and functions")


def _apply(method: str, left: Any, *others: Any) -> Any:
    number = left.item() if isinstance(left, np.generic) else left
    result = getattr(operator, method)(number if isinstance(number, int | float) else Tensor(left), *others)
    # An update gives the array back, since Python is about to store that where it came from.
    return left if method.startswith("__i") else result


class _Methods:
    """Each of these becomes one of Tensor's."""

    @property
    def dtype(self: Any) -> DType:
        return DType(self._dtype_name())

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self._to_numpy("NumPy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self: Any, **options: Any) -> Any:
        if self._gpu() >= 0:
            self._hand_over(options.pop("stream", None))
        return self._to_dlpack().__dlpack__(**options)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return (1, 0) if self._gpu() < 0 else (2, self._gpu())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = _OF_NUMPY.get(ufunc.__name__)
        in_place = list(options) == ["out"] and options["out"][0] is inputs[0]
        if name is None or method != "__call__" or (options and not in_place) or inputs[0] is self:
            _refuse(f"numpy.{ufunc.__name__}")
        return _apply(f"__i{name}__" if in_place else f"__{name}__", *inputs)

    def __array_function__(self, function: Callable[..., Any], *_: Any) -> NoReturn:
        _refuse(f"numpy.{function.__name__}")

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ not in _OF_TORCH or kwargs or len(args) < 2 or isinstance(args[0], Tensor):
            _refuse(f"PyTorch's {function.__name__}")
        return _apply(_OF_TORCH[function.__name__], *args)

    def __bool__(self: Any) -> bool:
        return bool(self._to_numpy("bool()"))

    def __int__(self: Any) -> int:
        return int(self._to_numpy("int()"))

    def __float__(self: Any) -> float:
        return float(self._to_numpy("float()"))


for _name, _member in vars(_Methods).items():
    if callable(_member) or isinstance(_member, property | classmethod):
        setattr(Tensor, _name, _member)
