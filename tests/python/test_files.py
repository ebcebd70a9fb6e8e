"""Files as people have them, and as docs/reference/files.md promises to treat them."""

import gzip
import json
import os
import re
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from exports import COMMAND, assert_same

import wootz
from tests.compatibility.exports.make import Sample

EXPORTS = sorted(Path(__file__).parents[1].glob("compatibility/exports/*.pt2"))


def members_of(path):
    """Without the folder that they are all in."""
    with zipfile.ZipFile(path) as file:
        return {name.partition("/")[2]: file.read(name) for name in file.namelist()}


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return path


def command(*arguments, status=0, **options):
    result = subprocess.run([COMMAND, *arguments], capture_output=True, timeout=300, check=False, **options)
    assert result.returncode == status, result.stderr
    return (result.stdout + result.stderr).decode()


def refusal(path):
    return command("opt", path, status=1)


def assert_is_the_sample(path):
    model, eager = wootz.compile(path), Sample()
    for ids, scale in (([5, 0, 3], 1.0), ([2], -1.0)):
        ids, scale = torch.tensor(ids), torch.tensor(scale)
        assert_same(model(ids, scale=scale), eager(ids, scale=scale))


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_an_export_of_an_earlier_pytorch(path):
    assert_is_the_sample(path)


def under(folder, members):
    return {folder + name: data for name, data in members.items()}


def as_macos_zips(members):
    attributes = {re.sub("[^/]*$", r"._\g<0>", name, count=1): b"\0\5\26\7" for name in members}
    return (
        {"m/": b"", "m/.DS_Store": b"\0"}
        | under("m/", members | attributes)
        | under("__MACOSX/m/", attributes)
    )


REZIPPED = {
    "no folder": lambda members: members,
    "more folders": lambda members: under("./Téléchargements/my model/", members),
    "a folder named models": lambda members: under("models/", members) | {"models/config.json": b"{}"},
    "macOS": as_macos_zips,
    "PowerShell": lambda members: {"m\\" + name.replace("/", "\\"): data for name, data in members.items()},
}


@pytest.mark.parametrize("how", REZIPPED)
@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], ids=["stored", "deflated"]
)
def test_an_export_that_was_zipped_again(how, compression, tmp_path):
    members = REZIPPED[how](members_of(EXPORTS[0]))
    assert_is_the_sample(zipped(tmp_path / "modèle (1).zip", members, compression))


def test_says_what_a_file_is_and_what_to_do(tmp_path):
    model = torch.nn.Linear(2, 2)
    torch.save(model.state_dict(), tmp_path / "checkpoint")
    torch.save(model.state_dict(), tmp_path / "legacy", _use_new_zipfile_serialization=False)
    # As torch.jit.save wrote it, while PyTorch had that.
    zipped(tmp_path / "script", {"m/data.pkl": "", "m/code/__torch__.py": "", "m/constants.pkl": ""})
    safetensors.torch.save_file(model.state_dict(), tmp_path / "safe")
    # The length of its header reads "PK".
    (tmp_path / "safe too").write_bytes(struct.pack("<Q", 0x4B50) + b'{"__metadata__":{}}'.ljust(0x4B50))
    # A ModelProto of version 10, by "pytorch".
    (tmp_path / "onnx").write_bytes(b"\x08\x0a\x12\x07pytorch")
    (tmp_path / "gzip").write_bytes(gzip.compress(EXPORTS[0].read_bytes()))
    (tmp_path / "page").write_text("<!DOCTYPE html>\n<title>Sign in</title>")
    zipped(tmp_path / "wrapped", {"model.pt2": EXPORTS[0].read_bytes()})
    zipped(tmp_path / "aoti", {"m/archive_format": "pt2", "m/data/aotinductor/model/c.wrapper.so": ""})
    for name, words in {
        "checkpoint": "a torch.save checkpoint.*torch.export.save",
        "legacy": "a torch.save checkpoint.*torch.export.save",
        "script": "a TorchScript file.*torch.export.save",
        "safe": "a safetensors file.*torch.export.save",
        "safe too": "a safetensors file",
        "onnx": "the file is truncated",
        "aoti": "an AOTInductor package.*torch.export.save",
        "gzip": "unpack it first",
        "wrapped": "holds model.pt2; unpack it first",
        "page": "a web page.*download the file itself",
    }.items():
        assert re.search(words, refusal(tmp_path / name)), name


