"""The operations on tensors. They are native, and _operations.pyi states their types."""

from ._native.operations import *  # noqa: F403
