"""`make bench-embeddings` times the way from texts to unit vectors, beside three peers.

Wootz and llama.cpp run the same files. The other two have no Q8_0, and take their own dynamic int8. Each
peer's setting is the quickest in a trial. The cosine is with the float32 vector of sentence-transformers.
"""

import argparse
import sys
import time
from functools import partial
from importlib.metadata import version
from statistics import median

import numpy as np

import wootz
from bench.llm import peer
from bench.llm.embeddings.contestants import (
    CONTESTANTS,
    MODEL,
    Embed,
    Settings,
    Vectors,
    gguf_file,
    reference,
)
from bench.measure import BenchmarkError
from bench.narrow.samples import sentences
from bench.report import machine, table
from bench.rounds import THREADS, alternate, ratio, say

PRECISIONS = {"float32": False, "q8_0": True}
TEXTS = 1000
TRIAL_TEXTS = 150
LEAST_COSINE = 0.6  # Below this, a contestant computes something else.


def timed(embed: Embed, texts: list[str], round: int = 0) -> tuple[float, Vectors]:
    time.sleep(0.1)  # For the spinning threads of the one before to go quiet.
    start = time.perf_counter()
    vectors = embed(texts)
    return time.perf_counter() - start, vectors


def best_setting(name: str, settings: Settings, texts: list[str]) -> str:
    """The trial has texts of similar lengths, as the batches of a sorted long list do."""
    trial = sorted(texts, key=len)[(len(texts) - TRIAL_TEXTS) // 2 :][:TRIAL_TEXTS]
    seconds = {}
    for setting, embed in settings.items():
        embed(trial[:20])
        seconds[setting] = timed(embed, trial)[0]
        say(f"{name}, {setting}: {seconds[setting]:.3f} s for {len(trial)} texts")
    return min(seconds, key=seconds.__getitem__)


def race(precision: str, texts: list[str], expected: Vectors, threads: int, rounds: int) -> list[list[str]]:
    chosen = {}
    for name, make in CONTESTANTS.items():
        settings = make(PRECISIONS[precision], threads)
        setting = best_setting(name, settings, texts)
        chosen[name, setting] = partial(timed, settings[setting], texts)
    results, rows = alternate(list(chosen.values()), rounds), []
    ours = [seconds for seconds, _ in results[0]]
    for (name, setting), own in zip(chosen, results, strict=True):
        times = [seconds for seconds, _ in own]
        cosine = min(np.sum(vectors[: len(expected)] * expected, axis=1).min() for _, vectors in own)
        if not cosine > LEAST_COSINE:
            raise BenchmarkError(f"{name} gave a vector with a cosine of {cosine} to the right one")
        lead = "" if own is results[0] else ratio(times, ours)
        rows.append([name, setting, f"{median(times):.2f}", lead, f"{cosine:.4f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("bench.llm.embeddings", description="Prints a table for each precision.")
    parser.add_argument("--precision", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    texts, tokenizer = sentences(TEXTS), wootz.Tokenizer(gguf_file(False))
    expected = reference().encode(texts[:TRIAL_TEXTS])
    print(f"{machine(arguments.threads)} {arguments.rounds} rounds.")
    print(", ".join(f"{name} {version(name)}" for name in ("sentence-transformers", "torch", "onnxruntime")))
    print(f"{peer.description()}.")
    tokens = sum(len(tokenizer.encode(text)) for text in texts)
    print(f"{MODEL}: {len(texts):,} sentences of {tokens:,} tokens.")
    try:
        for precision in arguments.precision:
            rows = race(precision, texts, expected, arguments.threads, arguments.rounds)
            header = [precision, "Best setting", "Seconds", "Times Wootz's", "Least cosine"]
            print(f"\n{table(header, rows)}", flush=True)
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
