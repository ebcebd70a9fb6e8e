"""The graphs that are left to PyTorch whatever their operators. Each check raises Error."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from .._native import Error
from .aliasing import owner

_GRADIENTS = (
    "it needs gradients, and Wootz is for inference; call it under torch.no_grad() or torch.inference_mode()"
)


def example(node: fx.Node) -> Any:
    """Dynamo's fake value of a node, as the whole graph leaves it."""
    return node.meta.get("example_value")


def device_of(graph: fx.Graph) -> torch.device:
    """The GPU that Dynamo's graph has tensors on, or else the CPU."""
    devices = sorted({tensor.device for tensor in _tensors(*graph.nodes) if not tensor.is_cpu}, key=str)
    for device in devices:
        if device.type != "cuda" or torch.version.hip:
            raise Error(
                f"it has a tensor on {device}, and Wootz runs on CPUs and NVIDIA GPUs; move the model"
            )
    if len(devices) > 1:
        raise Error(f"it has tensors on {devices[0]} and {devices[1]}, and Wootz runs a graph on one GPU")
    return devices[0] if devices else torch.device("cpu")


def check_dynamo_graph(graph: fx.Graph, examples: Sequence[Any]) -> None:
    for node, real in zip(graph.find_nodes(op="placeholder"), examples, strict=True):
        _check_input(node, real)

    switches = graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    if switches and switches[-1].args[0] != torch.is_grad_enabled():
        raise Error("it leaves gradients switched on or off; switch them in a `with` block")

    inputs = {id(tensor) for tensor in _tensors(*graph.find_nodes(op="placeholder"))}
    for result in _tensors(*graph.output_node().all_input_nodes):
        # A view of a parameter says that it requires gradients even when it was made with them off.
        is_new = id(result) not in inputs
        if is_new and result.requires_grad and (result._base is None or _records_history(graph)):
            raise Error(_GRADIENTS)


def check_aten_graph(graph: fx.Graph, original: fx.Graph, written: Sequence[int]) -> None:
    targets = [node for i, node in enumerate(original.find_nodes(op="placeholder")) if i in written]
    if any(tensor.requires_grad for tensor in _tensors(*targets)) and _records_history(original):
        raise Error(_GRADIENTS)
    # Dynamo does not guard where an input starts in its storage.
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.as_strided.default):
        if len(node.args) > 3 and owner(node).op == "placeholder":
            raise Error("it addresses the storage of an input with as_strided; clone the input first")


def _tensors(*nodes: fx.Node) -> Iterator[torch.Tensor]:
    values = pytree.tree_leaves([example(node) for node in nodes])
    return (value for value in values if isinstance(value, torch.Tensor))


def _check_input(node: fx.Node, real: Any) -> None:
    fake = example(node)
    if isinstance(fake, int | torch.SymInt):
        return
    if type(real) not in (torch.Tensor, torch.nn.Parameter):
        raise Error(
            f"its input {node.name} is a {type(real).__name__}; Wootz takes plain tensors and numbers"
        )
    if real.layout != torch.strided or torch._C._functorch.is_functorch_wrapped_tensor(real):
        raise Error(f"its input {node.name} is not a dense tensor in memory")
    after = [size if isinstance(size, int) else size.node.hint for size in (*fake.shape, *fake.stride())]
    before = (*real.shape, *real.stride())
    if len(after) != len(before) or any(
        new not in (old, None) for new, old in zip(after, before, strict=True)
    ):
        raise Error(f"it changes the shape or strides of its input {node.name}; take a view instead")


def _records_history(graph: fx.Graph) -> bool:
    is_on = torch.is_grad_enabled()
    for node in graph.nodes:
        if node.target is torch._C._set_grad_enabled:
            is_on = node.args[0]
        elif is_on and node.op != "output" and any(x.requires_grad for x in _tensors(*node.all_input_nodes)):
            return True
    return False
