"""`wootz compile --emit cpp`: folders are built against an installed runtime, and compared with PyTorch."""

import os
import re
import resource
import shutil
import subprocess

import emulation
import every_kernel
import pytest
import torch
from emulation import BUILD, CMAKE, RUNNER_SOURCE, Runner, execute, needs_x86_host, on_aarch64, x86
from exports import COMMAND, assert_same, export, random

X = random(5, 300)
ODD_NAME = 'a*/"\n#error ${b}; @NAME@ ??/ ../\\'

# One program with both models in it.
PROJECT = f"""
cmake_minimum_required(VERSION 3.21)
project(user C CXX)
find_package(wootz REQUIRED)
add_subdirectory("../1st odd'name" first)
add_subdirectory(../second second)
add_executable(both "{RUNNER_SOURCE}" load.c)
target_compile_options(both PRIVATE "SHELL:-include ${{PROJECT_SOURCE_DIR}}/load.h")
target_link_libraries(both PRIVATE 1st_odd_name_model second_model)
"""
LOAD_HEADER = """
#include <wootz/wootz.h>
#define LOAD load_either
wootz_status load_either(const char* path, wootz_model** model);
"""
LOAD_SOURCE = """
#include "1st_odd_name_model.h"
#include "second_model.h"
wootz_status load_either(const char* path, wootz_model** model) {
  return load_1st_odd_name_model(path, model) == WOOTZ_OK ? WOOTZ_OK : load_second_model_mapped(path, model);
}
"""


class Layer(torch.nn.Module):
    def __init__(self, seed, activation=torch.relu):
        super().__init__()
        torch.manual_seed(seed)
        self.linear = torch.nn.Linear(300, 40).requires_grad_(False)
        self.activation = activation

    def forward(self, x):
        return self.activation(self.linear(x))


def emit(source, folder, *options, **settings):
    """With no compiler to be found."""
    command = [COMMAND, "compile", source, "--emit", "cpp", "-o", folder, *options]
    environment = {"PATH": "", "WOOTZ_CXX": "/missing"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, **settings)


def emit_module(module, folder, *options, entry="forward"):
    source = folder.with_suffix(".pt2")
    torch.export.save(export(module, X), source)
    result = emit(f"{entry}={source}", folder, *options)
    assert result.returncode == 0, result.stderr
    return next(folder.glob("*.weights"))


