"""Runs cases, in the interpreter or compiled, and compares their outputs as ONNX's own runner does."""

import tempfile
from pathlib import Path

import numpy as np
from onnx.backend.test.runner import Runner

import wootz
from wootz import _native

from .cases import Case, Result, Verdict
from .rounding import is_as_accurate


def compare(case: Case, outputs: list, verdict: Verdict) -> Result:
    expected = case.outputs
    if case.is_random:
        verdict = Verdict.RANDOM
        expected, outputs = ([np.zeros_like(x) for x in side] for side in (expected, outputs))
    try:
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
    except AssertionError as error:
        verdict = Verdict.ROUNDED if is_as_accurate(case, outputs) else Verdict.WRONG
        return Result(verdict, " ".join(str(error).split()))
    return Result(verdict)


def imported(case: Case) -> tuple["_native.ImportedGraph", Verdict]:
    """With the verdict that it gets if it is right."""
    file = _native.OnnxFile(case.model, False, lambda stage: None)
    if graph := file.import_graph(None):
        return graph, Verdict.PASSED
    return file.import_graph(case.inputs), Verdict.WITH_EXAMPLES


def interpret(case: Case) -> Result:
    """An error is a refusal only if it comes from reading or importing the model."""
    try:
        graph, verdict = imported(case)
    except wootz.Error as error:
        return Result(Verdict.REFUSED, str(error))
    try:
        return compare(case, graph.interpret(case.inputs), verdict)
    except wootz.Error as error:
        return Result(Verdict.WRONG, str(error))


def compile_together(cases: list[Case]) -> list[Result]:
    """As the entry points of one model, which saves starting the C++ compiler for each."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {case.name: Path(folder, f"{case.name}.onnx") for case in cases}
        for case in cases:
            paths[case.name].write_bytes(case.model)
        pairs = [(case, imported(case)[1]) for case in cases]
        examples = {case.name: case.inputs for case, verdict in pairs if verdict is Verdict.WITH_EXAMPLES}
        model = wootz.compile(paths, examples or None)
    results = []
    for case, verdict in pairs:
        outputs = model.entry(case.name)(**case.inputs)
        results.append(
            compare(case, list(outputs) if isinstance(outputs, tuple | list) else [outputs], verdict)
        )
    return results


def judge(cases: list[Case], compiles: bool) -> dict[str, Result]:
    """What the interpreter gets right must be right when it is compiled too."""
    results = {case.name: interpret(case) for case in cases}
    right = [case for case in cases if results[case.name].verdict not in (Verdict.REFUSED, Verdict.WRONG)]
    if compiles and right:
        compiled = compile_together(right)
        results.update(zip((case.name for case in right), compiled, strict=True))
    return results
