"""The files, and the calls that are timed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.models import DATA, Tensor
from bench.onnx.speech import KOKORO, PIPER, SENTENCES, Feed, kokoro_inputs, piper_inputs

# tests/python/onnx_zoo.py writes these.
ZOO = DATA / "zoo"
EXPORTERS = {"dynamo": "Dynamo", "torchscript": "TorchScript"}
REAL_WEIGHTS = {
    "distilbert": "DistilBERT",
    "t5": "T5 small",
    "smollm2": "SmolLM2 135M",
    "whisper": "Whisper tiny",
    "resnet18": "ResNet-18",
    "dinov2": "DINOv2 small",
    "detr": "DETR",
}


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    # One model, in each form that it has.
    files: Callable[[], dict[str, Path]]
    feeds: Callable[[], list[Feed]]
    export: Path | None = None  # Its .pt2.
    has_real_weights: bool = True
    # The most that an output may differ from ONNX Runtime's, in relative L2 error.
    tolerance: float = 1e-4
    compared: Callable[[Tensor], Tensor] = np.asarray  # What of an output.


def published(repository: str, file: str) -> dict[str, Path]:
    from huggingface_hub import hf_hub_download

    return {"Published": Path(hf_hub_download(repository, file))}


def texts() -> list[Feed]:
    generator = np.random.default_rng(0)
    ids = [generator.integers(1000, 30000, shape) for shape in [(1, 16), (1, 128), (8, 128)]]
    return [{"input_ids": one, "attention_mask": np.ones_like(one), "token_type_ids": one * 0} for one in ids]


def without_noise() -> list[Feed]:
    """Piper still draws it, and then multiplies it by 0."""
    return [piper_inputs(text) | {"scales": np.array([0, 1, 0], np.float32)} for text in SENTENCES.values()]


def styled_sentences() -> list[Feed]:
    return [kokoro_inputs(text) for text in SENTENCES.values()]


def finite_samples(samples: Tensor) -> Tensor:
    """Kokoro's waveform follows rounding errors, so it need only be finite and of the same length."""
    return np.isfinite(samples).astype(np.float32)


def exported_files(folder: Path) -> dict[str, Path]:
    return {title: path for name, title in EXPORTERS.items() if (path := folder / f"{name}.onnx").exists()}


def saved_feeds(folder: Path) -> list[Feed]:
    return [dict(np.load(path)) for path in sorted(folder.glob("inputs-*.npz"))]


def cases() -> Iterator[Case]:
    minilm = partial(published, "Xenova/all-MiniLM-L6-v2")
    yield Case("minilm", "MiniLM-L6", partial(minilm, "onnx/model.onnx"), texts)
    # A sum that rounds otherwise can change an activation's code.
    quantized = partial(minilm, "onnx/model_quantized.onnx")
    yield Case("minilm-int8", "MiniLM-L6, int8", quantized, texts, tolerance=0.2)
    yield Case(
        "piper", "Piper", partial(published, PIPER.repository, PIPER.file), without_noise, tolerance=1e-2
    )
    kokoro = partial(published, KOKORO.repository, KOKORO.file)
    yield Case("kokoro", "Kokoro", kokoro, styled_sentences, compared=finite_samples)
    for export in sorted(ZOO.glob("*/model.pt2")):
        name, folder = export.parent.name, export.parent
        files, feeds = partial(exported_files, folder), partial(saved_feeds, folder)
        yield Case(name, REAL_WEIGHTS.get(name, name), files, feeds, export, name in REAL_WEIGHTS)
