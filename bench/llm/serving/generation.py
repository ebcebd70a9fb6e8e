"""What speculation gains and what a grammar costs, through `wootz.LLM` and with real weights."""

import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import wootz
from bench.contestants import seconds_of
from bench.llm.cases import smollm2_file
from bench.llm.serving import prompts
from bench.llm.serving.effort import Effort
from bench.measure import BenchmarkError
from bench.report import Section, table
from bench.rounds import ratio
from bench.worker import in_fresh_process

SAMPLINGS: dict[str, dict[str, Any]] = {"greedy": {"temperature": 0}, "default": {}}


@dataclass
class Reading:
    """A reply, and the time that it has taken so far."""

    stream: Any
    text: str = ""
    seconds: float = 0
    has_ended: bool = False

    def advance(self) -> None:
        start = time.perf_counter()
        piece = next(self.stream, None)
        self.seconds += time.perf_counter() - start
        self.text += piece or ""
        self.has_ended = piece is None

    @property
    def tokens(self) -> int:
        return int(self.stream.usage.completion_tokens)

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


def model_file(size: str) -> Path:
    return in_fresh_process(smollm2_file, "Q4_K_M", size)


def ask(model: wootz.LLM, prompt: str, **options: Any) -> Any:
    return model.chat([{"role": "user", "content": prompt}], **options)


def start_seconds(model: wootz.LLM, prompt: str, **options: Any) -> float:
    """Of a reply's first two tokens. It leaves the prompt in the cache, and in the draft model's."""
    return seconds_of(lambda: list(ask(model, prompt, max_tokens=2, **options)))


def read_together(streams: list[Any]) -> list[Reading]:
    """A model runs only while it is read. The reply that is behind goes next, so all meet the same load."""
    readings = [Reading(stream) for stream in streams]
    while unfinished := [reading for reading in readings if not reading.has_ended]:
        min(unfinished, key=lambda reading: len(reading.text)).advance()
    return readings


def rates(rounds: list[list[Reading]]) -> list[list[float]]:
    """For each model, round by round."""
    return [[reading.rate for reading in own] for own in zip(*rounds, strict=True)]


def race_speculation(effort: Effort) -> Section:
    wootz.set_threads(effort.threads)
    path, max_tokens = model_file("1.7B"), 128 if effort.is_quick else 256
    models = [wootz.LLM(path, speculate=False), wootz.LLM(path), wootz.LLM(path, draft=model_file("135M"))]
    rows = []
    for (task, prompt), (sampling, options) in product(prompts.TASKS.items(), SAMPLINGS.items()):
        for model in models:
            start_seconds(model, prompt)
        rounds = [
            read_together(
                [ask(model, prompt, max_tokens=max_tokens, seed=seed, **options) for model in models]
            )
            for seed in range(effort.rounds)
        ]
        for readings in rounds:
            if len(texts := {reading.text for reading in readings}) > 1:
                raise BenchmarkError(f"speculation changed the reply to {task!r}, {sampling}: {texts}")
        plain, *others = rates(rounds)
        tokens = median(readings[0].tokens for readings in rounds)
        rows.append(
            [task, sampling, f"{tokens:.0f}", f"{median(plain):.1f}", *(ratio(x, plain) for x in others)]
        )
    header = ["Task", "Sampling", "Tokens", "Without, /s", "With n-grams", "With the 135M as a draft"]
    return Section("SmolLM2-1.7B-Instruct, Q4_K_M. The replies were identical.\n\n" + table(header, rows))


def compile_seconds(model: wootz.LLM, count: int) -> list[float]:
    """How much later a reply starts with each of these new schemas than with none."""
    start_seconds(model, prompts.BOOKS)
    delays = []
    for schema in (prompts.books_schema(f"books_{index}") for index in range(count)):
        first = start_seconds(model, prompts.BOOKS, json_schema=schema)
        delays.append(first - start_seconds(model, prompts.BOOKS))
    return delays


def race_grammar(effort: Effort) -> Section:
    """The smaller model has the same tokens, and so the same masks, in a much shorter step."""
    wootz.set_threads(effort.threads)
    max_tokens, schema = 96 if effort.is_quick else 256, prompts.books_schema("books")
    rows = []
    for size in ["1.7B", "135M"]:
        # Two replies of one model would share their steps.
        free, bound = (wootz.LLM(model_file(size), speculate=False) for _ in range(2))
        start_seconds(free, prompts.BOOKS)
        start_seconds(bound, prompts.BOOKS, json_schema=schema)
        for sampling, options in SAMPLINGS.items():
            rounds = []
            for seed in range(effort.rounds):
                given = options | {"max_tokens": max_tokens, "seed": seed}
                streams = [
                    ask(free, prompts.BOOKS, **given),
                    ask(bound, prompts.BOOKS, json_schema=schema, **given),
                ]
                rounds.append(read_together(streams))
            without, within = rates(rounds)
            times = [f"{1e3 / median(own):.2f} ms" for own in (without, within)]
            rows.append([f"SmolLM2-{size}", sampling, *times, ratio(without, within, digits=3)])
    first, *later = compile_seconds(free, 1 + effort.rounds)
    return Section(
        table(["Model, Q4_K_M", "Sampling", "A token", "With a JSON schema", "Ratio"], rows)
        + f"\n\nA model's first schema delays its reply by {first * 1e3:.0f} ms, "
        f"and each new one by {median(later) * 1e3:.0f} ms."
    )