def test_refuses_an_export_past_a_limit(tmp_path):
    members = members_of(EXPORTS[0])

    def with_input_of_shape(shape):
        program = json.loads(members["models/model.json"])
        sizes = [{"as_int": size} for size in shape]
        program["graph_module"]["graph"]["tensor_values"]["scale"] |= {"sizes": sizes, "strides": sizes}
        return refusal(zipped(tmp_path / "edited", members | {"models/model.json": json.dumps(program)}))

    assert "65 axes, and Wootz takes at most 64" in with_input_of_shape([1] * 65)
    assert f"more than {2**48} elements" in with_input_of_shape([2**24, 2**24 + 1])
    assert f"more than {2**48} elements" in with_input_of_shape([2**40, 0, 2**40])
    nested = zipped(tmp_path / "nested", members | {"models/model.json": "[" * 1100 + "]" * 1100})
    assert "nested more than 1024 deep" in refusal(nested)

    with zipfile.ZipFile(tmp_path / "long", "w") as file:
        file.writestr("models/model.json", "{}")
        file.getinfo("models/model.json").file_size = 2**30 + 1
    assert f"reads at most {2**30}" in refusal(tmp_path / "long")


def test_refuses_two_members_of_one_name(tmp_path):
    members = members_of(EXPORTS[0]) | {"models\\model.json": "{}"}
    assert "two members named models/model.json" in refusal(zipped(tmp_path / "twice", members))


def test_names_stay_text_in_source_file_names_and_terminals(tmp_path):
    name = '/../../up\x1b[2J\u202e*/"\n#error injected\n$(id){}%n??/\\'
    members = members_of(EXPORTS[0])
    program = members["models/model.json"].decode()
    once = json.dumps(name)[1:-1]
    for old, new in {
        '"ids"': f'"i{once}"',
        '"calls"': f'"c{once}"',
        "make.py": once.replace("/", "").replace("\\n", "\\r"),
        "L__self__,,": f"L__self__,{once},",
        "scores": json.dumps(json.dumps(once)[1:-1])[1:-1],
    }.items():
        assert old in program, old
        program = program.replace(old, new)
    weights = "data/weights/model_weights_config.json"
    members[weights] = members[weights].decode().replace('"calls"', f'"c{once}"')
    work = tmp_path / "a/b/c"
    work.mkdir(parents=True)
    model = zipped(work / "m\x1b[2J.pt2", members | {"models/model.json": program})
    np.save(work / "ids.npy", np.arange(3))
    np.save(work / "scale.npy", np.float32(1))
    inputs = ["-i", "ids.npy", "scale.npy"]
    dumping = ["--keep-intermediate", "changed", "--dump-dir", "dump"]

    shown = [
        command(*arguments, cwd=work)
        for arguments in (
            ["compile", model, "--target", "native,cuda:sm_90", "-o", "m.wootz", *dumping],
            ["compile", model, "--target", "native", "--emit", "cpp", "-o", "emitted"],
            ["inspect", "m.wootz"],
            ["run", "m.wootz", *inputs, "-o", "out"],
            ["check", model, *inputs],
            ["opt", model],
        )
    ]
    shown.append(command("run", "m.wootz", "-o", "out", status=1, cwd=work))
    assert "\\x1b[2J" in shown[2] and "\\x1b[2J" in shown[-1]
    sources = [path for path in work.rglob("*") if path.suffix in (".cpp", ".cu", ".h", ".txt")]
    assert {".cpp", ".cu"} <= {path.suffix for path in sources if "injected" in path.read_text()}
    for text in (*shown, *(path.read_text() for path in sources)):
        assert not re.search("[\x00-\x08\x0b-\x1f\u202e]|^#error injected", text, re.MULTILINE)

    assert {path for path in tmp_path.rglob("*") if work not in path.parents} == {work, *work.parents[:2]}
    [result] = os.listdir(work / "out")
    assert re.fullmatch(r"\w[\w.]*injected\w*\.npy", result)
