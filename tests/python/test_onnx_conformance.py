"""A sample of ONNX's own node tests. `make conformance-onnx` runs them all."""

import re
import subprocess
import sys

from tests.onnx_conformance.table import PAGE, ROOT, lowered_operators


def run_node_tests(*arguments):
    command = [sys.executable, "-m", "tests.onnx_conformance", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return {verdict: int(count) for count, verdict in re.findall(r"(\d+) ([a-z ]+)", result.stdout)}


def test_none_is_wrong_or_newly_refused_in_the_interpreter():
    counts = run_node_tests("--interpret")
    assert f"| Refused | {counts['refused']} |" in PAGE.read_text()
    assert counts["passed"] >= 1700


def test_a_sample_is_right_when_compiled():
    assert run_node_tests("--every", "70")["passed"] >= 15


def test_the_page_names_every_lowering():
    operators = lowered_operators()
    assert {"Add", "BitwiseAnd", "Conv", "OneHot"} < operators
    assert operators <= set(re.findall(r"`([\w.]+)`", PAGE.read_text()))
