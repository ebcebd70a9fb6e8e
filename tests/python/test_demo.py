import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

DIGITS = Path(__file__).resolve().parents[2] / "examples" / "digits"


def run_without_torch(script):
    code = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"
    return subprocess.run([sys.executable, "-c", code, script], capture_output=True, text=True, check=False)


def test_the_demo_predicts_what_pytorch_did():
    recorded = np.load(DIGITS / "recorded.npz")
    right = (recorded["logits"].argmax(axis=1) == recorded["labels"]).sum()
    result = run_without_torch(DIGITS / "demo.py")
    assert result.returncode == 0, result.stderr
    assert f"{right} of 360 held-out digits are right" in result.stdout


def test_the_demo_fails_when_the_outputs_differ(tmp_path):
    shutil.copytree(DIGITS, tmp_path, dirs_exist_ok=True)
    recorded = dict(np.load(DIGITS / "recorded.npz"))
    np.savez(tmp_path / "recorded.npz", **recorded | {"logits": recorded["logits"] * 1.001})
    result = run_without_torch(tmp_path / "demo.py")
    assert result.returncode == 1
    assert "above the limit" in result.stderr


def test_the_model_holds_only_relative_paths():
    with zipfile.ZipFile(DIGITS / "model.pt2") as archive:
        files = re.findall(rb'File \\"([^"]*)', archive.read("model/models/model.json"))
    assert files
    assert not [file for file in files if file.startswith(b"/")]
