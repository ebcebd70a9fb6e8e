"""wootz.InferenceSession, beside ONNX Runtime's."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx_models import Graph, random

import wootz
from wootz import _inference_session


def layer():
    g = Graph()
    x = g.input("float32", ["batch size", None, 4], "input:0")
    rows = g.input("int64", ["count"], "rows")
    g.inputs.append(
        helper.make_tensor_value_info(scale := g.constant([1.0, 2, 3, 4]), TensorProto.FLOAT, [4])
    )
    model = g.model(g.Mul(x, scale), g.Gather(x, rows))
    for output, first in zip(model.graph.output, ("batch size", "count"), strict=True):
        output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [first, None, 4]))
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.test", "text", 3
    helper.set_model_props(model, {"sample_rate": "16000"})
    return model.SerializeToString()


def both(model):
    content = model if isinstance(model, bytes) else model.SerializeToString()
    return wootz.InferenceSession(content), onnxruntime.InferenceSession(content)


def assert_agree(sessions, feed, names=None):
    ours, theirs = (session.run(names, feed) for session in sessions)
    assert type(ours) is list
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(actual, expected, 1e-6, 1e-6, strict=True)


@pytest.fixture(scope="module")
def sessions():
    return both(layer())


@pytest.fixture
def compiles(monkeypatch):
    """The calls that sessions are compiled for."""
    calls, compile_for = [], wootz.InferenceSession._compile
    monkeypatch.setattr(
        wootz.InferenceSession, "_compile", lambda self, call: calls.append(call) or compile_for(self, call)
    )
    return calls


def feed(batch=2):
    return {"input:0": random(batch, 3, 4), "rows": np.array([0, -1])}


def test_it_describes_the_model_as_onnx_runtime_does(sessions):
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        ours, theirs = ([(p.name, p.type, p.shape) for p in getattr(s, method)()] for s in sessions)
        assert ours == theirs
    ours, theirs = (session.get_modelmeta() for session in sessions)
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}
    assert sessions[0].get_providers() == ["CPUExecutionProvider"]
    assert wootz.get_available_providers()[-1] == "CPUExecutionProvider"


def test_one_compile_serves_ordinary_calls(sessions, compiles):
    names = [port.name for port in sessions[0].get_outputs()]
    for chosen in (None, [], names[::-1], names[1:]):
        assert_agree(sessions, feed(), chosen)
    assert_agree(sessions, {"rows": [1, 0], "input:0": random(2, 1, 4).tolist()})
    assert_agree(sessions, {"rows": np.arange(4)[::-2], "input:0": random(4, 3, 5).T})
    assert not compiles


def test_threads_share_a_session_and_outputs_are_their_own(sessions):
    feeds = [feed(batch) for batch in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda one: sessions[0].run(None, one), feeds))
    for one, outputs in zip(feeds, results, strict=True):
        np.testing.assert_array_equal(outputs[0], sessions[1].run(None, one)[0])


def test_wrong_calls_are_refused_without_a_compile(sessions, compiles):
    session = sessions[0]
    for change, words in (
        ({"rows": np.array([0], "int32")}, "'rows' must be of int64, but is of int32"),
        ({"rows": [[0]]}, r"'rows' must have the shape \['count'\]"),
        ({"rows": ["a"]}, "'rows' must be an array of int64"),
        ({"input:0": None}, "but is None"),
        ({"input:0": random(2, 3, 5)}, "must have the shape"),
        ({"other": np.ones(1)}, "has no input 'other'"),
        ({"rows": np.array([7])}, "index 7"),
    ):
        with pytest.raises(wootz.Error, match=words):
            session.run(None, feed() | change)
    with pytest.raises(wootz.Error, match=r"lacks the inputs \['input:0'\]"):
        session.run(None, {"rows": [0]})
    with pytest.raises(wootz.Error, match="has no output 'nothing'"):
        session.run(["nothing"], feed())
    with pytest.raises(wootz.Error, match="terminate"):
        session.run(None, feed(), wootz.RunOptions(terminate=True))
    assert_agree(sessions, feed())
    assert not compiles


def test_an_initializer_can_be_overridden(sessions, compiles):
    name = sessions[0].get_overridable_initializers()[0].name
    for batch in (2, 3):
        assert_agree(sessions, feed(batch) | {name: random(4, seed=batch)})
        assert_agree(sessions, feed(batch))
    assert len(compiles) == 1


def test_dimensions_of_one_name_may_differ(compiles):
    g = Graph()
    sessions = both(g.model(g.Concat(g.input("float32", ["n"]), g.input("float32", ["n"]), axis=0)))
    for a, b in ((2, 2), (2, 3), (5, 5), (2, 3)):
        assert_agree(sessions, {"input0": random(a), "input1": random(b)})
    assert len(compiles) == 2


def test_values_that_decide_an_axis_get_a_compile_each(compiles, monkeypatch):
    monkeypatch.setattr(_inference_session, "MOST_SPECIALIZATIONS", 2)
    g = Graph()
    sessions = both(g.model(g.Unsqueeze(g.input("float32", None), g.input("int64", [1]))))
    axes, counts = np.array([0]), []
    for axis, length in ((0, 2), (0, 3), (1, 2), (0, 4), (-1, 2), (0, 2), (1, 2)):
        axes[0] = axis
        assert_agree(sessions, {"input0": random(length), "input1": axes})
        counts.append(len(compiles) - 1)
    assert counts == [1, 1, 2, 2, 3, 3, 4]


def test_the_constructor_refuses_what_it_cannot_run(tmp_path):
    g = Graph()
    model = g.model(g.Unheard(g.Unseen(g.input("float32", None))))
    with pytest.raises(wootz.Error, match=r"(?s)Unseen.*Unheard"):
        wootz.InferenceSession(model.SerializeToString())
    with pytest.raises(wootz.Error, match="the bytes are empty"):
        wootz.InferenceSession(b"")
    with pytest.raises(wootz.Error, match="cannot read"):
        wootz.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(wootz.Error, match="number of threads"):
        wootz.InferenceSession(layer(), wootz.SessionOptions(intra_op_num_threads=-1))
    with pytest.raises(TypeError, match="a path or bytes"):
        wootz.InferenceSession(model)


def test_options_and_providers(tmp_path):
    options = wootz.SessionOptions()
    options.graph_optimization_level = wootz.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = wootz.ExecutionMode.ORT_PARALLEL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("batch size", 2)
    (tmp_path / "m.onnx").write_bytes(layer())
    providers = [("UnheardExecutionProvider", {}), "CPUExecutionProvider"]
    with pytest.warns(wootz.FallbackWarning, match="UnheardExecutionProvider"):
        session = wootz.InferenceSession(tmp_path / "m.onnx", sess_options=options, providers=providers)
    assert session.get_inputs()[0].shape == [2, None, 4]
    assert session.run(None, feed(2))[0].shape == (2, 3, 4)
    with pytest.raises(wootz.Error, match="must have the shape"):
        session.run(None, feed(3))


THREADS = """
import glob, sys, time, numpy, wootz
for threads in (1, 3, 0):
    session = wootz.InferenceSession(sys.argv[1], wootz.SessionOptions(intra_op_num_threads=threads))
    session.run(None, {"input:0": numpy.ones((1000, 1000, 4), "float32"), "rows": [0]})
    time.sleep(0.2)  # A worker names itself when it first runs, which may be after the call.
    print(sum(open(name).read() == "wootz-worker\\n" for name in glob.glob("/proc/self/task/*/comm")) + 1)
assert not {"torch", "onnx"} & set(sys.modules)
"""


def test_a_session_has_its_own_number_of_threads(tmp_path):
    (tmp_path / "m.onnx").write_bytes(layer())
    arguments = [sys.executable, "-c", THREADS, tmp_path / "m.onnx"]
    assert subprocess.check_output(arguments, env=os.environ | {"WOOTZ_THREADS": "2"}).split() == [
        b"1",
        b"3",
        b"2",
    ]
