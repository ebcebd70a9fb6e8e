"""The folder that goes to a GPU host. It is laid out as this tree is, so the same code runs in both."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.gpu import llama_source
from bench.gpu.device_tests import FILTER_FILE, kernel_filter
from bench.gpu.host import ROOT, SPARE_LIBRARIES

PROGRAMS = ["build/bin/wootz", "build/tests/compiler_test"]
PACKAGE = "build/python/wootz"
COUNTS_HEADER = "tests/cuda/standin/standin.hpp"  # tests/python/placed_calls.py reads it.
SOURCES = ["bench", "tests/python", PACKAGE, f"{PACKAGE}.dist-info"]
# They belong to the host's C library, compiler and driver.
HOSTS_OWN = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|cuda|nvrtc|cublasLt|cudnn))\.so")
# As a script, it finds the bundle's modules before any in the current folder.
LAUNCHER = """#!/usr/bin/env python3
import sys
from bench.gpu.__main__ import main

main(["{}", *sys.argv[1:]])
"""


class BundleError(Exception):
    pass


def call(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BundleError(f"{command[0]} failed:\n{(result.stdout + result.stderr)[-4000:]}")
    return result.stdout


def build_module_for(python: str) -> list[Path]:
    """With the settings of build/, and as deep in the tree, so that ccache has all but the bindings."""
    tag = call(python, "-c", "import sys; print(sys.implementation.cache_tag)").strip()
    build, tools = ROOT / f"build-{tag}", Path(sys.executable).parent
    print(f"building the Python module in {build}", file=sys.stderr, flush=True)
    call(python, "-m", "venv", build / "venv")
    call(build / "venv/bin/python", "-m", "pip", "install", "nanobind>=3.1", "numpy>=2")
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    settings = re.findall(
        r"^CMAKE_(?:C_COMPILER|CXX_COMPILER|COMPILE_WARNING_AS_ERROR):.*", cache, re.MULTILINE
    )
    settings += ["WOOTZ_PYTHON=ON", f"Python_EXECUTABLE={build}/venv/bin/python"]
    call(tools / "cmake", "-S", ROOT, "-B", build, "-GNinja", *(f"-D{setting}" for setting in settings))
    call(tools / "cmake", "--build", build, "--target", "wootz_python", "--parallel", os.cpu_count())
    return list(build.glob("python/wootz/*.so"))


def needed_libraries(binaries: list[Path]) -> dict[str, Path]:
    found = re.findall(r"^\s*(\S+) => (/.+) \(0x", call("ldd", *binaries), re.MULTILINE)
    return {name: Path(path) for name, path in found if not HOSTS_OWN.match(name)}


def copy_stripped(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    call("strip", "--strip-unneeded", "-o", destination, source)


def copy_sources(source: Path, destination: Path) -> None:
    # The tests of ONNX, Ray and the server have no part that runs on a GPU. "wootz" is a link to the command.
    unused = "test_onnx_*", "test_ray*", "test_serve_*", "wootz"
    ignored = shutil.ignore_patterns("__pycache__", "*.so", "*.cpp", *unused)
    # The build folder keeps its links to sources that have since been removed.
    shutil.copytree(source, destination, ignore=ignored, ignore_dangling_symlinks=True)


def copy_notices(folder: Path) -> None:
    """Of Wootz, of what is compiled into it, of the libraries beside it, and of the gguf package."""
    shutil.copy(ROOT / "LICENSE", folder)
    notices = folder / "licenses"
    with TemporaryDirectory() as prefix:
        cmake = Path(sys.executable).with_name("cmake")
        call(cmake, "--install", ROOT / "build", "--component", "python", "--prefix", prefix)
        shutil.copytree(Path(prefix, "wootz/licenses"), notices)
    call(sys.executable, ROOT / "scripts/bundled_notices.py", folder / SPARE_LIBRARIES, notices)
    notice = next(file for file in metadata.files("gguf") or [] if file.name == "LICENSE")
    (notices / "gguf-py.txt").write_text(notice.read_text())


def pack(folder: Path, python: str | None, llama_cpp: Path | None = None) -> int:
    """Replaces an earlier bundle, and nothing else. Gives the size in bytes."""
    modules = list((ROOT / PACKAGE).glob("*.so"))
    gguf = importlib.util.find_spec("gguf")  # It writes the models, and few hosts have it.
    if not (modules and gguf and gguf.origin and all((ROOT / name).exists() for name in PROGRAMS)):
        raise BundleError("the programs are not built; `make gpu-bundle` builds and packs them")
    if folder.exists() and any(folder.iterdir()) and not (folder / FILTER_FILE).exists():
        raise BundleError(f"{folder} holds something other than a bundle; name another folder")
    if llama_cpp:
        llama_source.require_source(llama_cpp)
    tests = kernel_filter()
    if python:
        modules += build_module_for(python)

    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    (folder / FILTER_FILE).write_text(json.dumps(tests))
    for name in SOURCES:
        copy_sources(ROOT / name, folder / name)
    copy_sources(Path(gguf.origin).parent, folder / "build/python/gguf")
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / COUNTS_HEADER).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / COUNTS_HEADER, folder / COUNTS_HEADER)
    for name in PROGRAMS:
        copy_stripped(ROOT / name, folder / name)
    for module in modules:
        copy_stripped(module, folder / PACKAGE / module.name)
    for name, path in needed_libraries([*modules, *(ROOT / name for name in PROGRAMS)]).items():
        copy_stripped(path, folder / SPARE_LIBRARIES / name)
    copy_notices(folder)
    if llama_cpp:
        llama_source.pack(llama_cpp, folder)
    for command in ("run", "build-llama-cpp"):
        (folder / command).write_text(LAUNCHER.format(command))
        (folder / command).chmod(0o755)
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
