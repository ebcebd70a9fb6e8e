"""Passing tensors of PyTorch, NumPy and other DLPack libraries to native code and back, without copies."""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._native import Error


class Runner:
    """Runs one entry point on a flat list of tensors."""

    def __init__(self, session: _native.Session, index: int, entry: _native.Entry) -> None:
        self._run = session.run
        self._index = index
        self._ports = entry.inputs
        self._bfloat16_outputs = [i for i, port in enumerate(entry.outputs) if port.dtype == "bfloat16"]

    def run(self, values: Sequence[Any], gives_numpy: bool = True) -> list[Any]:
        # Whoever has a torch tensor has imported torch.
        torch: Any = sys.modules.get("torch")
        inputs = list(values)
        for i, value in enumerate(values):
            if type(value) is np.ndarray and value.dtype.isbuiltin == 1:
                continue
            if torch is not None and isinstance(value, torch.Tensor):
                gives_numpy = False
                inputs[i] = _from_torch(torch, value)
            else:
                inputs[i] = _from_other(value)

        bfloat16 = _numpy_bfloat16() if gives_numpy and self._bfloat16_outputs else None
        # A number in place of the outputs says which input could not be read in place.
        while isinstance(outputs := self._run(self._index, inputs, gives_numpy), int):
            inputs[outputs] = _readable_copy(inputs[outputs], values[outputs], self._ports[outputs])

        if not gives_numpy:
            return [torch.from_dlpack(capsule) for capsule in outputs]
        for i in self._bfloat16_outputs:
            outputs[i] = outputs[i].view(bfloat16)
        return outputs


def _from_torch(torch: Any, tensor: Any) -> Any:
    # Quicker than __dlpack__, and it takes tensors that require gradients, but it ignores a pending negation.
    try:
        return torch.utils.dlpack.to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor)
    except (RuntimeError, BufferError):
        return None


def _from_other(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        return value if hasattr(value, "__dlpack__") else None
    array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        return (array.view(np.uint16),)
    return array


def _readable_copy(attempt: Any, value: Any, port: _native.Port) -> Any:
    """Copies a NumPy array whose byte order or strides DLPack cannot describe. Anything else is an error."""
    if isinstance(attempt, np.ndarray) and attempt.dtype.name == port.dtype and not port.mutated:
        plain = np.require(attempt, port.dtype, ["C_CONTIGUOUS", "ALIGNED"])
        if plain is not attempt:
            return plain

    details = [str(getattr(value, name)) for name in ("dtype", "layout", "device") if hasattr(value, name)]
    came = type(value).__name__ + (f" ({', '.join(details)})" if details else "")
    raise Error(f"input {port.name!r} must be a {port.type} tensor or array in CPU memory, but is {came}")


def _numpy_bfloat16() -> Any:
    try:
        return importlib.import_module("ml_dtypes").bfloat16
    except ImportError:
        raise Error(
            "the model returns bfloat16, which NumPy lacks; install ml_dtypes, or pass torch tensors"
        ) from None
