"""What a killed process leaves is removed by the next compile."""

import os
import signal
import subprocess
import sys

from exports import COMMAND

MODEL = """wootz-ir 1
graph "forward" {
  %x = input "x" : float32[3]
  %y = mul %x, %x : float32[3]
  output "y" = %y
}
"""
# It dies while its export is in a temporary folder.
VICTIM = """
import os, signal, wootz
wootz._native.compile = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
wootz.compile("model.wir")
"""


def test_the_folder_of_a_killed_python_is_removed(tmp_path):
    (tmp_path / "model.wir").write_text(MODEL)
    (temporary := tmp_path / "temporary").mkdir()
    settings = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}}
    assert subprocess.run([sys.executable, "-c", VICTIM], **settings).returncode == -signal.SIGKILL
    assert len(os.listdir(temporary)) == 1
    subprocess.run(
        [COMMAND, "compile", "model.wir", "-o", "m.wootz", "--target", "native"], check=True, **settings
    )
    assert os.listdir(temporary) == []


def test_a_folder_of_source_that_was_left_half_written_is_removed(tmp_path):
    (tmp_path / "model.wir").write_text(MODEL)
    (tmp_path / ".wootz-partial-abcdef/folder").mkdir(parents=True)
    (tmp_path / ".wootz-partial-abcdef/.lock").touch()
    subprocess.run(
        [COMMAND, "compile", "model.wir", "--emit", "cpp", "-o", "source"], cwd=tmp_path, check=True
    )
    assert sorted(os.listdir(tmp_path)) == ["model.wir", "source"]
