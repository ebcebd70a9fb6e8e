"""What the tests of installed copies share."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples" / "digits"
CMAKE = Path(sys.executable).with_name("cmake")


def run(*command, status=0, **options):
    """Gives all that the command wrote."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def compilers():
    """Those of build/, as environment variables."""
    cache = (ROOT / "build" / "CMakeCache.txt").read_text()
    found = dict(re.findall(r"^CMAKE_(C|CXX)_COMPILER:\w+=(.*)", cache, re.MULTILINE))
    return {"CC": found["C"], "CXX": found["CXX"]}


def needed_libraries(binary):
    return set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "--dynamic", binary)))
