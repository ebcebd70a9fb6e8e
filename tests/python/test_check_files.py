"""wootz.check reads a .pt2 file as data, and runs nothing that the file names."""

import collections
import io
import json
import pickle
import zipfile

import pytest
import torch
from exports import assert_same, export, random
from torch import nn
from torch._higher_order_ops.while_loop import while_loop

import wootz

Pair = collections.namedtuple("Pair", "first second")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_check_files.Pair")


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def rewritten(source, target, change):
    """`change` edits a dict of the members, by their names within the archive's folder."""
    with zipfile.ZipFile(source) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in members.items():
            archive.writestr(f"model/{name}", data)
    return target


def torch_saved(value):
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    path = tmp_path_factory.mktemp("linear") / "model.pt2"
    dynamic = ({0: torch.export.Dim.DYNAMIC},)
    torch.export.save(export(nn.Linear(3, 2), random(4, 3), dynamic=dynamic), path)
    return path


def test_no_pickle_in_a_file_runs(linear, tmp_path):
    marker = Marker(tmp_path / "ran")

    def change(members):
        members["data/sample_inputs/model.pt"] = torch_saved(((marker,), {}))
        for folder, member, data in [
            ("weights", "weight_9", torch_saved(marker)),
            ("constants", "opaque_obj_9", pickle.dumps(marker)),
        ]:
            name = f"data/{folder}/model_{folder}_config.json"
            listed = json.loads(members[name])
            listed["config"]["extra"] = {"path_name": member, "is_param": False, "use_pickle": True}
            listed["config"]["extra"]["tensor_meta"] = None
            members |= {name: json.dumps(listed), f"data/{folder}/{member}": data}

    path = rewritten(linear, tmp_path / "model.pt2", change)
    assert wootz.check(path, (random(5, 3),))
    with pytest.raises(wootz.Error, match=r"no inputs that can be read .* give example_inputs"):
        wootz.check(path)
    assert not marker.path.exists()


def test_no_text_in_a_file_is_evaluated_or_imported(linear, tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w')"
    (tmp_path / "marking_module.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)

    def unused_size(document):  # The importer has no reason to parse it.
        tensors = document["graph_module"]["graph"]["tensor_values"]
        tensors["linear"]["storage_offset"] = {"as_expr": {"expr_str": code, "hint": {"as_int": 0}}}

    def guard(document):
        document["guards_code"] = [code]

    def target(document):
        document["graph_module"]["graph"]["nodes"][-1]["target"] = "torch.os.getcwd"

    def container(document):
        signature = document["graph_module"]["module_call_graph"][0]["signature"]
        context = {
            "default_factory_module": "marking_module",
            "default_factory_name": "x",
            "dict_context": ["y"],
        }
        leaf = json.loads(signature["out_spec"])[1]
        spec = {"type": "collections.defaultdict", "context": context, "children_spec": [leaf]}
        signature["out_spec"] = json.dumps([1, spec])

    for edit, is_refused in [(unused_size, None), (guard, True), (target, True), (container, False)]:

        def change(members, edit=edit):
            document = json.loads(members["models/model.json"])
            edit(document)
            members["models/model.json"] = json.dumps(document)

        try:
            assert wootz.check(rewritten(linear, tmp_path / "model.pt2", change)) and not is_refused
        except wootz.Error:
            assert is_refused is not False
        assert not marker.exists()


def test_damaged_examples_are_an_error_only_when_they_are_needed(linear, tmp_path):
    with zipfile.ZipFile(io.BytesIO(torch_saved(((random(4, 3),), {})))) as archive:
        whole = {name: archive.read(name) for name in archive.namelist()}
    index = next(name for name in whole if name.endswith("data.pkl"))
    cycle = []
    cycle.append(cycle)
    reaches_too_far = whole[index].replace(b"K\x04K\x03", b"K\x05K\x03")
    for damaged in (whole[index][:-9], reaches_too_far, pickle.dumps(cycle, 2), b"h\x00."):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in (whole | {index: damaged}).items():
                archive.writestr(name, data)
        samples = {"data/sample_inputs/model.pt": buffer.getvalue()}
        path = rewritten(linear, tmp_path / "model.pt2", lambda members, new=samples: members.update(new))
        with pytest.raises(wootz.Error, match="no inputs that can be read"):
            wootz.check(path)
    assert wootz.check(path, (random(2, 3),))


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = nn.Identity()

    def forward(self, pair, count, *, extra):
        x = torch.cond(pair.first.sum() > 0, lambda x: x + 1, lambda x: x + 2, (pair.first,))
        _, x = while_loop(lambda i, x: i + 1 < 4, lambda i, x: (i + 1, x + x), (torch.tensor(0), x))
        with torch.no_grad():
            x = x + count
        return x + pair.second, extra["ids"] + 1, extra["half"] * extra["weight"]


def test_the_examples_that_a_file_has_kept_are_the_default(tmp_path):
    pair = Pair(random(3, 2).T, random(70000)[-3:])
    extra = {
        "ids": torch.arange(3),
        "half": random(2, dtype=torch.bfloat16),
        "weight": nn.Parameter(random(2)),
    }
    torch.export.save(torch.export.export(Nested(), (pair, 3), {"extra": extra}), tmp_path / "model.pt2")
    result = wootz.check(tmp_path / "model.pt2")
    assert result, result
    assert_same(result._inputs, [*pair, *extra.values()])
