"""Two published models that turn phonemes into speech, and their inputs."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

# ruff: noqa: RUF001 (these are IPA)
SENTENCES = {
    "short": "həlˈoʊ wˈɜːld.",
    "long": "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ, ænd ðˈɛn ɹˈʌnz bˈæk ˌɪntʊ ðə fˈɔːɹɪst.",
}
_PIPER_REPOSITORY = "rhasspy/piper-voices"
_PIPER_FILE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_KOKORO_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"


@dataclass(frozen=True)
class SpeechModel:
    repository: str
    file: str
    inputs: Callable[[str], Feed]

    def download(self) -> Path:
        return Path(hf_hub_download(self.repository, self.file))


def _read_json(repository: str, file: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, file)).read_bytes())


def piper_inputs(phonemes: str, duration_noise: float = 0) -> Feed:
    """Without noise in the durations, every runtime makes a waveform of the same length."""
    numbers = _read_json(_PIPER_REPOSITORY, f"{_PIPER_FILE}.json")["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]
    scales = np.array([0.667, 1, duration_noise], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales}


def kokoro_inputs(phonemes: str) -> Feed:
    """The style is a seeded vector in place of a published voice."""
    numbers = _read_json(_KOKORO_REPOSITORY, "tokenizer.json")["model"]["vocab"]
    ids = [numbers[symbol] for symbol in f"${phonemes}$"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": np.array([ids]), "style": style, "speed": np.ones(1, np.float32)}


PIPER = SpeechModel(_PIPER_REPOSITORY, _PIPER_FILE, piper_inputs)
KOKORO = SpeechModel(_KOKORO_REPOSITORY, "onnx/model.onnx", kokoro_inputs)
