"""From a module to an export, and from an export to the file that the importer reads."""

import contextlib
import copy
import inspect
import re
from typing import Any

import torch
from torch import fx
from torch._dynamo.exc import UserError
from torch._export.serde.serialize import SerializeError
from torch.utils import _pytree as pytree

from ._native import Error
from ._strides import KeepCopies
from ._structure import positional_keywords
from ._torchao import check_schemes

# How a guard or an error says that int() or float() may have fixed a formula of sizes.
_FIXED_FLOAT = re.compile(r"(math\.trunc\(|//).* == \d+|specialized (it )?to be (a )?(constant|static)")


def export_module(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    check_schemes(dict(module.named_parameters()))
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # It knows the examples by identity.
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, args, kwargs)  # type: ignore[no-untyped-call]
    # So does tracing, which would take an example for another input or for a weight that is the same object.
    args, kwargs = pytree.tree_map_only(
        torch.Tensor, lambda x: x.detach().requires_grad_(x.requires_grad), (args, kwargs)
    )
    program = _traced(module, args, kwargs, dynamic_shapes)
    # An export has its keywords in the order in which they were given.
    positional = positional_keywords(inspect.signature(module.forward), len(args), kwargs)
    program.graph_module.meta.setdefault("custom", {})["wootz_positional_keywords"] = positional
    return program


def _traced(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    """Only strict tracing follows int(n * 0.7), but it takes fewer models, so it is the second choice."""

    def trace(strict: bool) -> torch.export.ExportedProgram:
        with KeepCopies():
            return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=strict)

    try:
        program = trace(strict=False)
    except (UserError, ValueError) as error:
        if _FIXED_FLOAT.search(str(error)):
            with contextlib.suppress(Exception):
                return trace(strict=True)
        raise
    if any(_FIXED_FLOAT.search(guard) for guard in program._guards_code):
        with contextlib.suppress(Exception):
            return trace(strict=True)
    return program


def save(exported: torch.export.ExportedProgram, path: str) -> None:
    saved = copy.copy(exported)
    saved._example_inputs = _stand_ins(exported)
    copies: dict[int, torch.UntypedStorage] = {}
    saved._state_dict = {name: _on_cpu(x, copies) for name, x in exported.state_dict.items()}
    saved._constants = {name: _on_cpu(x, copies) for name, x in exported.constants.items()}
    try:
        torch.export.save(saved, path)
    except SerializeError as error:
        raise Error(_why_unsaveable(exported, error)) from error


def _stand_ins(exported: torch.export.ExportedProgram) -> Any:
    """Empty tensors that repeat as the examples do, which is all that the importer wants of those."""
    if exported.example_inputs is None:
        return None
    examples = [x for x in pytree.tree_leaves(exported.example_inputs) if isinstance(x, torch.Tensor)]
    stand_ins = {id(x): torch.empty(0, device="cpu") for x in examples}

    weights = {**exported.state_dict, **exported.constants}
    placeholders = exported.graph.find_nodes(op="placeholder")
    is_read: dict[int, bool] = {}
    names = {}
    for spec, node in zip(exported.graph_signature.input_specs, placeholders, strict=True):
        if spec.target in weights and (key := id(weights[spec.target])) in stand_ins:
            is_read[key] = is_read.get(key, False) or bool(node.users)
            names[key] = spec.target
    for key, name in names.items():
        if not is_read[key]:
            raise Error(
                f"the model was exported with its weight {name!r} as an example input, so its graph reads "
                "that input in place of the weight; export it again with a clone as the example"
            )
    return tuple(stand_ins[id(x)] for x in examples), {}


def _why_unsaveable(exported: torch.export.ExportedProgram, error: BaseException) -> str:
    graphs = [each.graph for each in exported.graph_module.modules() if isinstance(each, fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        if node.target is torch.ops.higher_order.flex_attention:
            return (
                "the model calls flex_attention, which PyTorch cannot save in an export and "
                "Wootz does not support; call scaled_dot_product_attention with the mask or bias as a "
                'tensor, or load a model of transformers with attn_implementation="sdpa"'
            )
    failed = re.match(r"Failed serializing node (\S+)", str(error))
    while error.__cause__ is not None:
        error = error.__cause__
    what = f"the operation {failed[1]!r} of this export" if failed else "this export"
    remedy = "; carry only tensors through it" if failed and failed[1].startswith("while_loop") else ""
    return f"PyTorch cannot save {what} for Wootz to read: {str(error).strip().splitlines()[0]}{remedy}"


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
