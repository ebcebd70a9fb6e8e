"""The C programs and packages of earlier releases, against today's runtime."""

from pathlib import Path

import pytest
from emulation import aarch64_prefix, execute, needs_x86_host, on_aarch64
from exports import COMMAND

ROOT = Path(__file__).parents[2]


each_release = pytest.mark.parametrize(
    "source", sorted(ROOT.glob("tests/compatibility/*.c")), ids=lambda path: path.stem
)


def build(compiler, source, libraries, program):
    linking = ["-L", libraries, f"-Wl,-rpath,{libraries}", "-lwootz_runtime"]
    execute(compiler, "-std=c11", "-I", ROOT / "include", source, *linking, "-o", program)
    return program


@each_release
def test_an_old_program_runs_its_old_package(source, tmp_path):
    package = source.with_suffix(".wootz")
    execute(build("cc", source, COMMAND.parents[1] / "lib", tmp_path / "program"), package)
    execute(COMMAND, "inspect", "--verify", package)


@needs_x86_host
@each_release
def test_it_does_so_on_aarch64(source, tmp_path):
    program = build("aarch64-linux-gnu-gcc-12", source, aarch64_prefix() / "lib", tmp_path / "program")
    execute(*on_aarch64(program).command, source.with_suffix(".wootz"))
