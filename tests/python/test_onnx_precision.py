"""`precision` narrows an ONNX file as it does the export of the same model, and 16-bit files stay 16 bits."""

import collections
import re

import numpy as np
import onnx
import pytest
import torch
import transformers
from exhaustive import sampled
from onnx_cases import Case, Compiled, in_runtime
from onnx_models import random
from onnx_zoo import Positional, trace_to_onnx
from test_cli import wootz as command
from test_onnx_quantized import error, minilm, residual_network, sentences

import wootz


def operands_of_products(source, folder, *options):
    """How often each kind of product reads each pair of dtypes, once all passes have run."""
    command("opt", source, "--passes", "all", "-o", folder / "lowered.wir", *options)
    text = (folder / "lowered.wir").read_text()
    dtypes = dict(re.findall(r"(%\d+) = .*? : (\w+)\[", text))
    products = re.findall(r"= (matmul|conv|quantized_product|attention) (%\d+), (%\d+)", text)
    return collections.Counter((kind, dtypes[left], dtypes[right]) for kind, left, right in products)


def small_resnet():
    config = transformers.ResNetConfig(
        embedding_size=32, hidden_sizes=[32, 64], depths=[1, 1], layer_type="basic"
    )
    return transformers.ResNetForImageClassification(config), {"pixel_values": torch.randn(4, 3, 64, 64)}


def small_bert():
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128, "num_hidden_layers": 2}
    ids = torch.randint(500, (2, 40))
    mask = (torch.arange(40) < torch.tensor([[40], [31]])).long()
    model = transformers.BertModel(transformers.BertConfig(vocab_size=500, **sizes), add_pooling_layer=False)
    return model, {"input_ids": ids, "attention_mask": mask}


@pytest.fixture(scope="module", params=sampled([small_resnet, small_bert], [small_resnet]))
def both_files(request, tmp_path_factory):
    torch.manual_seed(0)
    (model, inputs), folder = request.param(), tmp_path_factory.mktemp("both")
    program = torch.export.export(Positional(model, list(inputs)).eval(), tuple(inputs.values()))
    torch.export.save(program, folder / "model.pt2")
    trace_to_onnx(model, [inputs], folder / "model.onnx")
    np.savez(folder / "sample.npz", *inputs.values())
    return folder


@pytest.mark.parametrize(
    "precision", sampled(["bfloat16", "float16", "int8", "calibrated"], ["bfloat16", "int8"])
)
def test_the_same_layers_are_narrowed_from_either_file(both_files, precision):
    options = ["--precision", precision]
    if precision == "calibrated":
        options = ["--precision", "int8", "--calibration", both_files / "sample.npz"]
    exported, read = (
        operands_of_products(both_files / name, both_files, *options) for name in ("model.pt2", "model.onnx")
    )
    assert read == exported
    assert precision.replace("calibrated", "int8") in {right for _, _, right in read}


@pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])
@pytest.mark.exhaustive
def test_minilm_is_narrowed_as_its_export_is(precision, tmp_path):
    path, feed = minilm("onnx/model.onnx"), sentences()
    eager = transformers.AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False
    )
    program = torch.export.export(
        Positional(eager, list(feed)).eval(), tuple(map(torch.tensor, feed.values()))
    )
    torch.export.save(program, tmp_path / "model.pt2")
    exported, read = (
        operands_of_products(source, tmp_path, "--precision", precision)
        for source in (tmp_path / "model.pt2", path)
    )
    assert read == exported
    seen = feed["attention_mask"] == 1
    wide = in_runtime(path)(feed)[0][seen]
    ours = wootz.compile(path, precision=precision)(**feed)
    (of_export,) = wootz.compile(program, precision=precision)(*feed.values())
    assert error(ours[seen], wide) < 1.2 * error(of_export[seen], wide) < 0.1


@pytest.mark.exhaustive
def test_a_calibrated_network_is_near_its_float_file(tmp_path):
    g = residual_network(np.random.default_rng(0))
    model = wootz.compile(g.save(tmp_path), precision="int8", calibration=[g.feed])
    assert sum(layer.fixed_scale for layer in model.precision_report.layers) == 7
    assert 1e-4 < error(model(**g.feed), g.by_runtime()[0]) < 0.02


def test_a_float16_file_keeps_its_weights_in_16_bits(tmp_path):
    def half(*shape):
        return random(*shape, dtype="float16") / np.float16(8)

    g = Case()
    x = g.Gather(half(300, 64), g.given(np.arange(50).reshape(2, 25), ["batch", 25]))
    x = g.Relu(g.Add(g.MatMul(x, half(64, 128)), half(128)))
    x = g.Conv(g.Transpose(x, perm=[0, 2, 1]), half(96, 128, 3), half(96), pads=[1, 1])
    g.output(g.Gemm(g.ReduceMean(x, [2], keepdims=0), half(48, 96), half(48), transB=1))
    path = g.save(tmp_path)
    model = Compiled(path, tmp_path)
    assert error(model(g.feed)[0], g.by_runtime()[0]) < 2e-3
    assert {right for _, _, right in operands_of_products(path, tmp_path)} == {"float16"}
    assert model.package()["weight_bytes"] < 1.05 * sum(
        len(w.raw_data) for w in onnx.load(path).graph.initializer
    )
