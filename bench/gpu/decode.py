"""Language models with real shapes and random weights, through the `wootz` command, beside llama-bench."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from bench.contestants import PROGRAMS
from bench.gpu.part import CannotRun, Row, Setup
from bench.llm import random_weights
from bench.llm.files import Contents
from bench.measure import BenchmarkError, relative_error

MIX = "Q4_K_M"
CONTEXT = 1024
# Between the logits of the GPU and of the CPU. They round activations to 8 bits after sums in different
# orders, so they may drift apart as Wootz and llama.cpp do, by 0.1. Unrelated logits are 1.4 apart.
TOLERANCE = 0.3
SETTINGS = {"Wootz": [], "Wootz, dependent launch": ["--dependent-launch"]}


def contents_of(setup: Setup, model: str) -> Contents:
    return random_weights.tiny(MIX) if setup.is_rehearsal else random_weights.SHAPES[model](MIX)


def tokens_of(setup: Setup) -> tuple[int, int]:
    """Of the prompt, and decoded."""
    return (3, 3) if setup.is_rehearsal else (512, 128)


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    print(*words)
    result = subprocess.run(words, capture_output=True, errors="replace", check=False)
    print(result.stderr, end="")
    if result.returncode != 0:
        said = " ".join(result.stderr.split())[-400:]
        raise BenchmarkError(f"{Path(words[0]).name} ended with status {result.returncode}: {said}")
    return result.stdout


def wootz(*arguments: object) -> str:
    return output_of(PROGRAMS / "wootz", *arguments)


def weight_bytes(contents: Contents) -> dict[str, int]:
    return {name: prod(tensor.byte_shape) for name, tensor in contents.tensors.items()}


def bytes_read_per_token(contents: Contents) -> int:
    """Only the weights count, and a table of embeddings only if it also makes the logits."""
    sizes = weight_bytes(contents)
    return sum(sizes.values()) - (sizes["token_embd.weight"] if "output.weight" in sizes else 0)


def logits(setup: Setup, model: str, entry: str, *options: str) -> Any:
    count = 1 if entry == "decode" else 3 if setup.is_rehearsal else 16
    folder = setup.models / model
    np.save(folder / "tokens.npy", 260 + np.arange(count))
    np.save(folder / "positions.npy", np.arange(count))
    inputs = [word for name in ("tokens", "positions") for word in ("-i", f"{name}={folder / name}.npy")]
    wootz("run", folder / "model.wootz", "--entry", entry, *inputs, "-o", folder, *options)
    return np.load(folder / "logits.npy")


def write(setup: Setup, model: str) -> Iterator[Row]:
    """The file, its package, and the CPU's logits."""
    contents, folder = contents_of(setup, model), setup.models / model
    size = sum(weight_bytes(contents).values())
    if shutil.disk_usage(setup.models).free < 2 * size:
        raise CannotRun(f"{setup.models.parent} has no room for {2 * size / 1e9:.0f} GB; choose a --scratch")
    folder.mkdir()
    file = contents.write(folder / "model.gguf")
    wootz(
        "compile", file, "-c", CONTEXT, "--target", f"native,cuda:{setup.chip}", "-o", folder / "model.wootz"
    )
    if not setup.llama_bench:
        file.unlink()
    expected = {entry: logits(setup, model, entry, "--device", "cpu") for entry in ("decode", "score")}
    np.savez(folder / "expected.npz", **expected)
    yield Row({"type": MIX, "GB": size / 1e9})


def require_whole_on_gpu(package: Path) -> None:
    for entry in json.loads(wootz("inspect", package, "--device", "cuda", "--json"))["placement"]["entries"]:
        # On a GPU the engine runs one sequence, and never calls `step`.
        if entry["name"] != "step" and [split["device"] for split in entry["splits"]] != ["cuda"]:
            raise BenchmarkError(f"part of {entry['name']} would run on the CPU; see wootz inspect")


def row(setup: Setup, model: str, facts: dict[str, Any], prefill: float, decode: float) -> Row:
    rate = decode * bytes_read_per_token(contents_of(setup, model)) / 1e9
    return Row(facts, {"prefill /s": prefill, "decode /s": decode} | setup.shares_of_bandwidth(rate))


def time_wootz(setup: Setup, model: str, setting: str, texts: set[str]) -> Row:
    """Every setting has the same kernels, so their greedy texts must be the very same."""
    folder, options = setup.models / model, ["--device", "cuda", *SETTINGS[setting]]
    expected = np.load(folder / "expected.npz")
    errors = [relative_error(logits(setup, model, entry, *options), expected[entry]) for entry in expected]
    if not all(error <= TOLERANCE for error in errors):
        raise BenchmarkError(
            f"{setting} is wrong: the logits of decode and score are {errors} from the CPU's"
        )
    prompt, count = tokens_of(setup)
    texts.add(
        wootz("generate", folder / "model.wootz", "-p", "ab", "-n", count, "--temperature", 0, *options)
    )
    if len(texts) > 1:
        raise BenchmarkError(f"{setting} is wrong: it changes the greedy text")
    runs = 1 if setup.is_rehearsal else 3
    rates = json.loads(
        wootz("bench", folder / "model.wootz", "-p", prompt, "-n", count, "--runs", runs, "--json", *options)
    )
    facts = {"contestant": setting, "error": max(errors)}
    return row(setup, model, facts, rates["prefill_tokens_per_s"], rates["decode_tokens_per_s"])


def time_llama_bench(setup: Setup, model: str) -> Row:
    prompt, count = tokens_of(setup)
    options = ["-p", prompt, "-n", count, "-r", 3, "-ngl", 999, "-fa", 1, "-o", "json"]
    tests = json.loads(output_of(setup.llama_bench, "-m", setup.models / model / "model.gguf", *options))
    prefill, decode = (next(test for test in tests if test[key] > 0) for key in ("n_prompt", "n_gen"))
    facts = {"contestant": f"llama-bench {decode.get('build_commit')} on {decode.get('backends')}"}
    return row(setup, model, facts, prefill["avg_ts"], decode["avg_ts"])


def measure(setup: Setup, model: str) -> Iterator[Row]:
    folder = setup.models / model
    if not (folder / "expected.npz").exists():
        raise CannotRun(f"write-{model} did not make its files")
    if not setup.is_rehearsal:
        os.sync()  # Otherwise the kernel would write them out during the timing.
    require_whole_on_gpu(folder / "model.wootz")
    plain, dependent = SETTINGS
    texts: set[str] = set()
    yield time_wootz(setup, model, plain, texts)
    try:
        yield time_wootz(setup, model, dependent, texts)
    finally:
        if setup.llama_bench:
            yield time_llama_bench(setup, model)
