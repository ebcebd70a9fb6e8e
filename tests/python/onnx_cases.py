"""An ONNX graph with one call's inputs, for tests that count what a compile makes of it."""

import collections
import re

import numpy as np
import onnx
from onnx_models import Graph, onnx_runtime, reference_evaluator
from test_weight_sizes import saved

import wootz


class Case(Graph):
    def __init__(self, opset=21):
        super().__init__(opset)
        self.feed, self.outputs = {}, []

    def given(self, array, shape=None):
        """An input, which has this array's shape unless another is declared."""
        name = self.input(array.dtype, shape or array.shape)
        self.feed[name] = np.asarray(array)
        return name

    def output(self, *names):
        self.outputs += names

    def save(self, folder):
        onnx.save(self.model(*self.outputs), folder / "model.onnx")
        return folder / "model.onnx"

    def by_reference(self, feed=None):
        with np.errstate(all="ignore"):
            return reference_evaluator(self.model(*self.outputs))((feed or self.feed).values())

    def by_runtime(self):
        return onnx_runtime(self.model(*self.outputs))(self.feed.values())


def in_runtime(path):
    """Gives a function that runs a file in ONNX Runtime."""
    model = onnx.load(path)
    run = onnx_runtime(model)
    return lambda feed: run([feed[port.name] for port in model.graph.input])


class Compiled:
    """A compiled file, with what its last IR and its package hold."""

    def __init__(self, path, folder, **options):
        self.folder = folder
        self.model = wootz.compile(path, keep_intermediate=True, dump_dir=folder / "dumps", **options)
        self.text = max(self.model.dump_folder.rglob("*.wir")).read_text()
        kinds = "matmul|conv|quantized_product|block_matmul|block_rows|attention"
        self.products = collections.Counter(re.findall(rf"= ({kinds}) ", self.text))
        self.steps = len(set(re.findall(r" kernel (%\d+)", self.text)))

    def __call__(self, feed):
        results = self.model(**feed)
        if isinstance(results, dict):
            return list(results.values())
        return list(results) if isinstance(results, tuple | list) else [results]

    def package(self):
        return saved(self.model, self.folder / "model.wootz")
