"""Compares the tested models, through both of PyTorch's ONNX exporters, with ONNX Runtime."""

import os
import shutil
from pathlib import Path

import downloads
import numpy as np
import onnxruntime
import pytest
import torch
from huggingface_hub import hf_hub_download
from model_zoo import relative_error, text
from onnx_zoo import CASES, DOWNLOADED, exporters, write_files

import wootz

QUICK = {"gemma2"}


def assert_matches_onnx_runtime(path, calls):
    """With one compile, and no example inputs."""
    model, session = wootz.compile(path), onnxruntime.InferenceSession(path)
    for call in calls:
        feed = {port.name: np.asarray(call[port.name]) for port in session.get_inputs()}
        expected = [torch.from_numpy(array) for array in session.run(None, feed)]
        error = relative_error(
            model(**{name: torch.from_numpy(array) for name, array in feed.items()}), expected
        )
        print(f"{path.name}: {error:.1e}")
        assert error < 1e-4


@pytest.fixture
def folder(tmp_path):
    """`make test-models` keeps the files, for `make bench-onnx`. Otherwise they go, since some are large."""
    yield Path(os.environ.get("WOOTZ_ZOO_DIR", tmp_path))
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.zoo) for name in CASES]
)
def test_both_exporters_match_onnx_runtime_at_each_size(name, folder):
    if name in DOWNLOADED:
        downloads.skip_if_asked()
    write_files(name, folder / name)
    for exporter in exporters(name):
        assert_matches_onnx_runtime(folder / name / f"{exporter}.onnx", CASES[name].calls())


def test_a_published_file_matches_onnx_runtime():
    downloads.skip_if_asked()
    calls = [text(*sizes) for sizes in [(2, 9), (1, 1), (3, 150)]]
    assert_matches_onnx_runtime(
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
        [call | {"token_type_ids": call["input_ids"] % 2} for call in calls],
    )
