"""The backend of torch.compile, which PyTorch finds through an entry point. See docs/torch-compile.md."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .._native import Error
from .._torchao import is_quantized
from .._warnings import FallbackWarning
from .call import CompiledGraph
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
        if any(map(is_quantized, examples)):
            run = self(taking_parts(graph), flattened(examples), options=options, mode=mode)
            return lambda *arguments: run(*flattened(arguments))
        settings = read_options(options or {}, mode)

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
