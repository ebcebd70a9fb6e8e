"""Writes the tested models as files: a .pt2, an ONNX file from each exporter, and inputs.

python tests/python/onnx_zoo.py FOLDER [NAME...]
"""

import sys
import warnings
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from exports import random
from model_zoo import PRETRAINED, SMALL, Case, pretrained, text, token_ids, unpadded_text
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _pytree as pytree


def speech(length):
    ids = token_ids(1, length)
    return {
        "input_features": random(1, 80, 3000) * 0.3,
        "decoder_input_ids": ids,
        "decoder_attention_mask": torch.ones_like(ids),
    }


DOWNLOADED = PRETRAINED | {
    "smollm2": Case(
        pretrained(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "AutoModelForCausalLM",
            use_cache=False,
            dtype=torch.float32,
        ),
        text,
        [(2, 9), (1, 2), (1, 70)],
    ),
    "whisper": Case(
        pretrained("openai/whisper-tiny", "AutoModelForSpeechSeq2Seq", use_cache=False), speech, [(5,), (37,)]
    ),
}
# What PyTorch's exporters need. They fail on XLNet's mask of integers, and on grouped products. The newer one
# fails on fused attention with some biases, and the older one fails on some models or writes an invalid file.
CASES = SMALL | DOWNLOADED | {"xlnet": replace(SMALL["xlnet"], make_inputs=unpadded_text)}
MIXTURES = {"mixtral", "deepseek-v3", "gpt-oss", "jamba"}
BIASED_ATTENTION = {"beit", "conformer", "swin", "t5"}
UNTRACEABLE = {"halonet", "jamba", "mamba", "mamba2", "moonshine"}


def exporters(name):
    return ["dynamo"] if name in UNTRACEABLE else ["dynamo", "torchscript"]


class Positional(torch.nn.Module):
    """Tensors in and out, which is all that tracing takes."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return tuple(pytree.tree_leaves(self.model(**dict(zip(self.names, inputs, strict=True)))))


def dynamic_axes(calls):
    """Axes that are equal in every call share a name, as people name them."""
    names, axes = {}, {}
    for name, example in calls[0].items():
        for axis in range(example.dim()):
            extents = tuple(call[name].shape[axis] for call in calls)
            if len(set(extents)) > 1:
                axes.setdefault(name, {})[axis] = names.setdefault(extents, f"size{len(names)}")
    return axes


def trace_to_onnx(model, calls, path):
    names = list(calls[0])
    with torch.no_grad():
        torch.onnx.export(
            Positional(model, names).eval(),
            tuple(calls[0].values()),
            path,
            input_names=names,
            dynamic_axes=dynamic_axes(calls),
            dynamo=False,
        )


def export_to_onnx(model, case, path):
    torch.onnx.export(
        model, (), path, kwargs=case.calls()[0], dynamic_shapes=case.dynamic_shapes(), verbose=False
    )


def write_files(name, folder):
    if (folder / "model.pt2").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    case = CASES[name]
    model, calls = case.make_model(), case.calls()
    if name in MIXTURES:
        model.set_experts_implementation("batched_mm")
    for index, call in enumerate(calls):
        np.savez(folder / f"inputs-{index}.npz", **{key: tensor.numpy() for key, tensor in call.items()})
    torch.export.save(case.export(model), folder / "partial.pt2")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with sdpa_kernel(SDPBackend.MATH) if name in BIASED_ATTENTION else nullcontext():
            export_to_onnx(model, case, folder / "dynamo.onnx")
        # Last, since tracing leaves tensors where some models had numbers.
        if name not in UNTRACEABLE:
            trace_to_onnx(model, calls, folder / "torchscript.onnx")
    (folder / "partial.pt2").rename(folder / "model.pt2")


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        print(name, flush=True)
        write_files(name, Path(sys.argv[1]) / name)
