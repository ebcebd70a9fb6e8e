"""Compiles a trained digit classifier, runs it and compares it with PyTorch's recorded outputs."""

import sys
import time
import timeit
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

import wootz

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-4
SHOWN = 4


def show(images: NDArray[np.float32], logits: NDArray[np.float32]) -> None:
    """Draws the images side by side, each with the model's answer below it."""
    shades = np.array(["  ", "..", "::", "++", "##"])[(images[:, 0] * 4).round().astype(int)]
    for row in range(shades.shape[1]):
        print("  ".join("".join(image[row]) for image in shades))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    print("  ".join(f"{row.argmax()} ({1 / row.sum():.0%})".center(16) for row in odds))


def run_microseconds(model: wootz.Model, images: NDArray[np.float32]) -> float:
    return median(timeit.repeat(lambda: model(images), number=1, repeat=51)) * 1e6


def main() -> None:
    recorded = np.load(HERE / "recorded.npz")
    images, labels, expected = recorded["images"], recorded["labels"], recorded["logits"]

    start = time.perf_counter()
    model = wootz.compile(HERE / "model.pt2")
    compile_seconds = time.perf_counter() - start

    logits = model(images)
    error = np.sqrt(np.square(logits - expected).sum() / np.square(expected).sum())

    show(images[:SHOWN], logits[:SHOWN])
    print()
    print(
        f"Predictions  {(logits.argmax(axis=1) == labels).sum()} of {len(labels)} held-out digits are right"
    )
    print(f"Error        {error:.1e} (relative L2) against PyTorch's recorded outputs")
    print(f"Compile      {compile_seconds:.2f} s")
    for batch in (1, len(images)):
        print(f"Run          {run_microseconds(model, images[:batch]):.0f} us for a batch of {batch}")
    if not error <= TOLERANCE:
        sys.exit(f"The error is above the limit of {TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
