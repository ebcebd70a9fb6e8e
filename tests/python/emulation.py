"""Runs packages through the C API on emulated CPUs.

    aarch64().run("model.wootz", [(x,), (y,)], threads=2)    # The outputs of each call, on one context.
    x86("Nehalem").run(...)

The runtime for aarch64 is built on first use, and kept in build/aarch64.
"""

import functools
import io
import platform
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from exports import COMMAND
from filelock import FileLock
from installed import CMAKE, ROOT

BUILD = COMMAND.parents[1]
RUNNER_SOURCE = Path(__file__).with_name("runner.c")
AARCH64_OPTIONS = (
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc-12",
    "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++-12",
)

# In the order of wootz.h.
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
STATUSES = {1: "BAD_CALL", 2: "BAD_INPUT", 3: "CHECK_FAILED", 7: "DAMAGED_PACKAGE", 9: "FOREIGN_PACKAGE"}

needs_x86_host = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the emulators and cross compiler are set up on x86-64 hosts only"
)


def execute(*command, **options):
    """Returns standard output, or fails with all that the command said."""
    result = subprocess.run(list(map(str, command)), capture_output=True, timeout=900, check=False, **options)
    said = (result.stdout[-4000:] + result.stderr[-4000:]).decode(errors="replace")
    assert result.returncode == 0, f"{command} ended with {result.returncode}:\n{said}"
    return result.stdout


@dataclass
class Failure:
    status: str
    message: str


def numbers(*values):
    return struct.pack(f"{len(values)}q", *values)


def encode(tensor):
    data = tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
    return numbers(*tensor.shape, len(data)) + data


class Reply(io.BytesIO):
    def number(self):
        return struct.unpack("q", self.read(8))[0]

    def failure(self):
        status = self.number()
        return status and Failure(STATUSES.get(status, str(status)), self.read(self.number()).decode())

    def tensor(self):
        dtype = getattr(torch, DTYPES[self.number()])
        shape = [self.number() for _ in range(self.number() // 8)]
        data = bytearray(self.read(self.number()))
        return torch.frombuffer(data, dtype=dtype).view(shape) if data else torch.empty(shape, dtype=dtype)

    def result(self):
        return self.failure() or tuple(self.tensor() for _ in range(self.number()))


class Runner:
    """A command that ends in a build of runner.c."""

    def __init__(self, *command):
        self.command = command

    def run(self, path, calls, *, entries=None, threads=1):
        """Returns a Failure to load, or else for each call its outputs or its Failure."""
        request = numbers(len(calls))
        for entry, inputs in zip(entries or [0] * len(calls), calls, strict=True):
            request += numbers(entry) + b"".join(map(encode, inputs))
        reply = Reply(execute(*self.command, path, threads, input=request))
        return reply.failure() or [reply.result() for _ in calls]


def build_runner(compiler, libraries, output):
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{libraries}"]
    execute(compiler, *flags, RUNNER_SOURCE, "-lwootz_runtime", f"-Wl,-rpath,{libraries}", "-o", output)
    return output


@functools.cache
def scratch():
    """Of this process, since pytest's workers run side by side."""
    return tempfile.TemporaryDirectory()


@functools.cache
def host_runner():
    return build_runner("gcc", BUILD / "lib", Path(scratch().name, "runner"))


@functools.cache
def aarch64_prefix():
    """Where the runtime for aarch64 is installed."""
    folder, prefix = BUILD / "aarch64", Path(scratch().name, "aarch64")
    options = [*AARCH64_OPTIONS, "-DWOOTZ_COMPILER=OFF", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"]
    with FileLock(folder.with_suffix(".lock")):
        execute(CMAKE, "-S", ROOT, "-B", folder, "-GNinja", "-DCMAKE_BUILD_TYPE=Release", *options)
        execute(CMAKE, "--build", folder)
        execute(CMAKE, "--install", folder, "--prefix", prefix)
    return prefix


def on_aarch64(program, cpu="cortex-a53"):
    """The default CPU has nothing beyond ARMv8.0. `neoverse-n1` has dot products, and `max` everything."""
    return Runner("qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu", program)


@functools.cache
def aarch64(cpu="cortex-a53"):
    prefix = aarch64_prefix()
    return on_aarch64(build_runner("aarch64-linux-gnu-gcc-12", prefix / "lib", prefix / "runner"), cpu)


def x86(cpu, program=None):
    return Runner("qemu-x86_64", "-cpu", cpu, program or host_runner())
