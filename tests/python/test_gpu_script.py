"""The script for a GPU host, rehearsed from its bundle through the stand-in."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from exhaustive import sampled

from bench.gpu import bundle, decode, device_tests, results
from bench.gpu.host import ROOT
from bench.gpu.part import CannotRun, Outcome, Part, Row, Setup, run_together
from bench.measure import BenchmarkError

STANDIN = ROOT / "build/tests/cuda/standin"
LLAMA_BENCH = """#!/bin/sh
test -f "$2" && echo '[{"n_prompt": 3, "n_gen": 0, "avg_ts": 5.0}, {"n_prompt": 0, "n_gen": 3, "avg_ts": 2.0,
  "build_commit": "abc", "backends": "CUDA"}]'
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a bundle")
    assert bundle.pack(folder, None) < 40 << 20
    return folder


def run(packed, folder, *options, **variables):
    environment = os.environ | {"WOOTZ_CACHE_DIR": f"{ROOT}/build/test-cache"}
    command = [sys.executable, packed / "run", "results", "--scratch", folder, *options]
    ended = subprocess.run(command, cwd=folder, env=environment | variables, capture_output=True, text=True)
    assert ended.stderr == ""
    return ended, json.loads((folder / "results/results.json").read_text())["parts"]


@pytest.mark.parametrize("chosen", sampled(["llama-8b", "llama-8b fusions bert"], ["llama-8b"]))
def test_a_rehearsal_runs_the_parts_and_gives_no_figure(packed, chosen, tmp_path):
    peer = tmp_path / "llama-bench"
    peer.write_text(LLAMA_BENCH)
    peer.chmod(0o755)
    only = ["kernels", "kernels-sanitized", "ceilings", *chosen.split()]
    options = ["--rehearse", STANDIN, "--llama-bench", peer, "--seconds", "3000", "--only", *only]
    ended, parts = run(packed, tmp_path, *options)
    assert ended.returncode == 0, (tmp_path / "results/log.txt").read_text()
    assert parts.pop("kernels-sanitized")["reason"] == "compute-sanitizer needs a real GPU"
    assert {(part["status"], bool(part["rows"])) for part in parts.values()} == {("passed", True)}
    contestants = [row["contestant"] for row in parts["llama-8b"]["rows"]]
    assert contestants == ["Wootz", "Wootz, dependent launch", "llama-bench abc on CUDA"]

    rows = [row for part in parts.values() for row in part["rows"]]
    assert {key for row in rows for key, value in row.items() if isinstance(value, float)} == {"GB", "error"}
    assert results.REHEARSAL in ended.stdout
    assert "/s" not in ended.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["llama-bench", "results"]


def test_without_a_gpu_each_part_says_so(packed, tmp_path):
    ended, parts = run(packed, tmp_path, "--rehearse", STANDIN, STANDIN_DEVICES="0")
    assert ended.returncode == 1
    assert "check nvidia-smi" in parts.pop("host")["reason"]
    assert {part["reason"] for part in parts.values()} == {"no GPU was found"}


def test_packing_replaces_only_a_bundle(packed, tmp_path):
    assert not list(packed.glob("**/libcuda*"))
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(bundle.BundleError, match="something other than a bundle"):
        bundle.pack(tmp_path, None)
    assert (tmp_path / "thesis.tex").exists()


MISHAPS = """
import os, subprocess
from bench.gpu.part import Row

def after_a_row(setup, mishap):
    yield Row({"finished": True})
    exec(mishap)
"""


def test_a_part_that_ends_badly_keeps_its_rows_and_spares_the_others(tmp_path):
    (tmp_path / "mishaps.py").write_text(MISHAPS)
    mishaps = {
        "pass": ("passed", ""),
        "os.kill(os.getpid(), 9)": ("failed", "its process ended with status -9"),
        "raise ValueError('wrong')": ("failed", "wrong"),
        "import absent": ("not run", "the host's Python cannot import absent"),
    }
    parts = [Part(str(i), "mishaps:after_a_row", 100, (mishap,)) for i, mishap in enumerate(mishaps)]
    setup, environment = Setup(tmp_path, tmp_path), os.environ | {"PYTHONPATH": str(ROOT)}
    outcomes = sorted(run_together(parts, setup, environment, 100), key=lambda outcome: outcome.name)
    assert [(outcome.status, outcome.reason) for outcome in outcomes] == list(mishaps.values())
    assert all(outcome.rows == [Row({"finished": True})] for outcome in outcomes)

    endless = Part("endless", "mishaps:after_a_row", 0.5, ("subprocess.run(['sleep', '1000'])",))
    assert [outcome.status for outcome in run_together([endless], setup, environment, 100)] == ["out of time"]


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ("echo '[       OK ] A.B (1 ms)'; exit 1", BenchmarkError, "exit status 1"),
        ("echo '[  FAILED  ] A.B (1 ms)'; exit 1", BenchmarkError, "^A.B; see log.txt"),
        ("true", BenchmarkError, "no test ran"),
        ("echo '========= Error: Device not supported'; exit 1", CannotRun, "does not support"),
    ],
)
def test_what_the_sanitizer_says_decides_the_part(tmp_path, monkeypatch, script, error, message):
    (tmp_path / "compute-sanitizer").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(device_tests, "kernel_filter", lambda: ["A.B"])
    with pytest.raises(error, match=message):
        list(device_tests.kernels(Setup(tmp_path, tmp_path), is_sanitized=True))


def test_decode_is_a_share_of_both_bandwidths(tmp_path):
    setup = Setup(tmp_path, tmp_path, figures={"read GB/s": 900, "copy GB/s": 1000, "nominal GB/s": 2000})
    # llama.cpp's file of Llama 3.1 8B at Q4_K_M has 4.92 GB, of which 0.30 are embeddings.
    row = decode.row(setup, "llama-8b", {}, prefill=1.0, decode=100.0)
    assert row.figures["% of measured"] == pytest.approx(46.2, abs=0.1)
    assert row.figures["% of nominal"] == pytest.approx(23.1, abs=0.1)
    assert "| 46.2 " in results.text([Outcome("decode", "passed", rows=[row])], is_rehearsal=False)


@pytest.mark.parametrize("logits", [[[1.0, -1.0]], [[1.0, np.nan]]])
def test_wrong_logits_fail_before_anything_is_timed(tmp_path, monkeypatch, logits):
    (tmp_path / "llama-8b").mkdir()
    np.savez(tmp_path / "llama-8b/expected.npz", decode=np.ones((1, 2)))
    monkeypatch.setattr(decode, "logits", lambda *_: np.array(logits))
    with pytest.raises(BenchmarkError, match="Wootz is wrong"):
        decode.time_wootz(Setup(tmp_path, tmp_path), "llama-8b", "Wootz", set())
