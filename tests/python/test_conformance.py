"""Which operators the importer has, and a fixed sample of the run over PyTorch's OpInfo database."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from exhaustive import sampled

import wootz
from tests.conformance.comparison import difference
from tests.conformance.samples import samples_of
from wootz import _native

NATIVE = ["add", "bernoulli", "div.floor_rounding", "empty", "gather", "nn.functional.layer_norm", "tril"]
FROM_PYTHON = ["trapezoid", "cumulative_trapezoid"]
REFUSED = ["linalg.det", "fft.rfft"]


def core_operators():
    names = (
        name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if "aten::" in name
    )
    parts = (name.partition(".") for name in names)
    overloads = (getattr(getattr(torch.ops.aten, name), overload or "default") for name, _, overload in parts)
    return [overload for overload in overloads if torch.Tag.core in overload.tags]


def test_every_forward_core_operator_has_a_lowering():
    operators = core_operators()
    assert len(operators) > 180
    lacking = {str(operator) for operator in operators if not _native.has_lowering(str(operator))}
    assert lacking == {str(operator) for operator in operators if "backward" in operator.name()}


# Each of these rounds 16-bit floats between its steps, as PyTorch does.
STEPWISE = [
    "addcmul",
    "div.trunc_rounding",
    "nn.functional.bilinear",
    "nn.functional.binary_cross_entropy_with_logits",
    "nn.functional.cosine_similarity",
    "nn.functional.hinge_embedding_loss",
]
SAMPLES = {
    "float32": ("float32", {"right": NATIVE, "right from Python": FROM_PYTHON, "refused": REFUSED}),
    "bfloat16": ("bfloat16", {"right": STEPWISE, "rounded once": ["index_reduce.mean"]}),
    "a few in float32": (
        "float32",
        {"right": ["gather"], "right from Python": ["trapezoid"], "refused": ["view_as_complex"]},
    ),
    "a few in bfloat16": ("bfloat16", {"right": ["addcmul"], "rounded once": ["index_reduce.mean"]}),
}


@pytest.mark.parametrize("sample", sampled(SAMPLES, ["a few in float32", "a few in bfloat16"]))
def test_a_sample_of_opinfo(sample, tmp_path):
    dtype, verdicts = SAMPLES[sample]
    command = [sys.executable, "-m", "tests.conformance", "--cache", tmp_path, "--results", tmp_path]
    done = subprocess.run(
        [*command, "--dtype", dtype, *(name for names in verdicts.values() for name in names)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONPATH": str(Path(wootz.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for verdict, names in verdicts.items():
        for name in names:
            assert f"\n{name} {dtype}: {verdict} {{" in f"\n{done.stdout}"


@pytest.mark.parametrize(
    ("values", "indices", "is_right"),
    [
        ([7, 7], [1, 2], True),
        ([7, 7], [3, 1], True),
        ([7, 7], [1, 1], False),
        ([7, 7], [1, 0], False),
        ([7, 7], [1, -1], False),
        ([7, 5], [1, 0], False),
    ],
)
def test_the_rule_for_ties_admits_only_what_topk_may_give(values, indices, is_right):
    x = torch.tensor([5.0, 7, 7, 7])
    sample = samples_of("topk", torch.float32)[0]
    sample.args, sample.kwargs = (x, 2), {}
    ours = [torch.tensor(values, dtype=x.dtype), torch.tensor(indices), x]
    assert (difference(sample, x.dtype, ours, [*x.topk(2), x]) is None) == is_right


@pytest.mark.parametrize(
    ("indices", "is_right"), [([0, 1, 2], True), ([0, 2, 1], True), ([0, 1, 1], False), ([1, 0, 2], False)]
)
def test_the_rule_for_ties_admits_only_what_argsort_may_give(indices, is_right):
    x = torch.tensor([5.0, 7, 7])
    sample = samples_of("argsort", torch.float32)[0]
    sample.args, sample.kwargs = (x,), {}
    assert (difference(sample, x.dtype, [torch.tensor(indices), x], [x.argsort(), x]) is None) == is_right
