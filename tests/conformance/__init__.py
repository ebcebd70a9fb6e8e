"""Wootz against PyTorch's OpInfo database: export, compile, compare. See docs/operators.md."""
