"""Exports PyTorch code and compares what Wootz makes of it with what PyTorch does."""

import copy
import subprocess
import tempfile
from pathlib import Path

import pytest
import torch
from torch.utils import _pytree as pytree

import wootz

COMMAND = Path(wootz.__file__).parents[2] / "bin/wootz"

# Runs a test on a raw export, and on one after run_decompositions().
both_forms = pytest.mark.parametrize("decomposed", [False, True], ids=["raw", "decomposed"])


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def export(source, *inputs, decomposed=False, dynamic=None):
    """`source` is a module or a function. `dynamic` has an entry for each input."""
    if not isinstance(source, torch.nn.Module):
        source, dynamic = Function(source), dynamic and (tuple(dynamic),)
    program = torch.export.export(source, copy.deepcopy(inputs), dynamic_shapes=dynamic)
    if not decomposed:
        return program
    # run_decompositions() cannot resolve the guards on `*inputs`, so they are carried past it.
    guards, program._guards_code = program._guards_code, []
    program = program.run_decompositions()
    program._guards_code = program._guards_code + guards
    return program


def assert_same(actual, expected, **tolerance):
    """Compares leaf by leaf with PyTorch's default tolerances, and reports every leaf that differs."""
    leaves, structure = pytree.tree_flatten_with_path(expected)
    assert pytree.tree_structure(actual) == structure
    differences = []
    for (path, right), ours in zip(leaves, pytree.tree_leaves(actual), strict=True):
        if not isinstance(right, torch.Tensor):
            assert type(ours) is type(right) and ours == right, pytree.keystr(path)
            continue
        try:
            torch.testing.assert_close(ours, right.detach(), equal_nan=True, **tolerance)
        except AssertionError as error:
            differences.append(f"{pytree.keystr(path)}: {' '.join(str(error).split())}")
    assert not differences, "\n".join(differences)


def compile_and_reread(source):
    """Compiles, and sees that printing, parsing and printing is the identity at each stage that differs."""
    with tempfile.TemporaryDirectory() as folder:
        model = wootz.compile(source, keep_intermediate="changed", dump_dir=folder)
        stages = sorted(Path(folder).glob("*/*.wir"))
        assert stages
        for stage in stages:
            again = subprocess.run([COMMAND, "opt", stage], capture_output=True)
            assert again.returncode == 0, again.stderr.decode()
            assert again.stdout.splitlines(keepends=True) == stage.read_bytes().splitlines(keepends=True)
    return model


def check(source, *inputs, decomposed=False, dynamic=None, also=(), **tolerance):
    """Compiles once, then compares results and mutated inputs on `inputs` and each tuple in `also`."""
    program = export(source, *inputs, decomposed=decomposed, dynamic=dynamic)
    model = compile_and_reread(program)
    reference = copy.deepcopy(program).module(check_guards=False) if decomposed else copy.deepcopy(source)
    for arguments in (inputs, *also):
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        with torch.no_grad():
            expected = reference(*theirs)
        assert_same(model(*ours), expected, **tolerance)
        assert_same(ours, theirs, **tolerance)
    return model


def random(*shape, dtype=torch.float32):
    """The same on every run, and different for each shape."""
    generator = torch.Generator().manual_seed(hash(shape) % 2**32)
    return torch.randn(shape, generator=generator).to(dtype)
