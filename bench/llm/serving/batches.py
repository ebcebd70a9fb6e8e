"""`wootz bench` beside llama-batched-bench, and beside another build of itself."""

import json
import subprocess
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from bench.contestants import PROGRAMS
from bench.llm.cases import llama_1b_file
from bench.llm.serving.effort import Effort
from bench.llm.serving.peer_programs import Setting, best_setting, command
from bench.measure import BenchmarkError
from bench.report import Section, table
from bench.rounds import alternate, ratio, speedup

PEER = "llama-batched-bench"
COUNTS = [1, 2, 3, 4, 8, 16, 32]
PROMPT_TOKENS = 8


def output_of(*words: object) -> str:
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if result.returncode:
        raise BenchmarkError(f"{words[0]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def wootz_bench(program: Path, threads: int, *options: object) -> Any:
    model = llama_1b_file("Q4_K_M")
    return json.loads(
        output_of(program, "bench", model, "--threads", threads, "--runs", 1, "--json", *options)
    )


def our_rates(counts: list[int], steps: int, threads: int) -> list[float]:
    options = ["-p", 0, "-d", PROMPT_TOKENS, "-n", steps]
    results = [wootz_bench(PROGRAMS / "wootz", threads, *options, "--sequences", count) for count in counts]
    return [result["decode_tokens_per_s"] for result in results]


def their_rates(counts: list[int], steps: int, threads: int, setting: Setting) -> list[float]:
    options = ["-npp", PROMPT_TOKENS, "-ntg", steps, "-npl", ",".join(map(str, counts))]
    options += ["-c", max(counts) * (PROMPT_TOKENS + steps), "--output-format", "jsonl"]
    lines = output_of(*command(PEER, llama_1b_file("Q4_K_M"), threads, setting, *options)).splitlines()
    rates = {row["pl"]: row["speed_tg"] for row in (json.loads(line) for line in lines if line)}
    return [rates[count] for count in counts]


def race(effort: Effort) -> Section:
    steps, threads = 12 if effort.is_quick else 32, effort.threads
    setting = best_setting(
        PEER, threads, lambda s: geometric_mean(their_rates([4, 8, 16, 32], 6, threads, s))
    )
    results = alternate(
        [lambda _: our_rates(COUNTS, steps, threads), lambda _: their_rates(COUNTS, steps, threads, setting)],
        effort.rounds,
    )
    ours, theirs = (dict(zip(COUNTS, zip(*rounds, strict=True), strict=True)) for rounds in results)
    rows = [
        [
            str(count),
            *(f"{median(rates[count]):.1f}" for rates in (ours, theirs)),
            speedup(ours[count], theirs[count]),
            *(ratio((count * rate for rate in rates[1]), rates[count]) for rates in (ours, theirs)),
        ]
        for count in COUNTS
    ]
    header = ["Sequences", "Wootz, /s", "llama.cpp, /s", "Speed-up", "Wootz's step", "llama.cpp's step"]
    conditions = f"1B, Q4_K_M: {steps} steps after {PROMPT_TOKENS} tokens. {PEER} with {setting}."
    return Section(f"{conditions}\n\n{table(header, rows)}")


def race_baseline(baseline: Path, effort: Effort) -> Section:
    """One sequence."""
    counts = {"prefill": 256, "decode": 32} if effort.is_quick else {"prefill": 512, "decode": 64}
    options = ["-p", counts["prefill"], "-n", counts["decode"]]
    results = alternate(
        [
            lambda _: wootz_bench(PROGRAMS / "wootz", effort.threads, *options),
            lambda _: wootz_bench(baseline, effort.threads, *options),
        ],
        effort.rounds,
    )
    rows = []
    for phase, count in counts.items():
        ours, theirs = ([result[f"{phase}_tokens_per_s"] for result in rounds] for rounds in results)
        rows.append([f"{phase} {count}", f"{median(ours):.1f}", f"{median(theirs):.1f}", ratio(ours, theirs)])
    return Section(table(["1B, Q4_K_M, one sequence", "Wootz, /s", "Baseline, /s", "Ratio"], rows))
