#!/usr/bin/env python3
"""tidy.py [FILE...] runs clang-tidy on these C++ sources and the headers that they include, or on all code.

A source that has passed is not checked again until its text, a header of ours that it includes, its flags
or the checks change. Most of clang-tidy's time goes on system headers, so sources are joined into batches,
as the build joins them. A batch that fails is halved, and only the verdict on a single source is reported.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wootz-tidy"
TIDY = [".venv/bin/clang-tidy", "--quiet", "--config-file=.clang-tidy"]
MOST_IN_A_BATCH = 24

INCLUDE = re.compile(r'^#include ["<](.*)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    is_alone: bool = True

    @property
    def options(self) -> list[str]:
        if self.path == ROOT / "src/frontends/trace/ops/listed.cpp":  # It alone defines a header's functions.
            return ["--checks=-misc-definitions-in-headers"]
        # The stand-in for CUDA defines NVIDIA's names, and gives their parameters names in our style.
        if self.path.name == "cuda_headers.cpp":
            return ["--header-filter=src/compiler/cuda/kernels/"]
        is_standin = self.path.is_relative_to(ROOT / "tests/cuda/standin")
        return ["--checks=-readability-inconsistent-declaration-parameter-name"] if is_standin else []


@functools.cache
def text_of(path: Path) -> str:
    return path.read_text()


def built_sources() -> list[Source]:
    """With the flags of the build, less its precompiled headers, which only that very compiler can read."""
    sources: dict[Path, Source] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if path.suffix == ".cpp":
            command = re.sub(r' -include-pch (".*?"|\S+)| -o .*', "", entry["command"])
            flags = tuple(shlex.split(command)[1:])
            is_batch = path.parent.name == "batches"
            members = [ROOT / name for name in INCLUDE.findall(text_of(path))] if is_batch else [path]
            sources |= {member: Source(member, flags, is_alone=not is_batch) for member in members}
    return list(sources.values())


def all_sources() -> list[Source]:
    sources = {source.path: source for source in built_sources()}
    as_a_user = ("-std=c++20", f"-I{ROOT}/include")
    folders = ("bench", "examples", "python", "src", "tests")
    paths = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.cpp"))
    return [sources.get(path, Source(path, as_a_user)) for path in paths]


def kernel_sources() -> list[Source]:
    """Only generated code includes the kernel headers, and each target sees different ones."""

    def unit(device: str, *flags: str) -> Source:
        path = BUILD / f"{device}_headers.cpp"
        headers = sorted(ROOT.glob(f"src/compiler/{device}/kernels/*.hpp"))
        path.write_text("".join(f'#include "{header.relative_to(ROOT / "src")}"\n' for header in headers))
        return Source(path, ("-std=c++20", "-ffreestanding", "-nostdinc", f"-I{ROOT}/src", *flags))

    x86 = [unit("cpu", "--target=x86_64-linux-gnu", f"-march=x86-64{level}") for level in ("", "-v3", "-v4")]
    # The stand-in declares what NVRTC has built in.
    cuda = ["--target=nvptx64", "-D__CUDA_ARCH__=900", "-D__shared__=", "-D__syncthreads=synchronize_threads"]
    prelude = ["-fno-builtin", "-include", f"{ROOT}/tests/cuda/standin/device/prelude.hpp"]
    return [*x86, unit("cpu", "--target=aarch64-linux-gnu"), unit("cuda", *cuda, *prelude)]


def files_read(source: Source) -> list[Path]:
    folders = [Path(flag[2:]) for flag in source.flags if flag.startswith("-I")]
    files = [source.path, *(Path(flag) for flag in source.flags if flag.endswith(".hpp"))]
    for file in files:
        for name in INCLUDE.findall(text_of(file)):
            found = ((folder / name).resolve() for folder in (file.parent, *folders))
            files += [header for header in found if header not in files and header.is_file()]
    return files


@functools.cache
def checks() -> str:
    version = subprocess.run([TIDY[0], "--version"], capture_output=True, text=True, check=True).stdout
    return version + text_of(ROOT / ".clang-tidy") + text_of(Path(__file__))


def mark_of(source: Source) -> Path:
    """The file that says that it has passed."""
    content = "\0".join(
        [checks(), *source.flags, *(f"{file}\0{text_of(file)}" for file in files_read(source))]
    )
    return PASSED / hashlib.sha256(content.replace(str(ROOT), "").encode()).hexdigest()


def batches(sources: Iterable[Source]) -> list[list[Source]]:
    """The sources of a batch share their folder and flags."""
    groups: dict[object, list[Source]] = defaultdict(list)
    for source in sources:
        groups[source if source.is_alone else (source.path.parent, source.flags)].append(source)
    cut = [
        group[first : first + MOST_IN_A_BATCH]
        for group in groups.values()
        for first in range(0, len(group), MOST_IN_A_BATCH)
    ]
    return sorted(cut, key=len, reverse=True)


def findings(batch: list[Source]) -> str:
    """Nothing if it passes."""
    first = batch[0]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        # Copied, since some checks skip included files. An #undef resets the check for repeated includes.
        joined.write("#undef NEXT_SOURCE\n".join(text_of(source.path) for source in batch))
        joined.flush()
        file = first.path if len(batch) == 1 else joined.name
        command = [*TIDY, *first.options, str(file), "--", *first.flags, f"-iquote{first.path.parent}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stdout + done.stderr or f"clang-tidy ended with status {done.returncode} on {file}\n"
    for source in batch:
        mark_of(source).touch()
    return ""


def check(batch: list[Source]) -> str:
    found = findings(batch)
    half = len(batch) // 2
    return check(batch[:half]) + check(batch[half:]) if found and half else found


def main() -> int:
    named = {Path(argument).resolve() for argument in sys.argv[1:]}
    os.chdir(ROOT)
    PASSED.mkdir(parents=True, exist_ok=True)
    sources = [s for s in all_sources() if s.path in named] if named else all_sources() + kernel_sources()
    if unknown := named - {source.path for source in sources}:
        sys.exit(f"tidy.py: {min(unknown)} is not a C++ source; for a header, name one that includes it")
    pending = [source for source in sources if not mark_of(source).exists()]
    print(f"clang-tidy: {len(pending)} of {len(sources)} sources have changed", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = "".join(pool.map(check, batches(pending)))
    print(found, end="")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
