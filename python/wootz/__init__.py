"""Wootz compiles PyTorch exports to fused native code, and runs them without PyTorch."""

from ._compile import compile
from ._model import Model, load, set_threads
from ._native import Error
from ._native import version as __version__

__all__ = ["Error", "Model", "__version__", "compile", "load", "set_threads"]
