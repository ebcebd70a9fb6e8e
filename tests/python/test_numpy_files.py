"""Inputs as NumPy saves them: other dtypes, and .npz files."""

import io
import json
import zipfile

import numpy as np
import pytest
import torch
from test_cli import wootz

TEXT = """wootz-ir 1
graph "forward" {
  symbol n in [0, inf]
  %x = input "x" : float32[n, 2]
  %half = input "half" : float16[2]
  %brain = input "brain" : bfloat16[2]
  %ids = input "ids" : int64[2]
  %small = input "small" : int8[2]
  %mask = input "mask" : bool[2]
  output "x" = %x
  output "half" = %half
  output "brain" = %brain
  output "ids" = %ids
  output "small" = %small
  output "mask" = %mask
}
"""
ARRAYS = {
    "x": np.array([[0.1, np.inf], [np.nan, 1e-60]]),
    "half": np.array([2049.0001, 65519.9]),
    "brain": np.array([1 / 3, -3e38]),
    "ids": np.array([65535, 7], np.uint16),
    "small": np.array([-128, 127]),
    "mask": np.array([0, 1], np.int32),
}
EXPECTED = {
    "x": ARRAYS["x"].astype(np.float32),
    "half": np.array([2050, 65504], np.float16),
    "brain": torch.tensor(ARRAYS["brain"]).bfloat16().float().numpy(),
    "ids": np.array([65535, 7]),
    "small": np.array([-128, 127], np.int8),
    "mask": np.array([False, True]),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numpy")
    (folder / "model.wir").write_text(TEXT)
    wootz("compile", folder / "model.wir", "-o", folder / "model.wootz", "--target", "native")
    return folder / "model.wootz"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_passes_through(model, *inputs):
    wootz("run", model, "-o", "out", "-i", *inputs)
    for name, expected in EXPECTED.items():
        np.testing.assert_array_equal(np.load(f"out/{name}.npy"), expected, strict=True)


def refusal(model, *inputs):
    return wootz("run", model, "-o", "out", "-i", *inputs, status=1)


def test_npy_files_are_converted(model):
    for name, array in ARRAYS.items():
        np.save(name, array)
    assert_passes_through(model, *(f"{name}.npy" for name in ARRAYS))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_arrays_go_by_name_or_by_position(model, save):
    save("named", **dict(reversed(ARRAYS.items())))
    assert_passes_through(model, "named.npz")
    save("ordered", *ARRAYS.values())
    assert_passes_through(model, "ordered.npz")
    save("mixed", ARRAYS["x"], ARRAYS["brain"], half=ARRAYS["half"], mask=ARRAYS["mask"])
    save("alone", anything=ARRAYS["small"])
    assert_passes_through(model, "mixed.npz", "ids=named.npz", "small=alone.npz")


def test_every_command_takes_them(model):
    np.savez("some", x=np.ones((5, 2)), ids=np.ones(2, np.int32))
    text = model.with_suffix(".wir")
    for command in ("bench", "profile"):
        assert json.loads(wootz(command, model, "-i", "some.npz", "--runs", 1, "--json"))["shapes"]["x"] == [
            5,
            2,
        ]
    wootz("check", text, "-i", "some.npz")
    wootz("report", text, "-i", "some.npz", "--runs", 1, "-o", "report.html")


@pytest.mark.parametrize(
    ("name", "array", "words"),
    [
        ("x", np.array([[0, 1], [1e39, 2]]), "1e+39 at [1, 0] does not fit float32; clip"),
        ("half", np.array([1, -65520], np.float32), "-65520 at [1] does not fit float16"),
        ("brain", np.array([3.4e38, 0], np.float32), "3.4e+38 at [0] does not fit bfloat16"),
        ("x", np.array([[1, 2**24 + 1]]), "16777217 at [0, 1] is not exactly a float32; save floats"),
        ("x", np.array([[2**63 - 1, 0]]), "9223372036854775807 at [0, 0] is not exactly"),
        ("small", np.array([0, 128]), "128 at [1] does not fit int8"),
        ("mask", np.array([-1, 0]), "-1 at [0] does not fit bool"),
        ("ids", np.array([1, 2**63], np.uint64), "9223372036854775808 at [1] does not fit int64"),
        ("ids", np.array([1, 2.5]), "the float 2.5 at [1]; check the order of the inputs, or convert"),
        ("ids", np.array([1, None]), "its dtype is '|O'"),
    ],
)
def test_what_would_change_is_refused(model, name, array, words):
    np.save("bad", array)
    np.savez("bad", **{name: array})
    assert words in refusal(model, f"{name}=bad.npy")
    assert words in refusal(model, "bad.npz")


def test_bad_archives_are_refused(model):
    np.savez("typo", mask=[0, 1], idz=[1, 2])
    assert "no input 'idz'; it has x, half" in refusal(model, "typo.npz")
    assert "none is named 'ids'" in refusal(model, "ids=typo.npz")
    np.savez("many", *ARRAYS.values(), [1])
    assert "no input left for the array 'arr_6'" in refusal(model, "many.npz")
    np.savez("empty")
    assert "no arrays" in refusal(model, "empty.npz")
    np.savez("ids", ids=[0x1122334455, 1])
    assert "given twice" in refusal(model, "ids.npz", "ids.npz")
    with open("ids.npz", "r+b") as file:
        file.seek(file.read().index(b"\x55\x44\x33"))
        file.write(b"\x54")
    assert "fails its checksum" in refusal(model, "ids.npz")


def test_a_zip_bomb_is_not_inflated(model):
    def claiming(name, size):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{name}.npy", bytes(100))
            archive.filelist[0].file_size = size
        with open("bomb.npz", "wb") as bomb:
            bomb.write(file.getvalue())
        return refusal(model, "bomb.npz")

    assert "inflates by more than" in claiming("x", 2**40)
    assert "the input takes at most 2 elements" in claiming("ids", 2**29)
