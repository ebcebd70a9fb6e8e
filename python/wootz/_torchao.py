"""torchao keeps a quantised weight in a tensor subclass, whose codes and scales are plain tensors inside it.

An archive can hold such a weight only as a pickle, so each is replaced by those tensors.
"""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import torch
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from ._decomposition import copy_of
from ._native import Error

_CODE_DTYPES = (torch.int8, torch.uint8, torch.int32, torch.int64)
_SCALE_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def is_quantized(tensor: object) -> bool:
    return type(tensor).__module__.startswith("torchao.") and is_traceable_wrapper_subclass(tensor)


def parts_of(weight: Any) -> dict[str, torch.Tensor]:
    names, _ = weight.__tensor_flatten__()
    return {name: getattr(weight, name) for name in names}


def check_schemes(weights: Mapping[str, object]) -> None:
    """Refuses float8 and its kin by name, where tracing or saving would fail in obscure ways."""
    for name, weight in weights.items():
        for part in parts_of(weight).values() if is_quantized(weight) else ():
            if part.dtype not in (*_CODE_DTYPES, *_SCALE_DTYPES):
                raise Error(
                    f"the weight {name} is a {type(weight).__name__} that holds {part.dtype}, and Wootz "
                    "reads only integer codes; quantise that layer with Int8WeightOnlyConfig, "
                    "Int8DynamicActivationInt8WeightConfig or IntxWeightOnlyConfig, or not at all"
                )


def with_plain_weights(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Leaves its argument as it was."""
    weights = {**program.state_dict, **program.constants}
    if not any(map(is_quantized, weights.values())):
        return program
    check_schemes(weights)
    nodes = program.graph.find_nodes(op="placeholder")
    for spec, node in zip(program.graph_signature.input_specs, nodes, strict=True):
        if is_quantized(weights.get(spec.target or "")) and not all(map(_reads_plain_part, node.users)):
            return _traced_again(program, f"{spec.target}, a {type(node.meta['val']).__name__}")
    return _with_parts_as_inputs(program, weights)


def _reads_plain_part(node: torch.fx.Node) -> bool:
    reads_part = node.target is torch.ops.export.access_subclass_inner_tensor.default
    return reads_part and not is_traceable_wrapper_subclass(node.meta["val"])


def _with_parts_as_inputs(
    program: torch.export.ExportedProgram, weights: Mapping[str, Any]
) -> torch.export.ExportedProgram:
    """Much quicker than tracing the model again, and it keeps the graph as it is."""
    result = copy.copy(program)
    result._graph_module = copy_of(program.graph_module)
    result._state_dict = {name: x for name, x in program.state_dict.items() if not is_quantized(x)}
    result._constants = {name: x for name, x in program.constants.items() if not is_quantized(x)}
    graph = result.graph
    specs = []
    for spec, node in zip(
        program.graph_signature.input_specs, graph.find_nodes(op="placeholder"), strict=True
    ):
        weight = weights.get(spec.target or "")
        if not is_quantized(weight):
            specs.append(spec)
            continue
        for name, part in parts_of(weight).items():
            with graph.inserting_before(node):
                placeholder = graph.placeholder(f"{node.name}_{name}")
            placeholder.meta["val"] = getattr(node.meta["val"], name)
            for reader in [user for user in node.users if user.args[1] == name]:
                reader.replace_all_uses_with(placeholder)
                graph.erase_node(reader)
            target = f"{spec.target}.{name}"
            specs.append(
                InputSpec(InputKind.BUFFER, TensorArgument(placeholder.name), target, persistent=True)
            )
            result._state_dict[target] = part.detach()
        graph.erase_node(node)
    result._graph_signature = dataclasses.replace(program.graph_signature, input_specs=specs)
    result.graph_module.recompile()
    return result


def _traced_again(program: torch.export.ExportedProgram, weight: str) -> torch.export.ExportedProgram:
    """For an operator that a subclass takes over only below the level at which an export is traced."""
    unguarded = copy.copy(program)
    unguarded._guards_code = []  # PyTorch cannot follow every guard, and would drop the others.
    try:
        result: torch.export.ExportedProgram = unguarded.run_decompositions({})
    except Exception as error:
        raise Error(
            f"PyTorch cannot trace what the model does with the weight {weight} "
            f"({str(error).strip().partition(chr(10))[0]}); leave that layer unquantised"
        ) from error
    result._guards_code = result._guards_code + program._guards_code
    return result
