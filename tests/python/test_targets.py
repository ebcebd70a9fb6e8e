"""One package on many machines, which qemu stands in for."""

import re

import every_kernel
import pytest
import torch
from emulation import Failure, aarch64, execute, needs_x86_host, x86
from exports import COMMAND, assert_same, export, random

pytestmark = needs_x86_host

ALL = "x86-64,x86-64-v3,x86-64-v4,aarch64"
X = random(5, 300)


@pytest.fixture(scope="module")
def linear():
    torch.manual_seed(0)
    return torch.nn.Linear(300, 400).requires_grad_(False)


@pytest.fixture(scope="module")
def package(linear, tmp_path_factory):
    folder = tmp_path_factory.mktemp("targets")
    torch.export.save(export(linear, X), folder / "linear.pt2")

    def for_targets(targets):
        if not (folder / targets).exists():
            execute(COMMAND, "compile", folder / "linear.pt2", "-o", folder / targets, "--target", targets)
        return folder / targets

    return for_targets


def test_weights_are_stored_once(package, linear):
    assert package(ALL).read_bytes().count(linear.bias.numpy().tobytes()) == 1
    assert package(ALL).stat().st_size < 1.5 * linear.weight.nbytes


@pytest.mark.parametrize(
    ("cpu", "best"),
    [
        ("qemu64", "x86-64"),
        ("Nehalem", "x86-64"),
        ("SandyBridge", "x86-64"),
        ("Haswell,-fma", "x86-64"),
        ("Haswell,-xsave", "x86-64"),
        ("Haswell", "x86-64-v3"),
    ],
)
def test_takes_the_best_code_that_runs(package, linear, cpu, best):
    [[result]] = x86(cpu).run(package(ALL), [(X,)])
    assert_same(result, linear(X))
    # The targets round differently, which shows whose code ran.
    for target in ("x86-64", "x86-64-v3"):
        [[alone]] = x86("Haswell").run(package(target), [(X,)])
        assert torch.equal(result, alone) == (target == best)


@pytest.mark.parametrize(
    ("cpu", "missing"),
    [
        ("Nehalem", "AVX, AVX2, FMA, F16C, BMI1, BMI2, LZCNT, MOVBE"),
        ("SandyBridge", "AVX2, FMA, F16C, BMI1, BMI2, LZCNT, MOVBE"),
        ("Haswell,-avx2", "AVX2"),
        ("Haswell,-fma", "FMA"),
        ("Haswell,-f16c", "F16C"),
        ("Haswell,-bmi2", "BMI2"),
        ("Haswell,-abm", "LZCNT"),
        ("Haswell,-movbe", "MOVBE"),
        ("Haswell,-xsave", "the operating system's support for AVX"),
    ],
)
def test_names_the_missing_features(package, cpu, missing):
    assert x86(cpu).run(package("x86-64-v3,x86-64-v4,aarch64"), []) == Failure(
        "FOREIGN_PACKAGE",
        f"the model has code for x86-64-v3, x86-64-v4, aarch64, but for x86-64-v3 this CPU lacks {missing}; "
        "compile it again with the target x86-64",
    )


def test_names_the_missing_parts_of_avx512(package):
    failure = x86("Haswell").run(package("x86-64-v4"), [])
    assert "lacks AVX-512F, AVX-512BW, AVX-512CD, AVX-512DQ, AVX-512VL; " in failure.message
    assert failure.message.endswith("with the target x86-64-v3")


def test_names_the_architecture(package):
    for runner, has, needs in [(x86("Haswell"), "aarch64", "x86-64"), (aarch64(), "x86-64-v3", "aarch64")]:
        failure = runner.run(package(has), [])
        assert failure.status == "FOREIGN_PACKAGE"
        assert f"has code for {has}, but this machine's architecture is {needs};" in failure.message


def test_the_same_package_runs_on_aarch64(package, linear):
    assert_same(aarch64().run(package(ALL), [(X,)]), [(linear(X),)])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    source = every_kernel.EveryKernel().save(folder / "model.pt2")
    execute(COMMAND, "compile", source, "-o", folder / "model.wootz", "--target", "x86-64,aarch64")
    return folder / "model.wootz"


def test_every_kernel_on_aarch64(whole):
    every_kernel.check(aarch64(), whole)


def test_every_kernel_on_the_oldest_x86(whole):
    every_kernel.check(x86("qemu64"), whole)


def test_aarch64_code_uses_neon(whole, tmp_path):
    content = whole.read_bytes()
    start = re.search(rb"\x7fELF.{14}\xb7\0", content, re.DOTALL).start()  # The machine number of aarch64.
    (tmp_path / "code.so").write_bytes(content[start:])
    code = execute("aarch64-linux-gnu-objdump", "-d", tmp_path / "code.so").decode()
    for instruction in ("fcvtl", "fcvtn", "frintn", "frintm", "frintz", "fsqrt"):
        assert re.search(rf"\t{instruction}\tv\d+", code), instruction

    # The largest tile multiplies by lane into 24 registers, and keeps them off the stack.
    tile = re.search(r"multiply_bandIfLi6E\w+>:\n(.*?)\n\n", code, re.DOTALL)[1]
    assert len(set(re.findall(r"fmla\t(v\d+)\.4s, v\d+\.4s, v\d+\.s\[", tile))) == 24
    assert not re.search(r"\tq\d+, .*\[sp", tile)
