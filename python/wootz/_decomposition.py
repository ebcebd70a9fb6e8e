"""Rewrites the operators that the importer lacks in terms of those that it has, and touches no others.

Each is traced on its own and spliced into the graph. run_decompositions() would trace the whole model
again, break up its in-place operators and lose its guards.
"""

import contextlib
import copy
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensorMode, is_fake
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from . import _native
from ._arithmetic import spell_out_arithmetic, unsaveable
from ._lowerings import registered
from ._native import Error

aten = torch.ops.aten
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# A constant in a decomposition is spelt out element by element.
_LARGEST_CONSTANT = 256
# A key of a node's `meta`, in a graph that has no regions for autocast.
UNDER_AUTOCAST = "wootz_under_autocast"


class _NoDecomposition(Exception):
    """The operator stays, for the importer to refuse by the name that the user knows."""


def decomposed(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """Leaves its argument as it was."""
    if not any(_lacking(program.graph_module)) and not any(unsaveable(program.graph_module)):
        return program
    result = copy.copy(program)
    result._graph_module = copy_of(program.graph_module)
    decompose(result.graph_module, may_guard=False)
    return result


def copy_of(module: fx.GraphModule) -> fx.GraphModule:
    """A plain copy renames nodes such as `input`, which the signature knows by their names."""
    copied = copy.deepcopy(module)
    for name, original in module.named_modules():
        twin = copied.get_submodule(name)
        if isinstance(original, fx.GraphModule) and isinstance(twin, fx.GraphModule):
            for new, old in zip(twin.graph.nodes, original.graph.nodes, strict=True):
                new.name = old.name
    return copied


def decompose(module: fx.GraphModule, *, may_guard: bool) -> None:
    """`may_guard` says that whoever calls the graph checks new conditions on its sizes, as Dynamo does."""
    spell_out_arithmetic(module)
    nodes = list(_lacking(module))
    if not nodes:
        return
    values = pytree.tree_leaves([node.meta.get("val") for node in (*nodes, *module.graph.nodes)])
    fake_mode = (
        next((value.fake_mode for value in values if hasattr(value, "fake_mode")), None) or FakeTensorMode()
    )
    decomposer = _Decomposer(fake_mode, may_guard)
    for node in nodes:
        with contextlib.suppress(_NoDecomposition):
            decomposer.replace(node, [])
    for each in module.modules():
        if isinstance(each, fx.GraphModule):
            each.recompile()


def _lacking(module: fx.GraphModule) -> Iterator[fx.Node]:
    for node in module.graph.nodes:
        # Autocast would treat the parts of an operator otherwise than the whole.
        is_autocast_region = node.target is torch.ops.higher_order.wrap_with_autocast and node.args[2]
        if is_autocast_region or UNDER_AUTOCAST in node.meta:
            continue
        if isinstance(node.target, OpOverload):
            if node.target in registered or not _native.has_lowering(str(node.target)):
                yield node
        else:
            for operand in node.all_input_nodes:
                inner = getattr(module, str(operand.target), None) if operand.op == "get_attr" else None
                if isinstance(inner, fx.GraphModule):
                    yield from _lacking(inner)


def _definition(target: OpOverload) -> Callable[..., Any]:
    if "backward" in str(target) or torch.Tag.inplace_view in target.tags:
        raise _NoDecomposition
    if _is_composite(target):  # This is what eager mode runs.
        return functools.partial(_run_composite, target)
    # The table's functions are often written in "prims", each of which knows its ATen operator.
    function: Callable[..., Any] | None = getattr(target, "impl_aten", decomposition_table.get(target))
    if function is None:
        raise _NoDecomposition
    return function


def _is_composite(target: OpOverload) -> bool:
    has = target.has_kernel_for_dispatch_key
    return has(_COMPOSITE) and not has(torch._C.DispatchKey.CPU)


def _run_composite(target: OpOverload, /, *args: Any, **kwargs: Any) -> Any:
    with torch._C.DisableTorchFunction():  # Or the tracer would take the call for the operator itself.
        return target.decompose(*args, **kwargs)


class _Decomposer:
    def __init__(self, fake_mode: FakeTensorMode, may_guard: bool) -> None:
        self._fake_mode = fake_mode
        self._may_guard = may_guard

    def replace(self, node: fx.Node, within: Sequence[OpOverload]) -> None:
        """Changes nothing if it raises. `within` are the operators whose decompositions led here."""
        target = node.target
        assert isinstance(target, OpOverload)
        if target in within:
            raise _NoDecomposition
        is_users = target in registered
        function = registered[target] if is_users else _definition(target)
        try:
            parts = self._trace(function, node)
            _require_same_types(parts, node)
            for constant in parts.graph.find_nodes(op="get_attr"):
                self._spell_out(constant, getattr(parts, constant.target))
        except Exception as error:
            problem = f"{type(error).__name__}: {error}".splitlines()[0]
            if is_users:
                raise Error(f"the lowering registered for {target} fails: {problem}") from error
            raise _NoDecomposition from error

        for part in list(_lacking(parts)):
            with contextlib.suppress(_NoDecomposition) if is_users else contextlib.nullcontext():
                self.replace(part, [*within, target])
        may_alias = any(result.alias_info for result in target._schema.returns)
        _splice(parts, node, is_new=not may_alias and (is_users or not _is_composite(target)))

    def _trace(self, function: Callable[..., Any], node: fx.Node) -> fx.GraphModule:
        """The graph takes the node's operands, and gives a list."""
        operands = node.all_input_nodes

        def call(*values: Any) -> list[Any]:
            args, kwargs = fx.map_arg((node.args, node.kwargs), dict(zip(operands, values, strict=True)).get)
            # Some decompositions change a list that they are given, which a graph's lists forbid.
            return pytree.tree_leaves(
                function(*(list(x) if isinstance(x, list) else x for x in args), **kwargs)
            )

        with (
            torch.inference_mode(False),
            torch.no_grad(),
            torch._C._DisableAutocast(),
            self._fake_mode,
            enable_python_dispatcher(),
            self._for_all_sizes(),
        ):
            parts = make_fx(call, pre_dispatch=True)(*(operand.meta["val"] for operand in operands))
        parts.graph.eliminate_dead_code()
        return parts

    @contextlib.contextmanager
    def _for_all_sizes(self) -> Iterator[None]:
        """Raises if what is traced holds only for some sizes, since nothing would check that."""
        sizes = self._fake_mode.shape_env
        if sizes is None:
            yield
            return
        guards, assertions = len(sizes.guards), sizes.num_deferred_runtime_asserts
        # Where PyTorch can stop before it records a guard, the user's export is spared that too.
        stop_early = None if self._may_guard else getattr(sizes, "error_on_new_guards", None)
        with sizes.ignore_fresh_unbacked_symbols(), (stop_early or contextlib.nullcontext)():
            yield
        has_new_guards = len(sizes.guards) > guards and not self._may_guard
        if has_new_guards or sizes.num_deferred_runtime_asserts > assertions:
            raise ValueError("it depends on the value of a dynamic size")

    def _spell_out(self, node: fx.Node, constant: Any) -> None:
        if (
            not isinstance(constant, torch.Tensor)
            or is_fake(constant)
            or constant.numel() > _LARGEST_CONSTANT
        ):
            raise ValueError("it holds control flow or a large tensor; make the tensor an argument")
        values, shape = constant.flatten().tolist(), constant.shape
        like: dict[str, Any] = {"dtype": constant.dtype, "device": constant.device}
        parts = self._trace(
            lambda: torch.stack([torch.full((), x, **like) for x in values]).view(shape), node
        )
        node.meta["val"] = _results(parts)[0].meta["val"]
        _splice(parts, node, is_new=True)


def _results(parts: fx.GraphModule) -> list[Any]:
    return pytree.tree_leaves(parts.graph.output_node().args)


def _require_same_types(parts: fx.GraphModule, node: fx.Node) -> None:
    """The importer compares the sizes, which may be symbols."""

    def types(values: list[Any]) -> list[str]:
        return [f"{x.dtype} of rank {x.ndim}" if isinstance(x, torch.Tensor) else repr(x) for x in values]

    given = types([x.meta["val"] if isinstance(x, fx.Node) else x for x in _results(parts)])
    recorded = types(pytree.tree_leaves(node.meta.get("val")))
    if given != recorded:
        raise TypeError(f"it gives {', '.join(given)} where the operator gives {', '.join(recorded)}")


def _splice(parts: fx.GraphModule, node: fx.Node, *, is_new: bool) -> None:
    """`is_new` says that the node's results share memory with nothing, whatever the parts' do."""
    graph = node.graph
    source: dict[str, Any] = {
        key: node.meta[key] for key in ("stack_trace", "nn_module_stack") if key in node.meta
    }
    copies = dict(zip(parts.graph.find_nodes(op="placeholder"), node.all_input_nodes, strict=True))
    is_list = isinstance(node.meta.get("val"), list | tuple)
    if is_list and any(user.target is not operator.getitem for user in node.users):
        raise _NoDecomposition
    holders: list[tuple[fx.Node, Any]] = (
        [(user, user.args[1]) for user in node.users] if is_list else [(node, 0)]
    )

    with graph.inserting_before(node):
        for part in parts.graph.nodes:
            if part.op == "call_function":
                copies[part] = graph.node_copy(part, copies.__getitem__)
                copies[part].meta = {"val": part.meta.get("val"), **source}
        for holder, index in holders:
            result = _results(parts)[index]
            if result is None:
                holder.replace_all_uses_with(None)  # type: ignore[arg-type]
                continue
            # It takes over the name, by which the signature knows it, and the strides that eager gives.
            heir = graph.call_function(
                aten.clone.default if is_new else aten.alias.default, (copies[result],)
            )
            heir.name, heir.meta = holder.name, {"val": holder.meta["val"], **source}
            holder.replace_all_uses_with(heir)
    for old in (*node.users, node):
        graph.erase_node(old)
