"""From a module to an export, and from an export to the file that the importer reads."""

import copy
from typing import Any

import torch
from torch._export.serde.serialize import SerializeError
from torch.utils import _pytree as pytree

from ._native import Error


def export_module(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # It knows the examples by identity.
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, args, kwargs)  # type: ignore[no-untyped-call]
    # So does tracing, which would take an example for another input or for a weight that is the same object.
    args, kwargs = pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad), (args, kwargs)
    )
    return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)


def save(exported: torch.export.ExportedProgram, path: str) -> None:
    # The examples would be pickled for nothing, and not every input can be.
    without_examples = copy.copy(exported)
    without_examples.example_inputs = None
    copies: dict[int, torch.UntypedStorage] = {}
    without_examples._state_dict = {name: _on_cpu(x, copies) for name, x in exported.state_dict.items()}
    without_examples._constants = {name: _on_cpu(x, copies) for name, x in exported.constants.items()}
    try:
        torch.export.save(without_examples, path)
    except SerializeError as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise Error(
            f"PyTorch cannot save this export for Wootz to read: {str(cause).strip().splitlines()[0]}\n"
            "Round a size with integers, as in (n + 2) // 3, and carry only tensors through a while_loop"
        ) from error


def _on_cpu(weight: Any, copies: dict[int, torch.UntypedStorage]) -> Any:
    """PyTorch would save only the elements of a view on a GPU, beside its offset in the whole storage."""
    if (
        type(weight) not in (torch.Tensor, torch.nn.Parameter)
        or not weight.is_cuda
        or weight.layout != torch.strided
    ):
        return weight
    storage = weight.untyped_storage()
    if storage.data_ptr() not in copies:
        whole = weight.detach().as_strided([storage.nbytes() // weight.element_size()], [1], 0)
        copies[storage.data_ptr()] = whole.cpu().untyped_storage()
    empty = torch.empty(0, dtype=weight.dtype, device="cpu")
    view = empty.set_(copies[storage.data_ptr()], weight.storage_offset(), weight.shape, weight.stride())
    return torch.nn.Parameter(view, weight.requires_grad) if isinstance(weight, torch.nn.Parameter) else view
