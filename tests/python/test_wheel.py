"""Wootz as pip installs it, in a new environment with no PyTorch, used from outside the checkout.

The tarball is here too, since it is made from the wheel.
"""

import importlib.util
import os
import platform
import re
import shutil
import socket
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tutorial
from downloads import skip_if_asked
from installed import (
    DIGITS,
    HOLDERS,
    ROOT,
    build_tools,
    build_with_config,
    check_notices,
    needed_libraries,
    run,
)

FOREIGN_TARGET = "aarch64" if platform.machine() == "x86_64" else "x86-64-v3"
# What a machine must have: the C and C++ libraries, and zlib.
SYSTEM_LIBRARIES = {"libc", "libm", "libgcc_s", "libstdc++", "libz"}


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


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return Path(run(ROOT / "scripts/wheel.sh", tmp_path_factory.mktemp("dist")).splitlines()[-1])


@pytest.fixture(scope="module")
def tarball(wheel):
    run(ROOT / "scripts/tarball.sh", wheel, wheel.parent)
    return next(wheel.parent.glob(f"wootz-*-linux-{platform.machine()}.tar.gz"))


@pytest.fixture(scope="module")
def unpacked(tarball):
    run("tar", "xf", tarball, cwd=tarball.parent)
    return tarball.with_name(tarball.name.removesuffix(".tar.gz"))


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=pytest.mark.downloads)])
def environment(request, tmp_path_factory):
    new = Environment(tmp_path_factory.mktemp(request.param), request.param == "wheel")
    shutil.copytree(DIGITS, new.folder, dirs_exist_ok=True)
    run(sys.executable, "-m", "venv", "--without-pip", new.folder / "venv")
    if new.is_wheel:
        new.pip_install("--no-index", "--no-deps", request.getfixturevalue("wheel"))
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


def test_a_c_program_links_the_libraries_that_pip_installed(environment):
    command = environment.folder / "venv/bin/wootz"
    assert run(command, "config", "--cflags") == f"-I{environment.site}/wootz/include\n"
    program = build_with_config(command, DIGITS / "read_digit.c", environment.folder / "read_digit")
    environment.run("wootz", "compile", "model.pt2", "-o", "native.wootz", "--target", "native")
    assert run(program, environment.folder / "native.wootz", env={}) == "7\n"
    ask = build_with_config(command, ROOT / "examples/chat/ask.c", environment.folder / "ask", "--llm")
    assert ({"libpcre2-8", "libutf8proc"} & needed_libraries(ask) == set()) == environment.is_wheel


@pytest.fixture
def as_a_user(environment):
    """The variables of a shell in which the environment is active. PyTorch and OpenAI's client are lent."""
    lent = environment.site / "lent.pth"
    lent.write_text(sysconfig.get_path("purelib"))
    assert environment.run("python", "-c", "import wootz; print(wootz.__file__)").startswith(
        str(environment.site)
    )
    yield {name: value for name, value in os.environ.items() if not re.match("PYTHONPATH|WOOTZ_", name)} | {
        "PATH": f"{environment.folder}/venv/bin:{os.defpath}",
        "WOOTZ_CACHE_DIR": str(environment.folder / "cache"),
        "no_proxy": "127.0.0.1",
    }
    lent.unlink()


@pytest.mark.downloads
@pytest.mark.parametrize("name", ["ship-a-model-in-c", "find-a-wrong-number"])
def test_a_tutorial_on_exports(as_a_user, name, tmp_path):
    tutorial.follow(name, tmp_path, as_a_user)


@pytest.mark.downloads
def test_the_tutorial_on_serving(as_a_user, tmp_path):
    skip_if_asked()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    tutorial.follow("serve-a-language-model", tmp_path, as_a_user, [("8080", port)])


def test_with_no_compiler_at_all_the_error_names_the_extra(environment):
    shutil.rmtree(environment.folder / "cache", ignore_errors=True)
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


def test_the_tarball_carries_its_libraries_and_their_notices(unpacked):
    loaded = dict(re.findall(r"(\S+?)\.so\S* => (.*) \(0x", run("ldd", unpacked / "bin/wootz", env={})))
    assert {name for name, path in loaded.items() if not path.startswith(str(unpacked))} <= SYSTEM_LIBRARIES
    carried = {name.rpartition("-")[0] for name in loaded.keys() - SYSTEM_LIBRARIES}
    assert "libsimdjson" in carried
    check_notices(unpacked / "licenses/wootz.libs", dict.fromkeys(carried, "opyright"))
    assert {path.stem for path in (unpacked / "licenses").glob("*.txt")} >= set(HOLDERS)
    assert "Apache License" in (unpacked / "LICENSE").read_text()


def test_no_bundled_library_stands_in_for_the_systems_openssl(unpacked):
    """A download crashed wherever that was newer than the copy that libzip brings."""

    def exported(*libraries):
        return set(re.findall(r" T (\w+)", run("nm", "--dynamic", *libraries)))

    systems = exported(run("cc", "-print-file-name=libcrypto.so").strip())
    assert "EVP_DigestUpdate" in systems
    assert not systems & exported(*(unpacked / "wootz.libs").iterdir())


@pytest.mark.downloads
def test_the_trial_that_a_release_must_pass(wheel, tarball):
    printed = run(ROOT / "scripts/try_release.sh", wheel, tarball)
    assert re.findall(r"(.*) works", printed) == [str(wheel), str(tarball)]
