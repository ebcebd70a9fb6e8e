"""What bfloat16 and int8 cost in accuracy, with real weights and inputs: make bench-accuracy"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench import report
from bench.contestants import WOOTZ, Contestant, OnnxReader
from bench.measure import TOLERANCE, BenchmarkError, compile_or_reuse, export_or_reuse, relative_error, say
from bench.models import DATA, MODELS, Case, Model, Tensor, text_classifier, text_encoder
from bench.narrow.contestants import (
    BFLOAT16_WOOTZ,
    CALIBRATED_WOOTZ,
    DEFAULT_OPENVINO,
    INT8_PEERS,
    INT8_WOOTZ,
)
from bench.narrow.race import prepare_peer
from bench.narrow.samples import photograph, sentence
from bench.rounds import THREADS
from bench.worker import in_fresh_process

OURS = [BFLOAT16_WOOTZ, INT8_WOOTZ, CALIBRATED_WOOTZ]
PEERS = [DEFAULT_OPENVINO, *INT8_PEERS]
CALIBRATION_SAMPLES = 32
LEAST_COSINE = 0.99


@dataclass(frozen=True)
class Task:
    model: Model
    count: int
    embeds: bool = False  # Otherwise it classifies.

    def contestants(self) -> list[Contestant]:
        """An encoder is held to a fixed cosine, and a classifier to its peers."""
        return [*OURS, *(peer for peer in PEERS if not self.embeds and peer.suits(self.model))]

    def samples(self) -> list[list[Tensor]]:
        """None of these is among the calibration's."""
        return self.model.samples(1 + self.model.calibration_samples, self.count)


def on_text(name: str, title: str, load: Callable[[str], Any], checkpoint: str, tokenizer: str = "") -> Model:
    make_inputs = partial(sentence, tokenizer or checkpoint)
    return Model(name, title, load, checkpoint, make_inputs, (1, 64), calibration_samples=CALIBRATION_SAMPLES)


def on_photographs(name: str) -> Model:
    model = next(model for model in MODELS if model.name == name)
    return replace(
        model,
        name=f"{name}-photos",
        make_inputs=partial(photograph, model.checkpoint),
        dynamic_axes=(),
        calibration_samples=CALIBRATION_SAMPLES,
    )


ENCODERS = [
    ("minilm-text", "MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2"),
    ("e5", "E5-small", "intfloat/e5-small-v2"),
    ("mpnet", "MPNet-base", "sentence-transformers/all-mpnet-base-v2"),
]
DISTILBERT = "distilbert/distilbert-base-uncased"

TASKS = [
    *(Task(on_text(name, title, text_encoder, source), 200, embeds=True) for name, title, source in ENCODERS),
    Task(
        on_text(
            "sst2", "DistilBERT SST-2", text_classifier, f"{DISTILBERT}-finetuned-sst-2-english", DISTILBERT
        ),
        500,
    ),
    Task(on_photographs("resnet"), 250),
    Task(on_photographs("vit"), 120),
]


def predict(contestant: Contestant, case: Case, task: Task) -> Tensor:
    """A row for each sample: its logits, or the mean of its tokens' states."""
    run = contestant.load(case)
    if contestant.name == WOOTZ.name and not relative_error(run(), case.facts().expected) <= TOLERANCE:
        raise BenchmarkError(f"float32, which is the reference, differs from eager on {case.model.title}")
    rows = []
    for sample in task.samples():
        for array, values in zip(case.inputs, sample, strict=True):
            array[...] = values
        output = run()[0].astype(np.float64)
        rows.append(output[sample[1][0] == 1].mean(axis=0) if task.embeds else output)
    return np.stack(rows)


def measure(task: Task, threads: int) -> dict[Contestant, Tensor]:
    case = Case(task.model, threads, DATA)
    export_or_reuse(case)
    predictions = {}
    for contestant in (WOOTZ, *task.contestants()):
        saved = case.folder / f"{contestant.name}-{contestant.version()}-{task.count}.npy"
        if contestant in OURS or not saved.exists():
            if isinstance(contestant, OnnxReader):
                prepare_peer(contestant, case)
            else:
                compile_or_reuse(contestant, case, may_reuse=False)
            say(case, f"running {contestant.title}")
            np.save(saved, in_fresh_process(predict, contestant, case, task))
        predictions[contestant] = np.load(saved)
    return predictions


def cosines(actual: Tensor, expected: Tensor) -> Tensor:
    lengths = np.linalg.norm(actual, axis=1) * np.linalg.norm(expected, axis=1)
    return np.asarray((actual * expected).sum(axis=1) / lengths)


def agreements(actual: Tensor, expected: Tensor) -> int:
    return int(((actual.argmax(axis=1) == expected.argmax(axis=1)) & np.isfinite(actual).all(axis=1)).sum())


def cell(task: Task, actual: Tensor, expected: Tensor) -> str:
    if task.embeds:
        each = cosines(actual, expected)
        return f"{each.min():.4f}, {each.mean():.4f}"
    return f"{agreements(actual, expected)}, {relative_error(actual, expected):.2g}"


def shortfalls(task: Task, predictions: dict[Contestant, Tensor]) -> list[str]:
    expected = predictions[WOOTZ]
    if task.embeds:
        aim = f"a cosine of {LEAST_COSINE} on every sentence"
        short = [ours for ours in OURS if not cosines(predictions[ours], expected).min() >= LEAST_COSINE]
    else:
        best = max(agreements(predictions[peer], expected) for peer in INT8_PEERS if peer in predictions)
        aim = f"the {best} agreements of the best int8 peer"
        short = [ours for ours in OURS if agreements(predictions[ours], expected) < best]
    return [f"{task.model.title}: {ours.title} falls short of {aim}." for ours in short]


def section(tasks: list[Task], threads: int) -> report.Section:
    results = {task: measure(task, threads) for task in tasks}
    parts = []
    for embeds, corner in ((True, "Worst and mean cosine"), (False, "Same top class, error")):
        tasks = [task for task in results if task.embeds == embeds]
        columns = [
            {contestant: cell(task, rows, results[task][WOOTZ]) for contestant, rows in results[task].items()}
            for task in tasks
        ]
        entered = [each for each in (*OURS, *PEERS) if any(each in column for column in columns)]
        rows = [[each.title, *(column.get(each, "") for column in columns)] for each in entered]
        if tasks:
            parts.append(report.table([corner, *(f"{t.model.title}, of {t.count}" for t in tasks)], rows))
    if missed := [line for task, predictions in results.items() for line in shortfalls(task, predictions)]:
        parts.append("\n".join(f"- {line}" for line in missed))
    return report.Section("\n\n".join(parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=[task.model.name for task in TASKS])
    parser.add_argument("--threads", type=int, default=THREADS)
    arguments = parser.parse_args()
    tasks = [task for task in TASKS if not arguments.model or task.model.name in arguments.model]
    try:
        print(report.versions([*OURS, *PEERS]), section(tasks, arguments.threads).markdown, sep="\n\n")
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
