"""The models, and the files that every contestant starts from."""

from __future__ import annotations

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    repository: str
    # Without tokens it classifies one image of 224 by 224 pixels.
    tokens: int | None = None


MODELS = [
    Model("minilm", "MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2", tokens=128),
    Model("bert", "BERT-base", "google-bert/bert-base-uncased", tokens=128),
    Model("vit", "ViT-B/16", "google/vit-base-patch16-224"),
    Model("resnet", "ResNet-50", "microsoft/resnet-50"),
]


def load_module(model: Model) -> Any:
    """The PyTorch module with its real weights. It takes positional tensors and gives one."""
    import torch
    import transformers

    class FirstOutput(torch.nn.Module):
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, *inputs: Any) -> Any:
            return self.inner(*inputs)[0]

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if model.tokens:
        inner = transformers.AutoModel.from_pretrained(model.repository, add_pooling_layer=False)
    else:
        inner = transformers.AutoModelForImageClassification.from_pretrained(model.repository)
    return FirstOutput(inner).eval()


@dataclass(frozen=True)
class Case:
    """A model at a thread count, with the folder that keeps its files between runs."""

    model: Model
    threads: int
    root: Path

    @property
    def folder(self) -> Path:
        return (
            self.root / f"torch-{version('torch')}-transformers-{version('transformers')}" / self.model.name
        )

    @property
    def exported(self) -> Path:
        return self.folder / "model.pt2"

    @property
    def inputs(self) -> list[Tensor]:
        random = np.random.default_rng(0)
        if self.model.tokens:
            ids = random.integers(1000, 30000, (1, self.model.tokens))
            return [ids, np.ones_like(ids)]
        return [random.standard_normal((1, 3, 224, 224), np.float32)]

    def facts(self) -> Facts:
        recorded = json.loads((self.folder / "facts.json").read_text())
        return Facts(np.load(self.folder / "expected.npy"), **recorded)

    def is_exported(self) -> bool:
        return (self.folder / "facts.json").exists()

    def export(self) -> None:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel
        from torch.utils.flop_counter import FlopCounterMode

        module = load_module(self.model)
        inputs = tuple(map(torch.from_numpy, self.inputs))
        self.folder.mkdir(parents=True, exist_ok=True)
        with torch.no_grad():
            np.save(self.folder / "expected.npy", module(*inputs).numpy())
            torch.export.save(torch.export.export(module, inputs), self.exported)
            # The counter does not know the fused attention kernel of the CPU.
            with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                module(*inputs)
        weight_bytes = sum(tensor.nbytes for tensor in module.state_dict().values())
        # Written last, so that an interrupted export starts again.
        recorded = {"flops": counter.get_total_flops(), "weight_bytes": weight_bytes}
        (self.folder / "facts.json").write_text(json.dumps(recorded))


@dataclass(frozen=True)
class Facts:
    expected: Tensor  # From PyTorch eager.
    flops: int  # Of matmuls, convolutions and attention.
    weight_bytes: int
