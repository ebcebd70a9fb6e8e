"""Single operators and short chains of them, beside eager PyTorch and Inductor."""
