"""Runs the node tests that the onnx package has. docs/reference/onnx-operators.md has the results."""
