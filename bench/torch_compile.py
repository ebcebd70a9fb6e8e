"""Times a model through torch.compile, with Wootz and with Inductor: python -m bench.torch_compile minilm"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from .models import MODELS, Case, Model, language_model, load_module, tokens
from .worker import in_fresh_process, peak_growth_bytes, reset_peak

SETTINGS: dict[str, dict[str, Any]] = {
    "Wootz, frozen": {"backend": "wootz", "options": {"freeze": True}},
    "Wootz": {"backend": "wootz"},
    "Inductor": {"backend": "inductor"},
}
ROUNDS, CALLS = 5, 20


def float32_language_model(checkpoint: str) -> Any:
    return language_model(checkpoint).float()


SMOLLM2 = Model(
    "smollm2", "SmolLM2-135M", float32_language_model, "HuggingFaceTB/SmolLM2-135M", tokens, (1, 128)
)


def inputs_of(model: Model) -> list[torch.Tensor]:
    return [torch.from_numpy(array) for array in Case(model, torch.get_num_threads(), Path()).inputs]


def seconds(function: Callable[..., Any], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    function(*inputs)
    return time.perf_counter() - start


def first_call(function: Callable[..., Any], inputs: Sequence[Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WOOTZ_CACHE_DIR"] = folder
        return seconds(function, inputs)


def memory_of_freezing(model: Model) -> str:
    """For a fresh process."""
    import_module("transformers.modeling_utils")  # It imports Dynamo too.
    libraries = reset_peak()
    module, inputs = load_module(model), inputs_of(model)
    weights = sum({x.data_ptr(): x.nbytes for x in module.state_dict().values()}.values())
    with torch.no_grad():
        module(*inputs)
        loaded = reset_peak()
        added = peak_growth_bytes(lambda: torch.compile(module, **SETTINGS["Wootz, frozen"])(*inputs))
    rows = {
        "The weights": weights,
        "Added by freezing and the first call": added,
        "The peak, less the imports of PyTorch and transformers": loaded + added - libraries,
        "The process's peak": loaded + added,
    }
    lines = [f"| {name} | {size / 1e6:.0f} MB | {size / weights:.2f} |" for name, size in rows.items()]
    return "\n".join(["| | Memory | Times the weights |", "|---|---|---|", *lines])


def main() -> None:
    models = {model.name: model for model in (*MODELS, SMOLLM2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models)
    parser.add_argument("--only-memory", action="store_true", help="time nothing")
    arguments = parser.parse_args()
    model = models[arguments.model]
    print(in_fresh_process(memory_of_freezing, model), end="\n\n")
    if arguments.only_memory:
        return
    module, inputs = load_module(model), inputs_of(model)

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
