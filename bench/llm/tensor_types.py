"""The products of each tensor type, in Wootz and in llama.cpp."""

import argparse
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from gguf import GGML_QUANT_SIZES
from gguf import GGMLQuantizationType as Type

from bench.llm import peer, random_weights
from bench.llm.cases import Case, kept
from bench.llm.measure import check, load_peer
from bench.models import Tensor
from bench.report import cpu_name, table
from bench.rounds import THREADS
from bench.worker import start_worker

LAYERS, WIDTH, INNER = 4, 2048, 8192
WEIGHTS = LAYERS * WIDTH * (3 * INNER + WIDTH * 5 // 2)
# How many calls a turn makes, by their rows.
CALLS = {1: 8, 4: 4, 128: 1}


def layers_file(type: Type) -> Path:
    """Layers of Llama 3.2 1B, with so small a vocabulary that their products take nearly all the time."""
    contents = random_weights.llama(type, LAYERS, WIDTH, INNER, 64, 320, is_tied=True)
    return kept(f"layers-{type.name}", contents.write)


def load_ours(case: Case, threads: int) -> Any:
    import wootz

    wootz.set_threads(threads)
    return wootz.LLM(case.file(), context=case.context)


def take_turn(model: Any, rows: int) -> tuple[float, Tensor]:
    """Gives billions of multiplications a second, and the logits."""
    model.logits([3])
    start = time.perf_counter()
    for _ in range(CALLS[rows]):
        logits = model.logits(range(3, 3 + rows))
    return CALLS[rows] * rows * WEIGHTS / 1e9 / (time.perf_counter() - start), logits


def race(type: Type, threads: int, rounds: int) -> list[str]:
    case = Case(type.name, type.name, partial(layers_file, type), prefill=max(CALLS))
    weights, size = GGML_QUANT_SIZES[type]
    cells = [type.name, f"{8 * size / weights:.2f}"]
    with ExitStack() as stack:
        ours = stack.enter_context(start_worker(load_ours, case, threads))
        theirs = stack.enter_context(start_worker(load_peer, peer.Setting(), case, threads))
        for rows in CALLS:
            rates = []
            for _ in range(rounds):
                (our_rate, our_logits), (their_rate, their_logits) = (
                    worker.call(take_turn, rows) for worker in (ours, theirs)
                )
                check(case, our_logits, their_logits)
                rates.append((our_rate, their_rate, our_rate / their_rate))
            cells.append("{:.0f} / {:.0f} = {:.1f}".format(*map(median, zip(*rates, strict=True))))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser("bench.llm.tensor_types", description=__doc__)
    parser.add_argument("types", nargs="+", choices=[type.name for type in random_weights.TYPES])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    rows = [race(Type[name], arguments.threads, arguments.rounds) for name in arguments.types]
    print(f"{cpu_name()}, {arguments.threads} threads. Billions of products a second: Wootz / llama.cpp.\n")
    print(table(["Type", "Bits", *(f"{rows} row{'s' * (rows > 1)}" for rows in CALLS)], rows))


if __name__ == "__main__":
    main()
