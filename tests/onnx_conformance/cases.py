"""ONNX's node tests, and what became of each."""

import dataclasses
import enum
import os
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


class Verdict(enum.Enum):
    PASSED = "passed"
    WITH_EXAMPLES = "passed with example inputs"
    RANDOM = "random"
    ROUNDED = "rounded differently"
    REFUSED = "refused"
    WRONG = "wrong"


@dataclasses.dataclass(frozen=True)
class Result:
    verdict: Verdict
    reason: str = ""


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    operator: str  # For a function that is written out, that function.
    model: bytes
    inputs: dict
    outputs: list
    rtol: float
    atol: float

    @property
    def is_random(self) -> bool:
        """Its outputs are draws from NumPy's generator, which nothing else repeats."""
        return bool(re.match(r"test_(bernoulli|training_dropout(?!_zero_ratio))", self.name))


def as_array(value):
    """Sequences and optionals stay as they are."""
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.array(value, order="C") if isinstance(value, np.ndarray | np.generic) else value


def generate() -> list[Case]:
    with warnings.catch_warnings(action="ignore"):
        tests = {test.name: test for test in collect_testcases(None)}
    cases = []
    for name, test in sorted(tests.items()):
        [(inputs, outputs)] = test.data_sets
        original = tests.get(name.partition("_expanded")[0], test)
        feed = {port.name: as_array(x) for port, x in zip(test.model.graph.input, inputs, strict=True)}
        node = original.model.graph.node[-1]
        operator = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        model = test.model.SerializeToString()
        cases.append(Case(name, operator, model, feed, list(map(as_array, outputs)), test.rtol, test.atol))
    return cases


def all_cases(cache: Path) -> list[Case]:
    """Generating them takes seconds, so they are kept."""
    path = cache / f"cases-{onnx.__version__}.pickle"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(pickle.dumps(generate()))
        unfinished.replace(path)
    return pickle.loads(path.read_bytes())
