"""Runs the node tests that the onnx package has. docs/onnx-operators.md has the results."""
