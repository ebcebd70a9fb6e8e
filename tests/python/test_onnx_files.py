"""Reading ONNX files: each encoding, external data, damage, limits and provenance."""

import random
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from exports import COMMAND
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Graph

import wootz

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + varint(len(content)) + content


def model_of(graph, opset=21):
    return field(1, 10) + field(7, graph) + field(8, field(2, opset))


def giving(*tensors, sparse=()):
    """A model whose outputs are these initializers."""
    names = [tensor.name for tensor in (*tensors, *(one.values for one in sparse))]
    outputs = [onnx.ValueInfoProto(name=name) for name in names]
    return helper.make_model(helper.make_graph([], "g", [], outputs, tensors, sparse_initializer=sparse))


def external(name="w", shape=(4,), dtype=TensorProto.FLOAT, **entries):
    tensor = TensorProto(name=name, dims=shape, data_type=dtype, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def written(path, model):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def imported(path):
    """Its IR, for which nothing is compiled."""
    done = subprocess.run([COMMAND, "opt", path], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(path, model=None):
    with pytest.raises(wootz.Error) as caught:
        wootz.compile(path if model is None else written(path, model))
    return str(caught.value)


def test_each_encoding_of_a_tensor(tmp_path):
    expected, tensors = {}, []

    def add(array, encode):
        # Names of many lengths put raw data at every alignment.
        name = "t" * (len(expected) + 1)
        expected[name] = array
        tensors.append(encode(name))

    for dtype in (*DTYPES, ml_dtypes.bfloat16):
        array = np.array([[0, 1, -2], [100, -128, 7]]).astype(dtype)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        for _ in range(3):
            add(array, lambda n, a=array: field(5, numpy_helper.from_array(a, n).SerializeToString()))
        add(
            array,
            lambda n, a=array, k=kind: field(5, helper.make_tensor(n, k, a.shape, a).SerializeToString()),
        )

    def by_hand(array, kind, data):
        packed_shape = field(1, b"".join(map(varint, array.shape)))
        add(array, lambda name: field(5, data + field(8, name.encode()) + field(2, kind) + packed_shape))

    integers, reals = np.array([5, -(2**63), 2**63 - 1]), np.array([1.5, -2, 3e30], "float32")
    by_hand(integers, TensorProto.INT64, field(7, 5) + field(7, varint(-(2**63)) + varint(2**63 - 1)))
    by_hand(reals, TensorProto.FLOAT, b"\x25" + reals[:1].tobytes() + field(4, reals[1:].tobytes()))
    by_hand(np.array([0.1]), TensorProto.DOUBLE, b"\x51" + np.float64(0.1).tobytes())
    for _ in range(8):
        by_hand(integers, TensorProto.INT64, field(9, integers.tobytes()))  # No fields lie before it.
    by_hand(np.array([False, True, True]), TensorProto.BOOL, field(9, b"\x00\x02\xff"))
    by_hand(np.array([False, True]), TensorProto.BOOL, field(5, b"\x00" + varint(256)))
    by_hand(np.zeros((2, 0), "float32"), TensorProto.FLOAT, b"")

    def sparse(name, indices):
        values = numpy_helper.from_array(np.array([7, 8], "float32"), name)
        tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
        return field(15, tensor.SerializeToString())

    for indices in (np.array([1, 5]), np.array([[0, 1], [1, 2]]), np.array([1, 5], "int16")):
        add(np.array([[0, 7, 0], [0, 0, 8]], "float32"), lambda name, i=indices: sparse(name, i))

    graph = b"".join(tensors) + b"".join(field(12, field(1, name.encode())) for name in expected)
    outputs = wootz.compile(written(tmp_path / "m", model_of(graph)))()
    for output, (name, array) in zip(outputs, expected.items(), strict=True):
        assert (output.dtype, output.shape, output.tobytes()) == (
            array.dtype,
            array.shape,
            array.tobytes(),
        ), name


@pytest.mark.parametrize("elements", [4, 2**19], ids=["small", "large"])
def test_fields_may_come_in_any_order(tmp_path, elements):
    graph = giving(numpy_helper.from_array(np.zeros(elements, "float32"), "w")).graph.SerializeToString()
    fields = [field(1, 10), field(7, graph), field(8, field(2, 21)), field(2, b"maker")]
    for first in range(len(fields)):
        content = b"".join(fields[first:] + fields[:first]) + field(99, b"from a later version")
        assert f"float32[{elements}]" in imported(written(tmp_path / "no extension", content))


def test_nodes_may_come_in_any_order(tmp_path):
    g = Graph()
    x = y = g.input("float32", [2])
    for _ in range(6):
        y = g.Add(g.Neg(y), x)
    inner = [helper.make_node("Abs", [y], ["inner"])]
    branch = helper.make_graph(inner, "branch", [], [onnx.ValueInfoProto(name="inner")])
    output = g.If(np.array(True), then_branch=branch, else_branch=branch)

    def operations():
        return re.findall(r"%\d+ = (\w+)", imported(written(tmp_path / "m", g.model(output))))

    expected = operations()
    assert expected.count("add") == 6
    g.nodes.reverse()
    assert operations() == expected
    for seed in range(3):
        random.Random(seed).shuffle(g.nodes)
        assert operations() == expected


def test_a_long_chain_in_reverse_needs_no_stack(tmp_path):
    count = 100_000
    nodes = (
        field(1, field(1, b"%d" % i) + field(2, b"%d" % (i + 1)) + field(4, b"Unheard"))
        for i in reversed(range(count))
    )
    graph = b"".join(nodes) + field(11, field(1, b"0"))
    assert f"Unheard in node '1' and {count - 1} more" in refusal(tmp_path / "m", model_of(graph))


def test_graphs_that_are_not_well_formed(tmp_path):
    def with_nodes(*nodes):
        g = Graph()
        g.input("float32", [2], "x")
        g.nodes += nodes
        return refusal(tmp_path / "m", g.model("y"))

    def relu(source, result):
        return helper.make_node("Relu", [source], [result])

    assert "has a cycle: the Relu node 'y'" in with_nodes(relu("z", "y"), relu("y", "z"))
    branch = helper.make_graph([relu("y", "inner")], "branch", [], [onnx.ValueInfoProto(name="inner")])
    assert "has a cycle" in with_nodes(helper.make_node("If", ["x"], ["y"], then_branch=branch))
    assert "gives the tensor 'y' twice" in with_nodes(relu("x", "y"), relu("x", "y"))
    assert "gives the tensor 'x' twice" in with_nodes(relu("x", "y"), relu("y", "x"))
    assert "nothing gives the tensor 'z'" in with_nodes(relu("z", "y"))
    assert "nothing gives the tensor 'y'" in with_nodes()
    node = helper.make_node("Elu", ["x"], ["y"], alpha=1.0)
    node.attribute.append(node.attribute[0])
    assert "the attribute 'alpha' twice" in with_nodes(node)


def test_damaged_and_foreign_files(tmp_path):
    path = tmp_path / "model.onnx"
    whole = giving(numpy_helper.from_array(np.arange(4.0), "w")).SerializeToString()
    for length in range(2, len(whole)):
        assert "the file is truncated" in refusal(path, whole[:length]), length
    assert "not valid protobuf" in refusal(path, model_of(b"\x0a\x05ab"))
    assert "wrong wire type" in refusal(path, model_of(field(1, 5)))
    assert "Git LFS pointer" in refusal(path, b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    assert ".ort format" in refusal(path, b"\x14\0\0\0ORTM" + bytes(32))
    for text in (b":-)\n", b"Beside the point\n", b'"a", "b"\n', b"2024\n"):
        assert "not a model in a known format" in refusal(path, text)

    def with_tensor(shape, **data):
        return refusal(path, giving(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=shape, **data)))

    assert "'w': the file is damaged: it has 4 bytes, but its shape takes 8" in with_tensor(
        [2], raw_data=bytes(4)
    )
    assert "too few elements" in with_tensor([2], float_data=[1])
    assert "too few elements" in with_tensor([2**40], float_data=[1])
    assert "too many elements" in with_tensor([2], float_data=[1, 2, 3])
    assert "has the size -2" in with_tensor([-2])


def test_files_past_a_limit(tmp_path):
    path = tmp_path / "m"

    def sparse(index, size):
        values, indices = numpy_helper.from_array(np.ones(1), "w"), numpy_helper.from_array(np.array([index]))
        return giving(sparse=[helper.make_sparse_tensor(values, indices, [size])])

    assert "the index 3 for a size of 3" in refusal(path, sparse(3, 3))
    assert "sparse tensors" in refusal(path, sparse(0, 2**26))
    assert "more than 2^48 elements" in refusal(path, giving(TensorProto(name="w", dims=[0, 2**40, 2**40])))
    assert "more than 64 axes" in refusal(path, giving(TensorProto(name="w", dims=[1] * 65)))
    assert "nodes, names and attributes" in refusal(path, model_of(field(2, b"") * 2**23))
    graph = b""
    for _ in range(500):
        graph = field(1, field(5, field(6, graph)))
    assert "nest more than 32 deep" in refusal(path, model_of(graph))
    with written(path, model_of(b"")).open("ab") as file:
        file.truncate(2**31 + 1)
    assert "more than 2 GiB" in refusal(path)


def test_a_short_file_cannot_ask_for_much_work(tmp_path):
    g = Graph()
    ones = g.ConstantOfShape([1000, 1000])
    shape = g.Cast(g.ReduceMin(g.MatMul(ones, ones), keepdims=0), to=TensorProto.INT64)
    model = g.model(g.CumSum(g.input("float32", [2]), shape))
    assert "too large to compute at compile time" in refusal(tmp_path / "m", model)

    def calling(times, *nodes):
        """Each function calls the one before it twice."""
        g = Graph()
        model = g.model(g.node(f"F{times.bit_length() - 1}", g.input("float32", [2]), domain="own"))
        for depth in range(times.bit_length()):
            function = helper.make_function("own", f"F{depth}", ["x"], ["y"], nodes, model.opset_import)
            model.functions.append(function)
            nodes = [helper.make_node(f"F{depth}", [a], [b], domain="own") for a, b in ("xt", "ty")]
        return refusal(tmp_path / "m", model)

    constant = helper.make_node("Constant", [], ["y"], value_floats=[1.0] * 50_000)
    assert "once they are written out" in calling(2**12, constant)
    assert "once its functions are written out" in calling(2**30, helper.make_node("Neg", ["x"], ["y"]))


def test_external_data(tmp_path):
    written(tmp_path / "data/all", b"\x01" + np.arange(8, dtype="float32").tobytes())
    written(tmp_path / "own", np.arange(10, 14, dtype="float32").tobytes())
    (tmp_path / "link").symlink_to("own")
    model = giving(
        external("a", location="data/all", offset=1, length=16),
        external("b", location="./data/all", offset=9),
        external("c", location="link"),
    )
    lists = re.findall(r"data (\[.*?\])", imported(written(tmp_path / "m", model)))
    assert lists == ["[0, 1, 2, 3]", "[2, 3, 4, 5]", "[10, 11, 12, 13]"]


def test_external_data_in_the_hugging_face_cache(tmp_path):
    snapshot = tmp_path / "snapshots/commit"
    snapshot.mkdir(parents=True)
    written(tmp_path / "blobs/1", giving(external(location="model.onnx_data")))
    written(tmp_path / "blobs/2", np.arange(4, dtype="float32").tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2")
    assert "[0, 1, 2, 3]" in imported(snapshot / "model.onnx")
    (snapshot / "model.onnx_data").unlink()
    (snapshot / "model.onnx_data").symlink_to(written(tmp_path / "blobs/deeper/2", bytes(16)))
    assert "leads out of the model's folder" in refusal(snapshot / "model.onnx")


def test_external_data_that_is_refused(tmp_path):
    folder = tmp_path / "model"
    outside = written(tmp_path / "model-secrets/data", bytes(16))
    written(folder / "data", bytes(16))
    written(folder / "pointer", b"version https://git-lfs.github.com/spec/v1\n")
    (folder / "file link").symlink_to(outside)
    (folder / "folder link").symlink_to(outside.parent)

    def with_entries(**entries):
        return refusal(folder / "m", giving(external(**entries)))

    for location in (outside, "../model-secrets/data", "x/../../model-secrets/data", "data\0"):
        assert "only from inside the model's folder" in with_entries(location=location)
    for location in ("file link", "folder link/data"):
        assert "leads out of the model's folder" in with_entries(location=location)
    assert "the tensor 'w': its data is in the file 'gone', which is missing" in with_entries(location="gone")
    assert "'pointer', which is a Git LFS pointer" in with_entries(location="pointer")
    assert "it is a folder" in with_entries(location=".")
    for offset in (1, 2**64 - 8):
        assert "'data', which is truncated" in with_entries(location="data", offset=offset)
    assert "the offset of its external data is '-1'" in with_entries(location="data", offset=-1)
    assert "has 8 bytes, but its shape takes 16" in with_entries(location="data", length=8)
    assert "has no location" in with_entries()
    with pytest.raises(wootz.Error, match="give the model's path and not its bytes"):
        wootz.InferenceSession(giving(external(location="data")).SerializeToString())


def test_weights_are_in_memory_once(tmp_path):
    size = 2**26

    def peak_bytes(model):
        """While it is read. An unknown operator then ends the command."""
        model.graph.node.add(op_type="Unheard")
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        arguments = [sys.executable, "-c", script, COMMAND, "opt", written(tmp_path / "m", model)]
        done = subprocess.run(arguments, capture_output=True, text=True, check=True)
        assert "Unheard" in done.stderr
        return 1024 * int(done.stdout)

    inline = [numpy_helper.from_array(np.zeros(size // 64), "w" * length) for length in range(1, 9)]
    assert size < peak_bytes(giving(*inline)) < 1.5 * size
    with (tmp_path / "data").open("wb") as file:
        file.truncate(size + 40)
    same = [external(f"w{i}", [size // 4], location="./" * i + "data") for i in range(40)]
    assert size < peak_bytes(giving(*same)) < 1.5 * size
    shifted = [external(f"w{i}", [size // 4], location="data", offset=i) for i in range(40)]
    assert "external ones that overlap" in refusal(tmp_path / "m", giving(*shifted))


def test_modules_and_source_lines_come_from_either_exporter(tmp_path):
    g = Graph()
    output = g.Exp(g.Sin(g.Cos(g.Tanh(g.input("float32", [2])))))
    tanh, cos, sin, _ = g.nodes
    tanh.name = "/stages/stages.1/blocks.2/Tanh"
    tanh.doc_string = "inner.py(7): forward\nouter (old).py(30): forward\n"
    cos.name = "node_cos"
    cos.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'layers.3', 'layers.3.mlp', 'cos']")
    trace = 'File "a.py", line 3, in forward\n    f()\n  File "b.py", line 9, in f\n    x.cos()'
    cos.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    sin.name = "model/dense/Sin;model/other/Add"
    text = imported(written(tmp_path / "m", g.model(output)))
    assert re.findall(r"  ; (.*)", text) == [
        f"{tanh.name} in stages.1.blocks.2 at inner.py:7",
        "node_cos in layers.3.mlp at b.py:9",
        f"{sin.name} in model.dense",
        output,
    ]
    assert re.findall(r'layer "(.*?)"', text) == ["stages.1", "layers.3"]
