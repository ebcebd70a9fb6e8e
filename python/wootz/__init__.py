"""Wootz compiles PyTorch exports to fused native code, and runs them without PyTorch."""

from ._check import CheckResult, check
from ._compile import compile
from ._model import Model, load, set_threads
from ._native import Error
from ._native import version as __version__
from ._warnings import FallbackWarning

__all__ = [
    "CheckResult",
    "Error",
    "FallbackWarning",
    "Model",
    "__version__",
    "check",
    "compile",
    "load",
    "set_threads",
]
