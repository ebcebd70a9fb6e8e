"""Times five common fusions on large tensors, through `wootz.jit` and through `torch.compile`."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import torch

import wootz
from bench.contestants import keep_freed_memory, seconds_of
from bench.measure import BenchmarkError, measure_ceilings
from bench.report import machine, table
from bench.rounds import THREADS, speedup

INDUCTOR_CACHE = Path(__file__).resolve().parent.parent / "build" / "bench-data" / "inductor"

SIDE = 4096
ROUNDS = 7
CALLS = 5
QUIET_SECONDS = 0.05  # For the last contestant's threads to stop spinning.
# Relative L2 error against eager. Inductor does not round between operators, so it is about a unit off.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2**-10, torch.bfloat16: 2**-7}

Function = Callable[..., Any]


@dataclass(frozen=True)
class Library:
    silu: Function
    layer_norm: Function
    rms_norm: Function


WOOTZ = Library(wootz.silu, wootz.layer_norm, wootz.rms_norm)
TORCH = Library(
    torch.nn.functional.silu,
    lambda x: torch.layer_norm(x, x.shape[-1:], eps=1e-5),
    lambda x, w: torch.rms_norm(x, x.shape[-1:], w, eps=1e-6),
)


@dataclass(frozen=True)
class Pattern:
    title: str
    matrices: int  # The arguments are this many matrices, and then this many vectors.
    vectors: int
    written_with: Callable[[Library], Function]


PATTERNS = [
    Pattern("Gated residual", 2, 1, lambda _: lambda x, y, gate: x + gate * y),
    Pattern("SwiGLU", 2, 0, lambda f: lambda a, b: f.silu(a) * b),
    Pattern(
        "LayerNorm, modulate", 1, 2, lambda f: lambda x, scale, shift: f.layer_norm(x) * (1 + scale) + shift
    ),
    Pattern("Residual, RMSNorm", 2, 1, lambda f: lambda x, r, weight: (h := x + r, f.rms_norm(h, weight))),
    Pattern("`(a*b+c)*silu(d)`", 4, 0, lambda f: lambda a, b, c, d: (a * b + c) * f.silu(d)),
]


@dataclass(frozen=True)
class Result:
    pattern: Pattern
    dtype: torch.dtype
    launches: int
    bytes_moved: int
    wootz_seconds: list[float]  # One for each round.
    inductor_seconds: list[float]


def tensors_of(result: Any) -> tuple[torch.Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def check(name: str, actual: tuple[torch.Tensor, ...], expected: tuple[torch.Tensor, ...]) -> None:
    for got, wanted in zip(actual, expected, strict=True):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            raise BenchmarkError(f"{name} is wrong: it gave {got.dtype} of shape {tuple(got.shape)}")
        error = float(torch.dist(got.float(), wanted.float()) / wanted.float().norm())
        if not error <= TOLERANCES[wanted.dtype]:
            raise BenchmarkError(f"{name} is wrong: its relative L2 error against eager is {error:.1e}")


def take_turn(function: Function, inputs: list[torch.Tensor]) -> float:
    time.sleep(QUIET_SECONDS)
    function(*inputs)
    return median(seconds_of(lambda: function(*inputs)) for _ in range(CALLS))


@dataclass(frozen=True)
class Course:
    """Where a race is run, and how it is timed."""

    side: int = SIDE
    device: str = "cpu"
    jit: Callable[[Function], wootz.Jitted] = wootz.jit
    backend: str = "inductor"
    take_turn: Callable[[Function, list[torch.Tensor]], float] = take_turn


def race(pattern: Pattern, dtype: torch.dtype, course: Course) -> Result:
    print(f"{pattern.title} in {dtype}", file=sys.stderr, flush=True)
    shapes = [(course.side, course.side)] * pattern.matrices + [(course.side,)] * pattern.vectors
    inputs = [torch.randn(shape, device=course.device).to(dtype) for shape in shapes]
    expected = tensors_of(pattern.written_with(TORCH)(*inputs))
    jitted = course.jit(pattern.written_with(WOOTZ))
    functions: dict[str, Function] = {
        "Wootz": jitted,
        "Inductor": torch.compile(
            pattern.written_with(TORCH), backend=course.backend, dynamic=False, fullgraph=True
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in functions}
    order = list(functions)
    for _ in range(ROUNDS):
        for name in order:
            seconds[name].append(course.take_turn(functions[name], inputs))
        order.reverse()
    for name, function in functions.items():
        check(f"{name} on {pattern.title} in {dtype}", tensors_of(function(*inputs)), expected)
    bytes_moved = sum(tensor.nbytes for tensor in [*inputs, *expected])
    return Result(pattern, dtype, jitted.launch_count, bytes_moved, seconds["Wootz"], seconds["Inductor"])


def row(result: Result, ceiling: float) -> list[str]:
    seconds = median(result.wootz_seconds)
    return [
        result.pattern.title,
        str(result.dtype).removeprefix("torch."),
        str(result.launches),
        f"{seconds * 1e3:.1f} ms",
        f"{result.bytes_moved / seconds / 1e9:.1f}",
        f"{result.bytes_moved / seconds / ceiling:.0%}",
        f"{median(result.inductor_seconds) * 1e3:.1f} ms",
        speedup(result.inductor_seconds, result.wootz_seconds),
    ]


def markdown(results: list[Result], ceilings: list[float]) -> str:
    ceiling = median(ceilings)
    header = ["Pattern", "Dtype", "Launches", "Wootz", "GB/s", "Of ceiling", "`torch.compile`", "Speed-up"]
    return (
        f"{machine(THREADS)} PyTorch {version('torch')}.\n"
        f"Ceiling: {ceiling / 1e9:.1f} GB/s read from memory "
        f"({min(ceilings) / 1e9:.1f} to {max(ceilings) / 1e9:.1f}).\n\n"
    ) + table(header, [row(result, ceiling) for result in results])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(INDUCTOR_CACHE))
    keep_freed_memory()
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    wootz.set_threads(THREADS)

    results, ceilings = [], []
    try:
        for pattern in PATTERNS:
            results += [race(pattern, dtype, Course()) for dtype in TOLERANCES]
            ceilings.append(measure_ceilings(THREADS).read_bytes_per_second)
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    print(markdown(results, ceilings))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
