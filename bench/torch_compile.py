"""Times a model through torch.compile, with Wootz and with Inductor: python -m bench.torch_compile minilm"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from .models import MODELS, Case, load_module

SETTINGS: dict[str, dict[str, Any]] = {
    "Wootz, frozen": {"backend": "wootz", "options": {"freeze": True}},
    "Wootz": {"backend": "wootz"},
    "Inductor": {"backend": "inductor"},
}
ROUNDS, CALLS = 5, 20


def seconds(function: Callable[..., Any], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    function(*inputs)
    return time.perf_counter() - start


def first_call(function: Callable[..., Any], inputs: Sequence[Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WOOTZ_CACHE_DIR"] = folder
        return seconds(function, inputs)


def main() -> None:
    models = {model.name: model for model in MODELS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models)
    model = models[parser.parse_args().model]
    module = load_module(model)
    inputs = [torch.from_numpy(array) for array in Case(model, torch.get_num_threads(), Path()).inputs]

    torch.compile(module, backend="eager")(*inputs)  # Dynamo's own start-up is no backend's.
    functions = {name: torch.compile(module, **settings) for name, settings in SETTINGS.items()}
    functions["Eager"] = module
    firsts = {name: first_call(function, inputs) for name, function in functions.items()}
    for function in functions.values():
        torch.testing.assert_close(function(*inputs), module(*inputs), rtol=1e-3, atol=1e-3)

    times: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(ROUNDS):
        for name, function in functions.items():
            time.sleep(0.25)  # For the last one's threads to stop spinning.
            function(*inputs)
            times[name] += [seconds(function, inputs) for _ in range(CALLS)]

    print("| | First call | Median call | Quartiles |\n|---|---|---|---|")
    for name, samples in times.items():
        low, median, high = (1000 * cut for cut in statistics.quantiles(samples))
        print(f"| {name} | {firsts[name]:.1f} s | {median:.1f} ms | {low:.1f} to {high:.1f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        main()
