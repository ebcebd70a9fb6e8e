"""What the GPU can do, measured through PyTorch so that none of it is Wootz's code."""

from collections.abc import Callable, Iterator
from statistics import median

import torch

from bench.gpu.part import Row, Setup
from bench.gpu.timing import seconds_per_call, torch_device
from bench.measure import BenchmarkError

ROUNDS = 5
LAUNCHES = 1000
# The dtype, whether it is multiplied as TF32, and the relative L2 error that it may have.
PRODUCTS = {
    "float32": (torch.float32, False, 1e-4),
    "TF32": (torch.float32, True, 2e-3),
    "bfloat16": (torch.bfloat16, False, 1e-2),
}


def seconds(setup: Setup, call: Callable[[], object], calls: int) -> float:
    return median(seconds_per_call(setup, call, calls) for _ in range(ROUNDS))


def require(is_right: object, what: str) -> None:
    if not is_right:
        raise BenchmarkError(f"the result of {what} is wrong")


def memory(setup: Setup, device: str) -> dict[str, float]:
    source = torch.rand(1 << (12 if setup.is_rehearsal else 29), device=device)  # 40 times an H100's cache.
    copy = torch.empty_like(source)
    reading, copying = seconds(setup, source.sum, 10), seconds(setup, lambda: copy.copy_(source), 10)
    require(abs(source.sum() / len(source) - 0.5) < 0.05, "a sum")
    require(torch.equal(copy, source), "a copy")
    return {"read GB/s": source.nbytes / reading / 1e9, "copy GB/s": 2 * source.nbytes / copying / 1e9}


def product(setup: Setup, device: str, name: str) -> dict[str, float]:
    dtype, is_tf32, tolerance = PRODUCTS[name]
    side = 64 if setup.is_rehearsal else 8192
    torch.set_float32_matmul_precision("high" if is_tf32 else "highest")
    a, b, result = torch.randn(3, side, side, dtype=dtype, device=device)
    taken = seconds(setup, lambda: torch.mm(a, b, out=result), 5)
    expected = a[:8].double() @ b.double()
    require(torch.dist(result[:8].double(), expected) <= tolerance * expected.norm(), f"a {name} product")
    return {f"{name} TFLOP/s": 2 * side**3 / taken / 1e12}


def launches(setup: Setup, device: str) -> dict[str, float]:
    count = torch.zeros(1, device=device)

    def chain() -> None:
        for _ in range(LAUNCHES):
            count.add_(1)

    calls = {"launch from Python, us": chain}
    chain()
    if not setup.is_rehearsal:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            chain()
        calls["launch in a graph, us"] = graph.replay
    figures = {}
    for name, call in calls.items():
        figures[name] = seconds(setup, call, 2) / LAUNCHES * 1e6
        count.zero_()
        call()
        require(count.item() == LAUNCHES, "a chain of launches")
    return figures


def measure(setup: Setup) -> Iterator[Row]:
    device = torch_device(setup)
    yield Row({"ceiling": "memory"}, memory(setup, device))
    figures = {key: value for name in PRODUCTS for key, value in product(setup, device, name).items()}
    yield Row({"ceiling": "matmul"}, figures)
    yield Row({"ceiling": "launch"}, launches(setup, device))
