"""Runs the recipes of the guide to exporting, with real weights, and compares with eager PyTorch."""

import re
from pathlib import Path

import downloads
import pytest
import torch
from exhaustive import sampled
from exports import compile_and_reread, random

import wootz

PAGE = Path(__file__).parents[2] / "docs/guides/exporting.md"
RECIPES = {
    re.search(r'"(\w+)\.pt2"', code)[1]: code
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    if ".pt2" in code
}
# The guide gives these two as changes to other recipes.
RECIPES["bert"] = (
    RECIPES["minilm"]
    .replace("sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased")
    .replace("torch.ones_like(ids)", 'torch.ones_like(ids), "token_type_ids": torch.zeros_like(ids)')
    .replace("minilm", "bert")
)
RECIPES["vit"] = (
    RECIPES["resnet"].replace("microsoft/resnet-50", "google/vit-base-patch16-224").replace("resnet", "vit")
)


def tokens(batch, length):
    generator = torch.Generator().manual_seed(length)
    return {"input_ids": torch.randint(1000, 30000, (batch, length), generator=generator)}


def padded(batch, length):
    """Rows of different lengths, the first of them full."""
    lengths = torch.linspace(length, 1, batch).long()
    mask = (torch.arange(length) < lengths[:, None]).long()
    return {"input_ids": tokens(batch, length)["input_ids"] * mask, "attention_mask": mask}


def sentence_pairs(batch, length):
    second = (torch.arange(length) >= length / 2).long()
    return padded(batch, length) | {"token_type_ids": second.repeat(batch, 1)}


def images(batch):
    return {"pixel_values": random(batch, 3, 224, 224)}


CALLS = {
    "mlp": (lambda batch: {"input": random(batch, 8)}, [(1,), (7,), (1024,)]),
    "minilm": (padded, [(1, 1), (3, 37), (64, 5), (2, 512)]),
    "bert": (sentence_pairs, [(1, 1), (3, 37), (64, 3), (1, 512)]),
    "gpt2": (tokens, [(1, 1), (3, 37), (8, 2), (1, 1024)]),
    "vit": (images, [(1,), (3,), (16,)]),
    "resnet": (images, [(1,), (3,), (16,)]),
}


def run_recipe(name):
    """Gives the eager model, and leaves the export in the current folder."""
    downloads.skip_if_asked()
    variables = {}
    exec(RECIPES[name], variables)
    return variables["model"]


def tensors(result):
    return {"output": result} if isinstance(result, torch.Tensor) else dict(result)


@pytest.mark.parametrize("name", sampled(RECIPES, ["mlp", "minilm", "resnet"]))
def test_one_package_matches_eager_over_its_range(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    eager = run_recipe(name)
    export, package = Path(f"{name}.pt2"), Path(f"{name}.wootz")
    compile_and_reread(export).save(package)
    model = wootz.load(package)
    export.unlink()
    package.unlink()  # pytest keeps its folders, and these files are large.

    make_inputs, sizes = CALLS[name]
    for size in sizes:
        inputs = make_inputs(*size)
        with torch.no_grad():
            expected = tensors(eager(**inputs))
        actual = tensors(model(**inputs))
        assert actual.keys() == expected.keys()
        for key, right in expected.items():
            assert actual[key].shape == right.shape
            error = (actual[key] - right).double().norm() / right.double().norm()
            assert error < 1e-4, f"{key} at size {size}"
