"""Tells a wrong result from one that is only rounded in other places than the test's."""

import numpy as np
import onnx
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from .cases import Case

NARROW = (TensorProto.FLOAT16, TensorProto.FLOAT)


def widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float64) if array.dtype in (np.float16, np.float32) else array


def unrounded_outputs(case: Case) -> list:
    """From ONNX's reference evaluator, with float64 in place of narrower floats."""
    model = onnx.load_from_string(case.model)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i in NARROW:
                attribute.i = TensorProto.DOUBLE
            elif attribute.t.data_type in NARROW:
                attribute.t.CopyFrom(
                    onnx.numpy_helper.from_array(widened(onnx.numpy_helper.to_array(attribute.t)))
                )
    return ReferenceEvaluator(model).run(None, {name: widened(x) for name, x in case.inputs.items()})


def is_as_accurate(case: Case, outputs: list) -> bool:
    """Whether each output's largest error is no more than that of the values that the test expects."""
    kinds = [[(x.dtype, x.shape) for x in side] for side in (outputs, case.outputs)]
    if kinds[0] != kinds[1] or any(x.dtype not in (np.float16, np.float32) for x in outputs):
        return False
    return all(
        np.abs(ours - exact).max() <= np.abs(theirs - exact).max()
        for ours, theirs, exact in zip(outputs, case.outputs, unrounded_outputs(case), strict=True)
    )
