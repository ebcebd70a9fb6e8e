"""Builds small ONNX models, and compares Wootz with ONNX Runtime or with ONNX's reference evaluator.

g = Graph(opset=18)
x = g.input("float32", ["n", 4])
model = g.model(g.Softmax(x, axis=0), *g.Split(x, [1, 3], axis=1, outputs=2))
check(model, [random(3, 4)], [random(0, 4)])
"""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import wootz
from wootz import _native


class Graph:
    """Has a method for each operator, whose keywords are attributes, and which gives its output's name.

    An input is a name, None to leave it out, or a constant, in which Python's floats are float32.
    """

    def __init__(self, opset=21):
        self.opsets = {"": opset}
        self.inputs, self.nodes, self.initializers = [], [], []

    def input(self, dtype, shape, name=None):
        """A size is a number, a name, or None."""
        name = name or f"input{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def constant(self, value):
        array = np.asarray(value)
        if array.dtype == np.float64 and not hasattr(value, "dtype"):
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"constant{len(self.initializers)}"))
        return self.initializers[-1].name

    def node(self, op_type, *inputs, outputs=1, domain="", **attributes):
        names = [x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs]
        results = [f"{op_type}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.opsets.setdefault(domain, 1)
        self.nodes.append(helper.make_node(op_type, names, results, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *inputs, **attributes: self.node(op_type, *inputs, **attributes)

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def random(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def _taking_lists(model, run):
    """Each of the four runners below gives a function from a list of inputs to a list of outputs."""
    names = [port.name for port in model.graph.input]
    return lambda inputs: run({name: np.asarray(x) for name, x in zip(names, inputs, strict=True)})


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return _taking_lists(model, lambda feed: session.run(None, feed))


def reference_evaluator(model):
    evaluator = ReferenceEvaluator(model)
    return _taking_lists(model, lambda feed: evaluator.run(None, feed))


def compiled(model):
    session = wootz.InferenceSession(model.SerializeToString())
    return _taking_lists(model, lambda feed: session.run(None, feed))


def imported(model, feed=None):
    """The graph before any pass, which prints as IR text. None if it needs a feed, and has none."""
    return _native.OnnxFile(model.SerializeToString(), False, lambda stage: None).import_graph(feed)


def interpreted(model):
    """Runs the imported graph in the interpreter, so no kernel is compiled."""
    graph = imported(model)
    return _taking_lists(model, lambda feed: (graph or imported(model, feed)).interpret(feed))


def check(model, *calls, run=compiled, reference=onnx_runtime, rtol=1e-4, atol=1e-5):
    """Each call is a list of inputs."""
    ours, theirs = run(model), reference(model)
    for inputs in calls:
        for port, actual, expected in zip(model.graph.output, ours(inputs), theirs(inputs), strict=True):
            where = f"{port.name}, for inputs of the shapes {[np.shape(x) for x in inputs]}"
            if np.issubdtype(expected.dtype, np.floating):
                np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=where, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, err_msg=where, strict=True)
