"""The models, and the files that every contestant starts from."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[Any]

DATA = Path(os.environ.get("WOOTZ_BENCH_DIR") or Path(__file__).resolve().parents[1] / "build" / "bench-data")


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def whole_model(checkpoint: str) -> Any:
    return quiet_transformers().AutoModel.from_pretrained(checkpoint)


def text_encoder(checkpoint: str) -> Any:
    return quiet_transformers().AutoModel.from_pretrained(checkpoint, add_pooling_layer=False)


def text_classifier(checkpoint: str) -> Any:
    return quiet_transformers().AutoModelForSequenceClassification.from_pretrained(checkpoint)


def language_model(checkpoint: str) -> Any:
    return quiet_transformers().AutoModelForCausalLM.from_pretrained(checkpoint, use_cache=False)


def classifier(checkpoint: str) -> Any:
    return quiet_transformers().AutoModelForImageClassification.from_pretrained(checkpoint)


def speech_encoder(checkpoint: str) -> Any:
    return quiet_transformers().AutoModel.from_pretrained(checkpoint).get_encoder()


def untrained_classifier(architecture: str) -> Any:
    import timm
    import torch

    torch.manual_seed(0)
    module = timm.create_model(architecture)
    # With its first statistics, batch norm would let the activations dwindle to nothing.
    torch.optim.swa_utils.update_bn([torch.randn(2, 3, 224, 224)], module)
    return module


def perceptron(_: str) -> Any:
    import torch
    from torch.nn import Linear, ReLU

    torch.manual_seed(0)
    return torch.nn.Sequential(Linear(784, 256), ReLU(), Linear(256, 256), ReLU(), Linear(256, 10))


def numbers(shape: tuple[int, ...], seed: int = 0) -> list[Tensor]:
    return [np.random.default_rng(seed).standard_normal(shape, np.float32)]


def tokens(shape: tuple[int, ...], seed: int = 0) -> list[Tensor]:
    return [np.random.default_rng(seed).integers(1000, 30000, shape)]


def masked_tokens(shape: tuple[int, ...], seed: int = 0) -> list[Tensor]:
    """The first text fills its row, and each of the others is shorter, down to a quarter."""
    batch, length = shape
    lengths = np.linspace(length, length // 4, batch)
    return [*tokens(shape, seed), (np.arange(length) < lengths[:, None]).astype(np.int64)]


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    load: Callable[[str], Any]
    checkpoint: str
    make_inputs: Callable[[tuple[int, ...], int], list[Tensor]]  # From the shape and a sample's number.
    shape: tuple[int, ...]
    dynamic_axes: tuple[int, ...] = ()  # All that the model lets vary. With none, it has no dynamic export.
    kind: Literal["transformer", "convnet", "perceptron"] = "transformer"  # For the peers' quantisers.
    calibration_samples: int = 4

    def samples(self, start: int, count: int) -> list[list[Tensor]]:
        return [self.make_inputs(self.shape, number) for number in range(start, start + count)]

    def calibration(self) -> list[list[Tensor]]:
        """The samples after the first, which is the one that is timed."""
        return self.samples(1, self.calibration_samples)


MINILM = (text_encoder, "sentence-transformers/all-MiniLM-L6-v2", masked_tokens)
IMAGE = (numbers, (1, 3, 224, 224))

MODELS = [
    Model("minilm", "MiniLM-L6", *MINILM, (1, 128), (0, 1)),
    Model("minilm-short", "MiniLM, 16 tokens", *MINILM, (1, 16), (0, 1)),
    Model("minilm-batch", "MiniLM, 16 texts", *MINILM, (16, 128), (0, 1)),
    Model(
        "bert", "BERT-base", text_encoder, "google-bert/bert-base-uncased", masked_tokens, (1, 128), (0, 1)
    ),
    Model("gpt2", "GPT-2", language_model, "openai-community/gpt2", tokens, (1, 128), (0, 1)),
    Model("vit", "ViT-B/16", classifier, "google/vit-base-patch16-224", *IMAGE, (0,)),
    Model("whisper", "Whisper-tiny", speech_encoder, "openai/whisper-tiny", numbers, (1, 80, 3000), (0,)),
    Model("resnet", "ResNet-50", classifier, "microsoft/resnet-50", *IMAGE, (0, 2, 3), "convnet"),
    Model("mobilenet", "MobileNetV2", untrained_classifier, "mobilenetv2_100", *IMAGE, (0, 2, 3), "convnet"),
    Model("mlp", "MLP", perceptron, "", numbers, (1, 784), (0,), "perceptron"),
]


def load_module(model: Model) -> Any:
    """The PyTorch module with its weights. It takes positional tensors and gives one."""
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self, inner: Any) -> None:
            super().__init__()
            self.inner = inner

        def forward(self, *inputs: Any) -> Any:
            result = self.inner(*inputs)
            return result if isinstance(result, torch.Tensor) else result[0]

    return FirstOutput(model.load(model.checkpoint)).eval()


@dataclass(frozen=True)
class Case:
    """A model at a thread count, with the folder that keeps its files between runs."""

    model: Model
    threads: int
    root: Path
    cache: Path | None = None  # Where a peer may keep what it compiles as it loads.

    @property
    def folder(self) -> Path:
        return (
            self.root / f"torch-{version('torch')}-transformers-{version('transformers')}" / self.model.name
        )

    @property
    def exported(self) -> Path:
        return self.folder / "model.pt2"

    @property
    def exported_dynamic(self) -> Path:
        return self.folder / "dynamic.pt2"

    @cached_property
    def inputs(self) -> list[Tensor]:
        return self.model.make_inputs(self.model.shape, 0)

    def facts(self) -> Facts:
        recorded = json.loads((self.folder / "facts.json").read_text())
        return Facts(np.load(self.folder / "expected.npy"), **recorded)

    def is_exported(self) -> bool:
        last_export = self.exported_dynamic if self.model.dynamic_axes else self.exported
        return (self.folder / "facts.json").exists() and last_export.exists()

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
            if axes := dict.fromkeys(self.model.dynamic_axes, torch.export.Dim.DYNAMIC):
                # An export fixes any axis whose example has size 1.
                pair = tuple(map(torch.from_numpy, self.model.make_inputs((2, *self.model.shape[1:]), 0)))
                dynamic = torch.export.export(module, pair, dynamic_shapes=((axes,) * len(pair),))
                torch.export.save(dynamic, self.exported_dynamic)
            # The counter does not know the fused attention kernel of the CPU.
            with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                module(*inputs)
        weight_bytes = sum({x.data_ptr(): x.nbytes for x in module.state_dict().values()}.values())
        # Written last, so that an interrupted export starts again.
        recorded = {"flops": counter.get_total_flops(), "weight_bytes": weight_bytes}
        (self.folder / "facts.json").write_text(json.dumps(recorded))


@dataclass(frozen=True)
class Facts:
    expected: Tensor  # From PyTorch eager.
    flops: int  # Of matmuls, convolutions and attention.
    weight_bytes: int