def build(source, prefix, *options):
    folder = source.with_name(source.name + "-build")
    launcher = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
    environment = {**os.environ, "CCACHE_BASEDIR": str(source.parent)}
    package = next(prefix.glob("lib*/cmake/wootz"))
    execute(CMAKE, "-S", source, "-B", folder, "-GNinja", f"-Dwootz_DIR={package}", *launcher, *options)
    execute(CMAKE, "--build", folder, env=environment)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    execute(CMAKE, "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Two models whose kernels have the same names, and differ in one function."""
    folder = tmp_path_factory.mktemp("emitted")
    emit_module(Layer(0), folder / "1st odd'name", "--strip", entry=ODD_NAME)
    emit_module(Layer(1, torch.tanh), folder / "second", "--strip")
    return folder


@pytest.fixture(scope="module")
def both(place, prefix):
    """By GCC, and fully static."""
    (place / "user").mkdir()
    for name, text in {"CMakeLists.txt": PROJECT, "load.h": LOAD_HEADER, "load.c": LOAD_SOURCE}.items():
        (place / "user" / name).write_text(text)
    options = [
        "-DCMAKE_CXX_COMPILER=g++",
        "-DCMAKE_EXE_LINKER_FLAGS=-static",
        "-DWOOTZ_RUNTIME=wootz::runtime_static",
    ]
    return build(place / "user", prefix, *options) / "both"


def test_two_models_live_in_one_program(place, both):
    assert_same(Runner(both).run(place / "1st odd'name/1st_odd_name.weights", [(X,)]), [(Layer(0)(X),)])
    assert_same(Runner(both).run(place / "second/second.weights", [(X,)]), [(Layer(1, torch.tanh)(X),)])


def test_takes_another_checkpoints_weights(both, tmp_path):
    weights = emit_module(Layer(2), tmp_path / "later", "--strip")
    assert_same(Runner(both).run(weights, [(X,)]), [(Layer(2)(X),)])


def test_refuses_the_weights_of_other_kernels(both, tmp_path):
    failure = Runner(both).run(emit_module(Layer(0, torch.sin), tmp_path / "other", "--strip"), [])
    assert failure.status == "FOREIGN_PACKAGE" and "belong to other kernels" in failure.message


def test_weights_and_packages_are_not_mistaken_for_each_other(place, both, tmp_path):
    execute(COMMAND, "compile", place / "second.pt2", "-o", tmp_path / "package", "--target", "native")
    assert "a package with its own code" in Runner(both).run(tmp_path / "package", []).message
    failure = Runner(emulation.host_runner()).run(place / "second/second.weights", [])
    assert "weights and no code" in failure.message


@needs_x86_host
def test_picks_its_target_at_run_time(place, both, tmp_path):
    execute(COMMAND, "compile", place / "second.pt2", "-o", tmp_path / "package", "--target", "x86-64-v3")
    [[fused]] = x86("Haswell").run(tmp_path / "package", [(X,)])
    for cpu in ("qemu64", "SandyBridge", "Haswell"):
        [[result]] = x86(cpu, both).run(place / "second/second.weights", [(X,)])
        assert_same(result, Layer(1, torch.tanh)(X))
        assert torch.equal(result, fused) == (cpu == "Haswell")


@needs_x86_host
def test_loads_no_code(place, both, tmp_path):
    def ways_of_loading(program, path):
        Runner("qemu-x86_64", "-strace", "-D", tmp_path / "log", program).run(path, [(X,)])
        return set(re.findall(r"memfd_create|PROT_EXEC|/proc/\d+/fd", (tmp_path / "log").read_text()))

    execute(COMMAND, "compile", place / "second.pt2", "-o", tmp_path / "package", "--target", "x86-64-v3")
    assert len(ways_of_loading(emulation.host_runner(), tmp_path / "package")) == 3
    assert not ways_of_loading(both, place / "second/second.weights")


def test_the_example_builds_with_clang_and_runs(prefix, tmp_path):
    weights = emit_module(Layer(0, torch.neg), tmp_path / "math", "--target", "native", entry=ODD_NAME)
    assert re.search(r"// #\d+ aten.linear.* in 'linear'", (tmp_path / "math/kernels/part0.cpp").read_text())
    assert not (tmp_path / "math/include/compiler/cpu/kernels/attention.hpp").exists()
    clang = next(filter(shutil.which, [*(f"clang++-{n}" for n in range(40, 13, -1)), "clang++"]))
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"
    folder = build(tmp_path / "math", prefix, f"-DCMAKE_CXX_COMPILER={clang}", flags)
    said = execute(folder / "math_example", weights, env={"PATH": ""}).decode()
    assert said.startswith(ODD_NAME + ": ")
    assert said.endswith(f"has 800 bytes, and starts with {-Layer(0).linear.bias[0].item():g}\n")


@needs_x86_host
def test_every_kernel_by_gcc_on_aarch64(tmp_path):
    source = every_kernel.EveryKernel().save(tmp_path / "model.pt2")
    assert emit(source, tmp_path / "whole").returncode == 0
    with (tmp_path / "whole/CMakeLists.txt").open("a") as lists:
        lists.write(f"""
            enable_language(C)
            add_executable(runner "{RUNNER_SOURCE}")
            target_compile_options(runner PRIVATE -DLOAD=load_whole_model -includewhole_model.h)
            target_link_libraries(runner PRIVATE whole_model)""")
    folder = build(tmp_path / "whole", emulation.aarch64_prefix(), *emulation.AARCH64_OPTIONS)

    # The weights of another checkpoint, which every fold and packing of weights must allow for.
    assert emit(every_kernel.EveryKernel(seed=1).save(source), tmp_path / "later").returncode == 0
    every_kernel.check(on_aarch64(folder / "runner"), tmp_path / "later/later.weights", seed=1)


def test_never_touches_what_exists(place, tmp_path):
    source = place / "second.pt2"
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/main.cpp").write_text("edited")
    for path in ("mine", "mine/main.cpp"):
        result = emit(source, tmp_path / path)
        assert result.returncode == 1 and "is not an empty folder" in result.stderr
    assert "cannot write the folder" in emit(source, tmp_path / "absent/folder").stderr
    assert (tmp_path / "mine/main.cpp").read_text() == "edited"

    (tmp_path / "empty").mkdir()
    assert "is the current folder" in emit(source, ".", cwd=tmp_path / "empty").stderr
    # The sources fit under this limit, and the weights do not.
    limit = (resource.RLIMIT_FSIZE, (40_000, 40_000))
    result = emit(source, tmp_path / "empty", preexec_fn=lambda: resource.setrlimit(*limit))
    assert result.returncode == 1 and "empty.weights': File too large" in result.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "main.cpp", "mine"]
    assert emit(source, f"{tmp_path}/empty/").returncode == 0
    assert (tmp_path / "empty/empty_model.h").exists()
