"""Wootz against PyTorch's OpInfo database. See docs/reference/pytorch-operators.md."""
