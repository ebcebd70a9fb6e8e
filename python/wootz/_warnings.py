"""What Wootz warns of."""


class FallbackWarning(UserWarning):
    """A graph from torch.compile runs in PyTorch. The message says why."""

    __module__ = "wootz"
