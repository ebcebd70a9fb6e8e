"""Times calls that PyTorch's stream runs. In a rehearsal PyTorch is on the CPU, and only Wootz is not."""

import time
from collections.abc import Callable
from statistics import median

import torch

from bench.gpu.part import CannotRun, Setup

WARM_UP_CALLS = 3  # Both PyTorch and Wootz capture their CUDA graphs by then.


def torch_device(setup: Setup) -> str:
    if setup.is_rehearsal:
        return "cpu"
    if not torch.cuda.is_available():
        raise CannotRun(f"PyTorch {torch.__version__} sees no GPU")
    return "cuda"


def seconds_per_call(setup: Setup, call: Callable[[], object], calls: int) -> float:
    """Of calls made back to back, by the host's clock, so that what a call costs on the CPU counts too."""

    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        if not setup.is_rehearsal:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count

    if setup.is_rehearsal:
        return timed(1)
    timed(WARM_UP_CALLS)
    return timed(calls)


def comparison(ours: list[float], theirs: list[float]) -> dict[str, float]:
    """From the seconds of each round."""
    ratios = [a / b for a, b in zip(theirs, ours, strict=True)]
    return {
        "Wootz, us": median(ours) * 1e6,
        "peer, us": median(theirs) * 1e6,
        "peer over Wootz": median(ratios),
        "lowest": min(ratios),
        "highest": max(ratios),
    }
