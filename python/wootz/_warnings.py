"""What Wootz warns of."""


class FallbackWarning(UserWarning):
    """A graph from torch.compile runs in PyTorch, or work for a GPU runs on the CPU. The message says why."""

    __module__ = "wootz"
