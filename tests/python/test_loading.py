"""Files that are misnamed, damaged, or overwritten while they are in use."""

import os
import pickle
import re
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import talker
import torch
from test_cli import wootz as command

import wootz

WEIGHTS = np.arange(1 << 20, dtype=np.float32)  # Several threads read them.
ONE = np.ones(1, np.float32)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("loading") / "model.wootz"
    wootz.jit(lambda x: x * WEIGHTS).save(path, ONE)
    return path


@pytest.fixture
def package(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", ONE)
    return Path(shutil.copy(original, tmp_path))


def flip_a_bit(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("name", ["m.pt2", "m.GGUF", "m-00001-of-00002.gguf", "link.wir"])
def test_a_package_is_not_opened_under_the_name_of_an_untrusted_format(name, tmp_path):
    path = tmp_path / name
    (os.symlink if name.startswith("link") else shutil.copy)(talker.package(), path)
    for open_it in (wootz.load, wootz.LLM, wootz.Tokenizer, wootz.compile):
        with pytest.raises(wootz.Error, match="holds native code"):
            open_it(path)
    for words in (
        ["run", "-o", tmp_path / "out"],
        ["bench"],
        ["bench", "--map"],
        ["profile"],
        ["inspect"],
        *([each, "-p", "a"] for each in ("generate", "chat", "tokenize", "perplexity")),
    ):
        assert "holds native code" in command(*words, path, status=1), words


def test_a_package_is_not_saved_under_such_a_name(package):
    for save in (wootz.load(package).save, lambda path: wootz.jit(lambda x: x + 1).save(path, ONE)):
        with pytest.raises(wootz.Error, match=r"ends in \.wootz"):
            save("m.pt2")
    assert not Path("m.pt2").exists()


def test_a_damaged_weight_is_refused(package):
    by_path = pickle.dumps(wootz.load(package))
    model = wootz.load(package)
    os.rename(package, "away")
    whole = bytearray(pickle.dumps(model))
    os.rename("away", package)
    whole[len(whole) // 2] ^= 1
    flip_a_bit(package, WEIGHTS.nbytes // 2)

    damaged = r"damaged \(weight \d+ fails its checksum"
    for load in (
        lambda: wootz.load(package),
        lambda: wootz.load(package, map=True),
        lambda: pickle.loads(by_path),
        lambda: pickle.loads(whole),
    ):
        with pytest.raises(wootz.Error, match=damaged):
            load()
    run = ["run", "-o", "out", "-i", "x.npy"]
    for words in (run, ["bench"], ["bench", "--map"], ["inspect", "--verify"]):
        assert re.search(damaged, command(words[0], package, *words[1:], status=1)), words
    assert "weights" in command("inspect", package), "it reads none"


def test_a_language_model_with_a_damaged_weight_only_tokenizes(tmp_path):
    path = Path(shutil.copy(talker.package(), tmp_path))
    metadata_end = 48 + int.from_bytes(path.read_bytes()[24:32], "little")
    flip_a_bit(path, -(-metadata_end // 4096) * 4096)
    with pytest.raises(wootz.Error, match="weight 0 fails its checksum"):
        wootz.LLM(path)
    assert "weight 0 fails its checksum" in command("generate", path, "-p", "a", status=1)
    assert wootz.Tokenizer(path).encode("a") == [talker.BOS, *talker.spelled("a")]


def test_writing_over_a_loaded_package_has_no_effect(package):
    model = wootz.load(package)
    assert not is_mapped(package)
    for content in (bytes(package.stat().st_size), b""):
        package.write_bytes(content)
        for each in (model, pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(each(ONE), WEIGHTS)


def test_a_package_is_mapped_on_request(package):
    pickled = pickle.dumps(wootz.load(package, map=True))
    assert not is_mapped(package)
    model = pickle.loads(pickled)
    assert is_mapped(package)
    np.testing.assert_array_equal(model(ONE), WEIGHTS)
    command("run", package, "--map", "-o", "out", "-i", "x.npy")
    np.testing.assert_array_equal(np.load(next(Path("out").iterdir())), WEIGHTS)
    assert "only a package can be mapped" in command("bench", talker.gguf(), "--map", status=1)


def compile_meanwhile(path, activity, interfere, monkeypatch):
    """Calls `interfere` once, when the compiler first reports that activity."""
    pending = [interfere]

    class Progress:
        def __enter__(self):
            return lambda said: said.startswith(activity) and pending and pending.pop()()

        def __exit__(self, *exception):
            assert not pending

    monkeypatch.setattr(wootz._compile, "progress_line", Progress)
    return wootz.compile(path, target="native")


@pytest.mark.parametrize("share", [1, 0.5, 0], ids=["overwritten", "cut", "emptied"])
def test_writing_over_a_gguf_file_that_is_loading_is_an_error(share, tmp_path, monkeypatch):
    path = Path(shutil.copy(talker.gguf(), tmp_path))
    os.utime(path, (0, 0))  # Writes within one tick of the file system's clock get the same time.
    content = bytes(int(path.stat().st_size * share))
    with pytest.raises(wootz.Error, match="changed while it was being read"):
        compile_meanwhile(path, "packing", lambda: path.write_bytes(content), monkeypatch)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    module, path = torch.nn.Linear(64, 8), tmp_path_factory.mktemp("linear") / "linear.pt2"
    torch.export.save(torch.export.export(module, (torch.ones(1, 64),)), path)
    return module, path


def test_emptying_an_export_that_is_compiling_has_no_effect(linear, tmp_path, monkeypatch):
    module, path = linear[0], Path(shutil.copy(linear[1], tmp_path))
    model = compile_meanwhile(path, "verify-input", lambda: path.write_bytes(b""), monkeypatch)
    torch.testing.assert_close(model(torch.ones(1, 64)), module(torch.ones(1, 64)).detach())


def test_emptying_an_export_that_is_yet_to_be_read_is_an_error(linear, tmp_path, monkeypatch):
    path = Path(shutil.copy(linear[1], tmp_path))
    with pytest.raises(wootz.Error, match="changed while it was being read"):
        compile_meanwhile(path, "importing", lambda: path.write_bytes(b""), monkeypatch)


@pytest.mark.parametrize("compression", [None, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_export_with_a_flipped_bit_in_a_weight_is_refused(linear, compression, tmp_path):
    path = Path(shutil.copy(linear[1], tmp_path))
    if compression is not None:
        with zipfile.ZipFile(linear[1]) as source, zipfile.ZipFile(path, "w", compression) as again:
            for name in source.namelist():
                again.writestr(name, source.read(name))
    with zipfile.ZipFile(path) as file:
        weights = [member for member in file.infolist() if re.search(r"/weight_\d+$", member.filename)]
    assert len(weights) == 2
    for member in weights:
        name_and_extra = sum(struct.unpack_from("<HH", path.read_bytes(), member.header_offset + 26))
        offset = member.header_offset + 30 + name_and_extra + member.compress_size // 2
        flip_a_bit(path, offset)
        with pytest.raises(wootz.Error, match=f"damaged: {member.filename} fails its checksum"):
            wootz.compile(path)
        flip_a_bit(path, offset)


def test_writing_ir_text_again_repairs_a_damaged_weight(linear, tmp_path):
    command("opt", linear[1], "-o", tmp_path / "m.wir")
    flip_a_bit(next((tmp_path / "weights").iterdir()), 0)
    assert "is damaged" in command("opt", tmp_path / "m.wir", status=1)
    command("opt", linear[1], "-o", tmp_path / "m.wir")
    command("opt", tmp_path / "m.wir")
