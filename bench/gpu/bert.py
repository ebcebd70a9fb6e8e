"""BERT-base with random weights, in float32, beside PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers

import wootz
from bench.gpu.part import Row, Setup
from bench.gpu.timing import comparison, seconds_per_call, torch_device
from bench.measure import ROUNDS, TOLERANCE, BenchmarkError, relative_error

TOKENS = 128
CALLS = 10
TINY = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}


class Encoder(torch.nn.Module):
    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(**config), add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> Any:
        return self.bert(ids)[0]


def race(setup: Setup, calls: dict[str, Callable[..., Any]], ids: torch.Tensor, expected: Any) -> Row:
    """Wootz is first."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    errors = dict.fromkeys(calls, 0.0)
    order = list(calls.items())
    for _ in range(2 if setup.is_rehearsal else ROUNDS):
        for name, call in order:
            seconds[name].append(seconds_per_call(setup, lambda: call(ids), CALLS))  # noqa: B023
            errors[name] = relative_error(call(ids).cpu().numpy(), expected)
            if not errors[name] <= TOLERANCE:
                raise BenchmarkError(f"{name} is wrong: its error against the CPU is {errors[name]:.1e}")
        order.reverse()
    ours, peer = calls
    facts = {"tokens": "x".join(map(str, ids.shape)), "peer": peer, "error": errors[ours]}
    return Row(facts, comparison(seconds[ours], seconds[peer]))


def measure(setup: Setup) -> Iterator[Row]:
    device = torch_device(setup)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    module = (Encoder(**TINY, num_attention_heads=2) if setup.is_rehearsal else Encoder()).eval()
    shapes = [(2, 7)] if setup.is_rehearsal else [(1, TOKENS), (32, TOKENS)]
    cases = []
    for shape in shapes:
        ids = torch.randint(module.bert.config.vocab_size, shape)
        cases.append((wootz.compile(module, (ids,), device="cuda"), ids.to(device), module(ids).numpy()))

    peers: dict[str, Callable[..., Any]] = {"eager": module.to(device)}
    if not setup.is_rehearsal:  # Last, since it compiles for long.
        peers["torch.compile, CUDA graphs"] = torch.compile(module, mode="reduce-overhead", dynamic=False)
    for name, peer in peers.items():
        for ours, ids, expected in cases:
            yield race(setup, {"Wootz": ours, name: peer}, ids, expected)
