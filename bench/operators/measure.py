"""One case's race."""

import time
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import torch

from bench.operators.cases import Case, Contestants, Function

PEERS = ["eager", "inductor"]
ROUNDS = 5
QUIET_SECONDS = 0.01  # For the last contestant's threads to stop spinning.
WARM_SECONDS = 0.001
TURN_SECONDS = 0.004
# Relative L2 error against eager. Other dtypes must be equal.
TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-4, torch.float16: 2**-10, torch.bfloat16: 2**-7}


def difference(actual: Any, expected: Any) -> str | None:
    """How a result differs from eager's, if it is wrong."""
    if isinstance(expected, tuple):
        return next(filter(None, map(difference, actual, expected)), None)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"it gave {actual.dtype} of shape {tuple(actual.shape)}"
    if torch.equal(actual, expected):
        return None
    error = float(torch.dist(actual.double(), expected.double()) / expected.double().norm())
    return None if error <= TOLERANCES.get(expected.dtype, 0) else f"its relative L2 error is {error:.1e}"


def call_for(seconds: float, function: Function, inputs: tuple[torch.Tensor, ...]) -> list[float]:
    """The time of each call. There is at least one."""
    times: list[float] = []
    start = last = time.perf_counter()
    while last - start < seconds:
        function(*inputs)
        now = time.perf_counter()
        times.append(now - last)
        last = now
    return times


@dataclass
class Result:
    case: Case
    round_seconds: dict[str, list[float]] = field(default_factory=dict)  # By contestant.
    faults: dict[str, str] = field(default_factory=dict)  # Of those that failed or were wrong.

    def seconds(self, contestant: str) -> float:
        return median(self.round_seconds[contestant])

    def ratios(self, peer: str) -> list[float]:
        """Wootz's time over the peer's, round by round. There are none if either has a fault."""
        ours, theirs = (self.round_seconds.get(name, []) for name in ("wootz", peer))
        return [a / b for a, b in zip(ours, theirs, strict=False)]


class Race:
    def __init__(self, case: Case, contestants: Contestants, peers: list[str]) -> None:
        """Compiles, and checks each contestant's result. One with a fault is not timed."""
        self.result = Result(case)
        module, self.inputs = case.instantiate()
        expected = module(*self.inputs)
        self.functions: dict[str, Function] = {}
        for name in ["wootz", *peers]:
            try:
                function = getattr(contestants, name)(case, module, self.inputs)
                fault = difference(function(*self.inputs), expected)
            except Exception as error:
                fault = str(error).strip().partition("\n")[0] or type(error).__name__
            if fault:
                self.result.faults[name] = fault
            else:
                self.functions[name] = function

    def run(self, rounds: int = ROUNDS) -> Result:
        turns = list(self.functions.items())
        for _ in range(rounds):
            for name, function in turns:
                time.sleep(QUIET_SECONDS)
                call_for(WARM_SECONDS, function, self.inputs)
                seconds = median(call_for(TURN_SECONDS, function, self.inputs))
                self.result.round_seconds.setdefault(name, []).append(seconds)
            turns = turns[1:] + turns[:1]
        return self.result
