"""Wootz compiles PyTorch exports and ONNX files to fused native code, and runs them without PyTorch."""

from . import _devices, _operations, _tensor, trace_cache  # noqa: F401
from ._check import CheckResult, check
from ._compile import compile
from ._inference_session import InferenceSession, ModelMetadata, NodeArg
from ._jit import Jitted, jit
from ._llm import LLM, Tokenizer
from ._lowerings import register_lowering
from ._model import Model, load, set_threads
from ._native import Error, Tensor, arange, full, zeros
from ._native import version as __version__
from ._operations import *  # noqa: F403
from ._precision import PrecisionReport
from ._reply import Reply, ReplyStream
from ._session_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._warnings import FallbackWarning

_devices.add_nvidia_packages()

__all__ = [
    "LLM",
    "CheckResult",
    "Error",
    "ExecutionMode",
    "FallbackWarning",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Jitted",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "PrecisionReport",
    "Reply",
    "ReplyStream",
    "RunOptions",
    "SessionOptions",
    "Tensor",
    "Tokenizer",
    "__version__",
    "arange",
    "check",
    "compile",
    "full",
    "get_available_providers",
    "get_device",
    "jit",
    "load",
    "register_lowering",
    "set_default_logger_severity",
    "set_threads",
    "trace_cache",
    "zeros",
]
__all__ += _operations.__all__
