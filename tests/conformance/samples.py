"""The samples of an OpInfo entry, each with what eager PyTorch makes of it."""

import copy
import dataclasses
import random
import re
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

ENTRIES = {entry.full_name: entry for entry in op_db}


def names_with(dtype: torch.dtype) -> list[str]:
    return sorted(name for name, entry in ENTRIES.items() if dtype in entry.supported_dtypes("cpu"))


class Sample:
    def __init__(self, entry: Any, index: int, given: Any) -> None:
        self.entry = entry
        self.index = index
        self.args, self.kwargs = (given.input, *given.args), given.kwargs
        self._leaves, self._nesting = pytree.tree_flatten((self.args, self.kwargs))

    def inputs(self) -> list[torch.Tensor]:
        """Copies of every tensor among the arguments, with their strides."""
        return [copy.deepcopy(leaf.detach()) for leaf in self._leaves if isinstance(leaf, torch.Tensor)]

    def call(self, inputs: list[torch.Tensor]) -> list[Any]:
        rest = iter(inputs)
        leaves = [next(rest) if isinstance(leaf, torch.Tensor) else leaf for leaf in self._leaves]
        args, kwargs = pytree.tree_unflatten(leaves, self._nesting)
        return pytree.tree_leaves(self.entry.op(*args, **kwargs))

    def draws(self) -> bool:
        """Whether PyTorch takes random numbers for it."""
        with _NoticingDraws() as mode:
            self.call(self.inputs())
        return mode.has_drawn

    def __str__(self) -> str:
        args, kwargs = pytree.tree_map_only(torch.Tensor, _Described, (self.args, self.kwargs))
        text = ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())])
        return f"sample {self.index} ({re.sub(r' at 0x[0-9a-f]+', '', text)})"


class _NoticingDraws(TorchDispatchMode):
    """Looks around each operator, since OpInfo's wrappers put the generator back."""

    has_drawn = False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = torch.get_rng_state()
        result = operator(*args, **kwargs or {})
        self.has_drawn |= not torch.equal(before, torch.get_rng_state())
        return result


@dataclasses.dataclass
class _Described:
    tensor: torch.Tensor

    def __repr__(self) -> str:
        x = self.tensor
        strides = f" by {list(x.stride())}" if x.layout == torch.strided and not x.is_contiguous() else ""
        return f"{str(x.dtype).removeprefix('torch.')}{list(x.shape)}{strides}"


def samples_of(name: str, dtype: torch.dtype) -> list[Sample]:
    """The same on every run."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    entry = ENTRIES[name]
    return [Sample(entry, index, given) for index, given in enumerate(entry.sample_inputs("cpu", dtype))]
