"""Wootz beside ONNX Runtime, from the same files."""
