"""The function that latency.py times. As a program, it prints the seconds of a first call at each size.

python -m bench.first_calls wootz|torch SIZE...
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import wootz


def jitted(a: Any, b: Any, c: Any, d: Any) -> Any:
    return (a * b + c) * wootz.silu(d)


def in_pytorch() -> Callable[..., Any]:
    from torch.nn.functional import silu

    return lambda a, b, c, d: (a * b + c) * silu(d)


def prepare(is_wootz: bool, elements: int) -> tuple[Callable[..., Any], list[Any]]:
    arrays = list(np.random.default_rng(0).standard_normal((4, elements), np.float32))
    if is_wootz:
        return wootz.jit(jitted), arrays
    import torch

    return torch.compile(in_pytorch(), dynamic=False), [torch.tensor(array) for array in arrays]


def check(result: Any, inputs: list[Any]) -> None:
    a, b, c, d = (np.asarray(value, np.float64) for value in inputs)
    np.testing.assert_allclose(np.asarray(result), (a * b + c) * d / (1 + np.exp(-d)), rtol=1e-5, atol=1e-6)


def first_calls(is_wootz: bool, *sizes: int) -> list[float]:
    """Each size takes a kernel of its own."""
    seconds = []
    for elements in sizes:
        function, inputs = prepare(is_wootz, elements)
        start = time.perf_counter()
        result = function(*inputs)
        seconds.append(time.perf_counter() - start)
        check(result, inputs)
    return seconds


if __name__ == "__main__":
    print(json.dumps(first_calls(sys.argv[1] == "wootz", *map(int, sys.argv[2:]))))
