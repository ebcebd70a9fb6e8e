"""Once a model's kernels are cached, the package of another checkpoint needs no C++ compiler."""

import copy
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime.quantization as ort
import pytest
import talker
import tiny_llms
import torch
from exports import COMMAND
from onnx_models import Graph, onnx_runtime, random
from torch import nn

import wootz

exhaustive = pytest.mark.exhaustive
IMAGES = [random(1, 3, 16, 16, seed=seed) for seed in range(4)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_(source, *options, **environment):
    command = [COMMAND, "compile", source, "-o", "model.wootz", "--target", "native", *options]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)


def compile_without_compiler(source, *options):
    return compile_(source, *options, PATH="", WOOTZ_CXX="")


def package_of_second(save, *options):
    """`save` takes a checkpoint's number, and gives its path."""
    for checkpoint, compiling in enumerate((compile_, compile_without_compiler)):
        result = compiling(save(checkpoint), *options)
        assert result.returncode == 0, result.stderr
    return "model.wootz"


def assert_near(actual, expected, tolerance):
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


def network(checkpoint):
    """Each checkpoint gives the second convolution another zero point. The head has a bias of one element."""
    torch.manual_seed(checkpoint)
    layers = [nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.Conv2d(16, 16, 3, padding=1), nn.PReLU()]
    layers[1].bias.data.fill_(0.3 * checkpoint)
    return nn.Sequential(*layers, nn.Flatten(1, 2), nn.Linear(16, 1)).eval().requires_grad_(False)


def save_export(checkpoint):
    torch.export.save(torch.export.export(network(checkpoint), (torch.from_numpy(IMAGES[0]),)), "model.pt2")
    return "model.pt2"


def save_onnx(checkpoint):
    graph = Graph()

    def weight(*shape):
        return random(*shape, seed=100 * checkpoint + len(graph.initializers)) / np.float32(4)

    x = graph.input("float32", (1, 3, 16, 16))
    x = graph.Conv(x, weight(16, 3, 3, 3), weight(16) + np.float32(checkpoint), pads=[1] * 4)
    x = graph.PRelu(graph.Conv(x, weight(16, 16, 3, 3), weight(16), pads=[1] * 4), abs(weight(1)))
    x = graph.Add(weight(1), graph.MatMul(x, weight(16, 1)))
    x = graph.Gemm(graph.Flatten(x, axis=2), weight(16, 1), weight(1))
    onnx.save(graph.model(x), "model.onnx")
    return "model.onnx"


def save_quantized_onnx(checkpoint):
    class Samples(ort.CalibrationDataReader):
        feeds = iter([{"input0": image} for image in IMAGES])

        def get_next(self):
            return next(self.feeds, None)

    model = onnx.load(save_onnx(checkpoint))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(model.graph.output[0].name, 1, (16, 1)))
    ort.quantize_static(model, "model.onnx", Samples(), op_types_to_quantize=["Conv"])
    return "model.onnx"


def precision_options(precision):
    if precision != "calibrated":
        return ["--precision", precision] if precision else []
    os.mkdir("samples")
    for number, image in enumerate(IMAGES):
        np.save(f"samples/{number}.npy", image)
    return ["--precision", "int8", "--calibration", "samples"]


@pytest.mark.parametrize(
    "precision",
    [None, pytest.param("bfloat16", marks=exhaustive), pytest.param("int8", marks=exhaustive), "calibrated"],
)
def test_an_export(precision):
    model = wootz.load(package_of_second(save_export, *precision_options(precision)))
    expected = network(1)(torch.from_numpy(IMAGES[0])).numpy()
    assert_near(model(IMAGES[0]), expected, 0.05 if precision else 1e-5)


@pytest.mark.parametrize(
    ("save", "precision"),
    [
        (save_onnx, None),
        pytest.param(save_onnx, "int8", marks=exhaustive),
        pytest.param(save_onnx, "calibrated", marks=exhaustive),
        pytest.param(save_quantized_onnx, None, marks=exhaustive),
    ],
)
def test_an_onnx_file(save, precision):
    model = wootz.load(package_of_second(save, *precision_options(precision)))
    (expected,) = onnx_runtime(onnx.load("model.onnx"))([IMAGES[0]])
    assert_near(model(IMAGES[0]), expected, 1e-5 if save is save_onnx and not precision else 0.05)


def language_model(checkpoint, **changes):
    """Gemma 4 has a weight of one element in each layer."""
    model = copy.deepcopy(tiny_llms.tiny_model("gemma4-dense", **changes))
    torch.manual_seed(checkpoint)
    for values in model.state_dict().values():
        values *= torch.empty_like(values).uniform_(0.8, 1.2)
    return model


@exhaustive
@pytest.mark.parametrize("quantize", [None, "q8_0", "q4_k_m"])
@pytest.mark.parametrize("form", ["gguf", "folder"])
def test_a_language_model(form, quantize):
    def save(checkpoint):
        model = language_model(checkpoint, **tiny_llms.QUANTISED)
        if form == "gguf":
            return tiny_llms.contents_of(model).write(Path("model.gguf"))
        model.save_pretrained("folder")
        talker.save_tokenizer("folder")
        return "folder"

    llm = wootz.LLM(package_of_second(save, *(["--quantize", quantize] if quantize else [])))
    tokens = tiny_llms.random_tokens(20)
    logits = llm.logits(tokens)
    first, second = (
        tiny_llms.expected_logits(language_model(i, **tiny_llms.QUANTISED), tokens) for i in (0, 1)
    )
    assert np.linalg.norm(logits - second) < np.linalg.norm(logits - first) * (1 if quantize else 0.05)


def test_the_lines_of_a_script_may_move():
    def save(checkpoint):
        scope = {"nn": nn}
        source = "class Net(nn.Linear):\n    def forward(self, x):\n        return x @ self.weight"
        Path("net.py").write_text("\n" * checkpoint + source)
        exec(compile(Path("net.py").read_text(), str(Path("net.py").resolve()), "exec"), scope)
        torch.export.save(torch.export.export(scope["Net"](1, 4), (torch.ones(1, 4),)), "model.pt2")
        return "model.pt2"

    assert b"net.py:4" in Path(package_of_second(save)).read_bytes()


def test_another_architecture_needs_a_compiler():
    torch.export.save(torch.export.export(nn.Linear(37, 41), (torch.ones(43, 37),)), "model.pt2")
    assert "found no C++ compiler" in compile_without_compiler("model.pt2").stderr
    assert not os.path.exists("model.wootz")
