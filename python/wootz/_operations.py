"""The operations of wootz/ops.hpp. They are native, and _operations.pyi states their types."""

from ._native.operations import *  # noqa: F403
from ._native.operations import __all__ as __all__
