"""ONNX files in wootz.compile, wootz.check, the command and C++."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from exports import COMMAND
from installed import ROOT
from onnx_models import Graph, random

import wootz

WEIGHT = random(32, 16)


def command(*arguments, status=0):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """layer.onnx serves all its calls. summed.onnx takes an axis from an input, and open.onnx has no rank."""
    monkeypatch.chdir(tmp_path)
    g = Graph()
    product = g.MatMul(g.input("float32", ["batch size", 32], "input:0"), WEIGHT)
    g.nodes[0].name = "/head/dense/MatMul"
    onnx.save(g.model(g.Relu(product), product), "layer.onnx")
    g = Graph()
    onnx.save(
        g.model(g.ReduceSum(g.input("float32", ["n", None], "x"), g.input("int64", [1], "axes"), keepdims=0)),
        "summed.onnx",
    )
    g = Graph()
    onnx.save(g.model(g.Neg(g.input("float32", None, "x"))), "open.onnx")
    np.savez("call.npz", x=random(2, 3), axes=np.array([1]))


def test_inputs_go_by_position_or_name_and_several_outputs_are_a_tuple():
    model, x = wootz.compile("layer.onnx"), random(3, 32)
    for outputs in (model(x), model(**{"input:0": x})):
        assert type(outputs) is tuple
        np.testing.assert_allclose(outputs, [np.maximum(x @ WEIGHT, 0), x @ WEIGHT], atol=1e-5)


def test_an_example_settles_only_what_it_must():
    with pytest.raises(wootz.Error, match=r"depends on 'axes'.*give example_inputs"):
        wootz.compile("summed.onnx")
    model = wootz.compile("summed.onnx", {"axes": np.array([1]), "x": random(2, 3)})
    np.testing.assert_allclose(model(random(4, 5), np.array([1])), random(4, 5).sum(1), atol=1e-6)
    with pytest.raises(wootz.Error, match="'axes' must have the values that the model was compiled for"):
        model(random(4, 5), np.array([0]))
    with pytest.raises(wootz.Error, match="'x' must be of float32, not float64"):
        wootz.compile("summed.onnx", (np.ones((2, 3)), np.array([1])))


def test_entry_points_have_their_own_examples_and_share_dimensions():
    sources = {"layer": "layer.onnx", "negate": "open.onnx"}
    model = wootz.compile(sources, {"negate": (random(2, 3),)}, dimensions={"batch size": (1, 4)})
    np.testing.assert_array_equal(model.entry("negate")(random(5, 1)), -random(5, 1))
    with pytest.raises(wootz.Error, match="from 1 to 4"):
        model.entry("layer")(random(5, 32))


def test_dimensions_are_fixed_or_bounded():
    text = command("opt", "summed.onnx", "-i", "call.npz", "--dimension", "n=2", "--dimension", "size=1..9")
    assert "symbol size in [1, 9]" in text and '"x" : float32[2, size]' in text
    assert "float32[7, 32]" in command("opt", "layer.onnx", "--dimension", "batch_size=7")
    assert "NAME=MIN..MAX" in command("opt", "layer.onnx", "--dimension", "batch_size=1-2", status=2)
    for dimensions, words in (
        ({"batch": 1}, "no dimension 'batch'; they have batch size"),
        ({"batch size": (3, 2)}, "cannot go from 3 to 2"),
        ({"batch size": "one"}, "must be a dict from names to sizes"),
    ):
        with pytest.raises(wootz.Error, match=words):
            wootz.compile("layer.onnx", dimensions=dimensions)
    command("opt", "layer.onnx", "-o", "layer.wir")
    assert "only the dimensions of an ONNX model" in command(
        "opt", "layer.wir", "--dimension", "n=1", status=1
    )


def test_a_wrong_size_is_explained_in_onnxs_terms():
    model = wootz.compile("layer.onnx", dimensions={"batch size": (1, 4)})
    with pytest.raises(wootz.Error, match=r"from 1 to 4\. For an ONNX model, its operators and the chosen"):
        model(random(5, 32))
    with pytest.raises(wootz.Error, match="in an ONNX model, give it a name in the file"):
        model(random(2, 31))


def test_the_command_takes_its_inputs_as_the_example():
    for arguments in (["compile", "-o", "m.wootz"], ["inspect"], ["opt"], ["run", "-o", "out"]):
        assert "with -i NAME=FILE.npy" in command(*arguments, "summed.onnx", status=1)
    command("compile", "summed.onnx", "-i", "call.npz", "-o", "m.wootz", "--target", "native")
    for model in ("summed.onnx", "m.wootz"):
        path = command("run", model, "-i", "call.npz", "-o", "out").split()[0]
        np.testing.assert_allclose(np.load(path), random(2, 3).sum(1), atol=1e-6)


def test_timing_and_checking_make_up_an_example():
    assert json.loads(command("bench", "summed.onnx", "--runs", 1, "--json"))["shapes"] == {
        "x": [1, 128],
        "axes": [1],
    }
    assert "No finding" in command("check", "summed.onnx", "--shape", "x=3,4")
    assert "no rank" in command("bench", "open.onnx", status=1)
    assert "float32[2, 3]" in command("bench", "open.onnx", "--runs", 1, "--shape", "x=2,3")
    assert "head.dense" in command("profile", "layer.onnx", "--runs", 1, "--by", "module")
    command("report", "layer.onnx", "--runs", 1, "-o", "report.html")
    with open("report.html") as page:
        assert "head.dense" in page.read()


def test_check_names_the_node():
    x = random(3, 32)
    result = wootz.check("layer.onnx", (x,))
    assert result and wootz.check("layer.onnx")
    np.testing.assert_allclose(result.fetch("/head/dense/MatMul").ours, x @ WEIGHT, atol=1e-5)
    with pytest.raises(wootz.Error, match="did you mean '/head/dense/MatMul'"):
        result.fetch("/head/dense")
    x[1, 2] = np.nan
    finding = wootz.check("layer.onnx", (x,)).finding
    assert (finding.kind, finding.module) == ("non-finite", "head.dense")


def test_a_precision_takes_calibration_and_modules():
    x = random(8, 32)
    report = wootz.compile(
        "layer.onnx", precision="int8", calibration=[(x,), {"input:0": -x}]
    ).precision_report
    assert [(one.module, one.precision) for one in report.layers] == [("head.dense", "int8")]
    assert report.samples == 2 and 0 < report.outputs[1].error < 0.05
    report = wootz.compile("layer.onnx", precision="int8", keep_wide="head").precision_report
    assert report.layers[0].precision is None


CPP = """#include <wootz/compile.hpp>
int main() {
  float x[6] = {};
  int64_t axes[] = {1};
  wootz::compile("summed.onnx", "m.wootz",
                 {.targets = {"native"},
                  .example_inputs = {wootz::Tensor::borrow(x, {2, 3}), wootz::Tensor::borrow(axes, {1})},
                  .dimensions = {{"n", {2, 2}}}});
}"""


@pytest.mark.exhaustive
def test_cpp_takes_an_example_and_dimensions():
    libraries = COMMAND.parents[1] / "lib"
    links = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lwootz"]
    build = ["g++", "-std=c++20", f"-I{ROOT}/include", "-xc++", "-", "-o", "program", *links]
    subprocess.run(build, input=CPP, text=True, check=True)
    subprocess.run(["./program"], check=True)
    model = wootz.load("m.wootz")
    assert "x: float32[2, size]" in repr(model)
    np.testing.assert_allclose(model(random(2, 5), np.array([1])), random(2, 5).sum(1), atol=1e-6)
