"""The backend of torch.compile, which PyTorch finds through an entry point. See docs/guides/jit.md."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .._native import Error, check_keep_wide
from .._torchao import is_quantized
from .._warnings import FallbackWarning
from .call import CompiledGraph
from .modules import module_names
from .options import Options, read_options
from .quantized import flattened, taking_parts


class Backend:
    __name__ = "wootz"

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def __call__(
        self,
        graph: torch.fx.GraphModule,
        examples: Sequence[Any],
        *,
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
        name: str | None = None,
    ) -> Callable[..., Any]:
        settings = read_options(options or {}, mode)
        if options and options.get("keep_wide") and (modules := module_names(graph)) is not None:
            check_keep_wide(settings.compiling, modules)
        if any(map(is_quantized, examples)):
            run = self._compile(taking_parts(graph), flattened(examples), settings)
            return lambda *arguments: run(*flattened(arguments))
        return self._compile(graph, examples, settings)

    def _compile(
        self, graph: torch.fx.GraphModule, examples: Sequence[Any], settings: Options
    ) -> Callable[..., Any]:
        def fall_back(reason: Error) -> Callable[..., Any]:
            self._report(reason, settings)
            return graph.forward

        try:
            return CompiledGraph(graph, examples, settings, fall_back).run
        except Error as reason:
            return fall_back(reason)

    def reset(self) -> None:
        """For torch.compiler.reset()."""
        self._warned.clear()

    def _report(self, reason: Error, options: Options) -> None:
        if options.strict:
            raise reason
        # Graph breaks and recompiles meet one cause many times.
        if str(reason) in self._warned:
            return
        warnings.warn(
            f"Wootz leaves a graph to PyTorch: {reason}\n"
            'Pass options={"strict": True} to torch.compile to make this an error.',
            FallbackWarning,
            stacklevel=1,
        )
        self._warned.add(str(reason))


backend = Backend()
