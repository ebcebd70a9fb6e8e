"""From Dynamo's graph of Python calls to a graph of ATen operators, as torch.export would record them."""

import dataclasses
import re
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from .._decomposition import UNDER_AUTOCAST
from .._native import Error
from .aliasing import written
from .limits import check_aten_graph, check_dynamo_graph, device_of, example

_READ_DATA = torch._C._autograd._get_data_attr  # type: ignore[attr-defined]
_ENTER_AUTOCAST = torch.amp.autocast_mode._enter_autocast
_EXIT_AUTOCAST = torch.amp.autocast_mode._exit_autocast
# They change nothing in a graph that needs no gradients.
_MODE_SWITCHES = {
    torch._C._set_grad_enabled,
    torch.autograd.grad_mode._enter_inference_mode,
    torch.autograd.grad_mode._exit_inference_mode,
}


@dataclasses.dataclass
class Capture:
    module: fx.GraphModule
    # A placeholder for each argument of a call, and then for each of `attributes`.
    inputs: list[fx.Node]
    # The tensors that the graph holds itself.
    attributes: list[torch.Tensor]
    # The positions of the inputs that the graph writes to.
    written: list[int]
    # Each a node or a constant. Two that are one object in PyTorch are one node.
    results: list[Any]


def capture(graph: fx.GraphModule, examples: Sequence[Any]) -> Capture:
    """Raises Error if the graph is not for Wootz."""
    check_dynamo_graph(graph.graph, examples)
    placeholders = graph.graph.find_nodes(op="placeholder")
    fakes = [example(node) for node in placeholders]
    module, same_as = _trace(graph, fakes)
    inputs = module.graph.find_nodes(op="placeholder")
    for node, original in zip(inputs, placeholders, strict=True):
        node._rename(original.name)
    attributes = _lift_attributes(module, inputs)
    for node in module.graph.nodes:
        _keep_only_source(node)
    _mark_autocast(module.graph, {"cpu", device_of(graph.graph).type})
    targets = written(module.graph)
    positions = [position for position, node in enumerate(inputs) if node in targets]
    check_aten_graph(module.graph, graph.graph, positions)

    nodes = [*inputs[: len(fakes)], *module.graph.output_node().args[0]]  # type: ignore[misc]
    return Capture(module, inputs, attributes, positions, [nodes[position] for position in same_as])


class _Interpreter(fx.Interpreter):
    def __init__(self, graph: fx.GraphModule, cleanup: ExitStack) -> None:
        super().__init__(graph)
        self._cleanup = cleanup

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target is _READ_DATA:  # Tracing would not see it.
            return args[0].detach()
        if target is _ENTER_AUTOCAST:  # An error must not leave it on.
            region = self._cleanup.enter_context(ExitStack())
            region.enter_context(torch.autocast(*args))
            return region
        if target is _EXIT_AUTOCAST:
            return args[0].close()
        return None if target in _MODE_SWITCHES else super().call_function(target, args, kwargs)


def _trace(graph: fx.GraphModule, fakes: list[Any]) -> tuple[fx.GraphModule, list[int]]:
    """Also gives, for each result, the first of the inputs and results that is the same object."""
    same_as: list[int] = []

    def run(*inputs: Any) -> Any:
        with ExitStack() as cleanup:
            results = _Interpreter(graph, cleanup).run(*inputs)
        first: dict[int, int] = {}
        places = [first.setdefault(id(value), place) for place, value in enumerate((*inputs, *results))]
        same_as.extend(places[len(inputs) :])
        return results

    values = pytree.tree_leaves([example(node) for node in graph.graph.nodes])
    fake_mode = next((value.fake_mode for value in values if hasattr(value, "fake_mode")), nullcontext())
    try:
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            fake_mode,
            enable_python_dispatcher(),
            fx.traceback.preserve_node_meta(),
        ):
            # Before dispatch, linear layers, norms and attention are still whole.
            return make_fx(run, pre_dispatch=True)(*fakes), same_as
    except Exception as error:
        raise Error(f"PyTorch cannot trace it to ATen operators: {first_line(error)}") from error


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def _lift_attributes(module: fx.GraphModule, inputs: list[fx.Node]) -> list[torch.Tensor]:
    tensors = []
    for node in module.graph.find_nodes(op="get_attr"):
        value = fx.graph_module._get_attr(module, node.target)
        if isinstance(value, torch.Tensor):
            if is_fake(value) or torch._C._functorch.is_functorch_wrapped_tensor(value):
                raise Error("it uses a transform of torch.func, or another call that tracing cannot follow")
            inputs.append(replace_by_input(node))
            tensors.append(value)
    return tensors


def replace_by_input(node: fx.Node) -> fx.Node:
    with node.graph.inserting_before(next(iter(node.graph.nodes))):
        placeholder = node.graph.placeholder(node.name)
    placeholder.meta["val"] = node.meta["val"]
    node.replace_all_uses_with(placeholder)
    node.graph.erase_node(node)
    return placeholder


def _mark_autocast(graph: fx.Graph, devices: set[str]) -> None:
    """Replaces the calls that enter and leave autocast by a mark on each operation for which it is on."""
    regions = [{device: torch.is_autocast_enabled(device) for device in devices}]
    switches = []
    for node in graph.nodes:
        if node.target is _ENTER_AUTOCAST:
            device, _, is_on, *_ = node.args
            regions.append(regions[-1] | {device: is_on} if device in devices else regions[-1])
            switches.append(node)
        elif node.target is _EXIT_AUTOCAST:
            regions.pop()
            switches.append(node)
        elif node.op == "call_function" and any(regions[-1].values()):
            node.meta[UNDER_AUTOCAST] = True
    for node in reversed(switches):
        graph.erase_node(node)


def _keep_only_source(node: fx.Node) -> None:
    """Drops what would be serialised for nothing, and spells module paths as named_modules() does."""
    modules = node.meta.get("nn_module_stack")
    node.meta = {key: node.meta[key] for key in ("val", "stack_trace") if key in node.meta}
    if modules:
        source, _ = list(modules.values())[-1]
        node.meta["nn_module_stack"] = {"innermost": (_module_path(source), "")}


def _module_path(source: str) -> str:
    """From "L['self']._modules['layers'][0].fc" to "layers.0.fc"."""
    parts = [part for part in re.findall(r"\w+", source)[1:] if part != "_modules"]
    return ".".join(parts[1:] if parts[:1] in (["self"], ["fn"]) else parts)
