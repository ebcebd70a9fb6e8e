"""What the tests of installed copies share."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "examples" / "digits"
CMAKE = Path(sys.executable).with_name("cmake")

# For each project whose code is compiled in, a holder of its copyright.
HOLDERS = {
    "flatbuffers": "Google",
    "fmt": "Victor Zverovich",
    "xxhash": "Yann Collet",
    "gguf": "Georgi Gerganov",
    "cli11": "University of Cincinnati",
    "nlohmann-json": "Niels Lohmann",
    "protozero": "Mapbox",
    "simdjson": "Lemire",
    "xgrammar": "Apache License",
    "xgrammar-notice": "XGrammar Contributors",
    "dlpack": "Apache License",
    "picojson": "Kazuho Oku",
}


def check_notices(folder, holders):
    assert {path.stem for path in folder.glob("*.txt")} == set(holders)
    for name, holder in holders.items():
        assert holder in (folder / f"{name}.txt").read_text(), name


def run(*command, status=0, **options):
    """Gives all that the command wrote."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout
    return result.stdout


def build_tools():
    """Those of build/, as environment variables."""
    cache = (ROOT / "build" / "CMakeCache.txt").read_text()
    found = dict(re.findall(r"^CMAKE_(C_COMPILER|CXX_COMPILER|COMMAND):\w+=(.*)", cache, re.MULTILINE))
    # Another CMake may put the flags in another order, and ccache would then miss.
    return {"CC": found["C_COMPILER"], "CXX": found["CXX_COMPILER"], "CMAKE_EXECUTABLE": found["COMMAND"]}


def build_with_config(command, source, program, *options):
    """With the flags that this copy of the `wootz` command prints."""
    flags = run(command, "config", "--cflags", "--libs", *options)
    run("gcc", "-std=c11", source, *shlex.split(flags), "-o", program)
    return program


def needed_libraries(binary):
    return set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", run("readelf", "--dynamic", binary)))
