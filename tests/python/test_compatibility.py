"""The C programs and packages of earlier releases, against today's runtime."""

import subprocess
from pathlib import Path

import pytest
from exports import COMMAND

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", sorted(ROOT.glob("tests/compatibility/*.c")), ids=lambda path: path.stem)
def test_an_old_program_runs_its_old_package(source, tmp_path):
    libraries, program, package = (
        COMMAND.parents[1] / "lib",
        tmp_path / "program",
        source.with_suffix(".wootz"),
    )
    linking = ["-L", libraries, f"-Wl,-rpath,{libraries}", "-lwootz_runtime"]
    subprocess.run(["cc", "-std=c11", "-I", ROOT / "include", source, *linking, "-o", program], check=True)
    subprocess.run([program, package], check=True)
    subprocess.run([COMMAND, "inspect", "--verify", package], check=True)
