"""Wootz as pip installs it, in a new environment with no PyTorch, used from outside the checkout."""

import importlib.util
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from installed import DIGITS, HOLDERS, ROOT, build_tools, check_notices, run

FOREIGN_TARGET = "aarch64" if platform.machine() == "x86_64" else "x86-64-v3"


@dataclass
class Environment:
    folder: Path
    is_wheel: bool

    @property
    def site(self):
        return next(self.folder.glob("venv/lib/python*/site-packages"))

    def pip_install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "venv/bin/python"]
        run(*pip, "install", *arguments, env=os.environ | build_tools() | {"PYTHONPATH": ""})

    def run(self, program, *arguments, path="", **options):
        variables = {"PATH": path, "WOOTZ_CACHE_DIR": str(self.folder / "cache")}
        return run(self.folder / "venv/bin" / program, *arguments, cwd=self.folder, env=variables, **options)


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.downloads)])
def environment(request, tmp_path_factory):
    new = Environment(tmp_path_factory.mktemp(request.param), request.param == "wheel")
    shutil.copytree(DIGITS, new.folder, dirs_exist_ok=True)
    run(sys.executable, "-m", "venv", "--without-pip", new.folder / "venv")
    if new.is_wheel:
        run(ROOT / "scripts" / "wheel.sh", new.folder)
        new.pip_install("--no-index", "--no-deps", *new.folder.glob("*manylinux*.whl"))
        for name in ("numpy", "ziglang"):  # Borrowed, to spare a download.
            (new.site / name).symlink_to(Path(importlib.util.find_spec(name).origin).resolve().parent)
        (new.site / "numpy.libs").symlink_to((new.site / "numpy").resolve().with_name("numpy.libs"))
    else:
        as_in_build = "--config-settings=cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON"  # For ccache.
        new.pip_install(as_in_build, f"wootz[compiler] @ git+{ROOT.as_uri()}")
    return new


def test_python_compiles_and_runs_with_no_system_compiler(environment):
    assert "held-out digits are right" in environment.run("python", "demo.py")


@pytest.mark.parametrize("path", ["", os.environ["PATH"]], ids=["ziglang", "system"])
def test_the_command_compiles_for_both_families_and_runs(environment, path):
    recorded = np.load(DIGITS / "recorded.npz")
    np.save(environment.folder / "images.npy", recorded["images"])
    targets = f"native,{FOREIGN_TARGET}"
    environment.run("wootz", "compile", "model.pt2", "-o", "digits.wootz", "--target", targets, path=path)
    assert FOREIGN_TARGET in environment.run("wootz", "inspect", "digits.wootz")
    environment.run("wootz", "run", "digits.wootz", "-i", "images=images.npy", "-o", "results")
    logits = np.load(environment.folder / "results" / "output.npy")
    np.testing.assert_allclose(logits, recorded["logits"], atol=1e-4)


def test_with_no_compiler_at_all_the_error_names_the_extra(environment):
    hidden = (environment.site / "ziglang").rename(environment.folder / "hidden")
    try:
        error = environment.run("wootz", "compile", "model.pt2", "-o", "none.wootz", status=1)
    finally:
        hidden.rename(environment.site / "ziglang")
    assert "found no C++ compiler" in error and "pip install 'wootz[compiler]'" in error


def test_what_is_installed(environment):
    script = """
import importlib.metadata, importlib.util, wootz
assert importlib.util.find_spec("torch") is None
print(*importlib.metadata.entry_points(group="torch_dynamo_backends").names)
print(*(line.split()[-1] for line in open("/proc/self/maps")))
"""
    backends, mapped = environment.run("python", "-c", script).splitlines()
    assert backends == "wootz"
    sources = ROOT / "python" / "wootz"
    for source in (*sources.rglob("*.py"), *sources.rglob("*.pyi"), sources / "py.typed"):
        assert (environment.site / "wootz" / source.relative_to(sources)).is_file()
    libraries = [
        path
        for path in mapped.split()
        if any(f"/lib{name}" in path for name in ("fmt", "simdjson", "utf8proc", "zip"))
    ]
    assert libraries
    assert all(("/wootz.libs/" in path) == environment.is_wheel for path in libraries)


def test_all_code_of_other_projects_has_its_licence_notice(environment):
    notices = environment.site / "wootz" / "licenses"
    assert "Apache License" in next(environment.site.glob("wootz-*.dist-info/licenses/LICENSE")).read_text()
    of_python = {"nanobind": "Wenzel Jakob", "numpy": "NumPy Developers", "robin-map": "Goetghebuer-Planchon"}
    check_notices(notices, HOLDERS | of_python)
    if environment.is_wheel:
        bundled = [path.name.rpartition("-")[0] for path in (environment.site / "wootz.libs").iterdir()]
        holders = {"libzip": "Dieter Baron", "libpcre2-8": "University of Cambridge"}
        check_notices(notices / "wootz.libs", dict.fromkeys(bundled, "opyright") | holders)
