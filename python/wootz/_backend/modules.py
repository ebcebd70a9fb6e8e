"""The module that torch.compile was given, of which a graph may be only a part."""

import traceback

import torch
from torch._dynamo.eval_frame import OptimizedModule
from torch._dynamo.resume_execution import TORCH_DYNAMO_RESUME_IN_PREFIX
from torch._dynamo.symbolic_convert import InstructionTranslator


def module_names(graph: torch.fx.GraphModule) -> set[str] | None:
    """All that its modules may be called in this graph or another. None if a function is being compiled."""
    root = _compiled_module()
    if root is None:
        return None
    names = {name for name, _ in root.named_modules(remove_duplicate=False) if name}
    if _is_whole(graph, root):
        return names
    # After a graph break inside a submodule, names start from there.
    return {name.split(".", start)[-1] for name in names for start in range(name.count(".") + 1)}


def _compiled_module() -> torch.nn.Module | None:
    """Dynamo does not tell a backend, but it compiles within the module's call."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is OptimizedModule.__call__.__code__:
            return frame.f_locals["self"]._orig_mod  # type: ignore[no-any-return]
        if frame.f_code is torch.nn.Module._wrapped_call_impl.__code__:
            module: torch.nn.Module = frame.f_locals["self"]
            if module._compiled_call_impl is not None:
                return module
    return None


def _is_whole(graph: torch.fx.GraphModule, root: torch.nn.Module) -> bool:
    tracer = InstructionTranslator.current_tx()
    return (
        any(tracer.f_locals.get(name) is root for name in ("self", "fn"))
        and not tracer.f_code.co_name.startswith(TORCH_DYNAMO_RESUME_IN_PREFIX)
        and not graph.compile_subgraph_reason.graph_break  # type: ignore[union-attr]
    )
