"""Prints what is said in a recording, without PyTorch: transcribe.py whisper.wootz SPEECH.wav."""

import sys
import wave
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import wootz

RATE, WINDOW, MOST_TOKENS = 16_000, 30 * 16_000, 448


def read_samples(path: str) -> NDArray[np.float32]:
    """In one channel, at Whisper's rate."""
    with wave.open(path) as file:
        if file.getsampwidth() != 2 or file.getnframes() == 0:
            sys.exit(f"{path} must hold samples of 16 bits")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, file.getnchannels())
        count = -(-len(frames) * RATE // file.getframerate())
    resampled = np.fft.irfft(np.fft.rfft(frames.mean(axis=1) / 2**15, norm="forward"), count, norm="forward")
    return resampled.astype(np.float32)


def tokens_of(model: wootz.Model, tokenizer: wootz.Tokenizer, samples: NDArray[np.float32]) -> Iterator[int]:
    """Of at most 30 seconds. The first three name the language, the task and the format."""
    start, end = tokenizer.encode("<|startoftranscript|><|endoftext|>", add_special=False, parse_special=True)
    model.entry("listen")(np.pad(samples, (0, WINDOW - len(samples))))
    step, token = model.entry("step"), np.array([start])
    for position in range(MOST_TOKENS - 1):
        token = step(token, np.array([position]))
        if token[0] == end:
            return
        yield int(token[0])


def main(package: str, recording: str) -> None:
    model, tokenizer, samples = wootz.load(package), wootz.Tokenizer(package), read_samples(recording)
    for start in range(0, len(samples), WINDOW):
        print(tokenizer.decode(list(tokens_of(model, tokenizer, samples[start : start + WINDOW]))).strip())


if __name__ == "__main__":
    main(*sys.argv[1:])
