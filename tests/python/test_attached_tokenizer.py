"""A tokenizer in the package of any model, from the command, Python and C."""

import ctypes
import json
import runpy
import shlex
import subprocess

import downloads
import numpy as np
import pytest
import torch
from exports import COMMAND
from installed import ROOT
from test_cli import wootz as command
from test_manual import blocks
from tokenizer_parts import PARTS, template, tokenizer_with
from tokenizers import Tokenizer

import wootz
from bench.llm.files import Contents, made_up_tokenizer

LIBRARIES = COMMAND.parents[1] / "lib"
TEXT = "Hello the world of a token, été"
ADD_SPECIAL, BAD_INPUT = 1, 2


class Bag(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.types = torch.nn.Embedding(1000, 4), torch.nn.Embedding(3, 4)

    def forward(self, ids, type_ids):
        return (self.words(ids) + self.types(type_ids)).mean(dim=1)


class Files:
    def __init__(self, folder):
        self.json, self.export, self.package = (
            folder / x for x in ("tokenizer.json", "bag.pt2", "bag.wootz")
        )
        parts = PARTS["WordPiece"] | {"post_processor": template("both A both", "A both B")}
        self.json.write_text(json.dumps(tokenizer_with(parts)))
        self.theirs = Tokenizer.from_file(str(self.json))
        self.model = Bag().requires_grad_(False)
        examples = tuple(torch.zeros(1, 8, dtype=torch.int64) for _ in range(2))
        length = {1: torch.export.Dim("length", max=256)}
        torch.export.save(
            torch.export.export(self.model, examples, dynamic_shapes=(length, length)), self.export
        )
        command("compile", self.export, "-o", self.package, "--target", "native", "--tokenizer", self.json)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("attached"))


def embedded_by_c(package, text, example="embed.c"):
    program = package.with_name("embed")
    links = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lwootz_llm", "-lwootz_runtime", "-lm"]
    source = ROOT / "examples/embed" / example
    subprocess.run(
        ["gcc", "-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", source, "-o", program, *links],
        check=True,
    )
    return np.array(subprocess.check_output([program, package, text], env={"PATH": ""}).split(), np.float32)


@pytest.mark.parametrize("text", [TEXT, TEXT * 100], ids=["short", "truncated"])
def test_the_c_example_goes_from_text_to_an_embedding(files, text):
    files.theirs.enable_truncation(256)
    encoding = files.theirs.encode(text)
    expected = files.model(torch.tensor([encoding.ids]), torch.tensor([encoding.type_ids]))[0]
    np.testing.assert_allclose(embedded_by_c(files.package, text), expected, atol=1e-5)


def test_c_encodes_pairs_and_decodes(files):
    library, size = ctypes.CDLL(LIBRARIES / "libwootz_llm.so"), ctypes.c_uint64
    library.wootz_llm_error_message.restype = ctypes.c_char_p
    tokenizer, count = ctypes.c_void_p(), size()
    assert library.wootz_llm_tokenizer_load(bytes(files.package), ctypes.byref(tokenizer)) == 0
    ids, types = (ctypes.c_int64 * 10)(*[-1] * 10), (ctypes.c_int64 * 10)()

    def encode(limit, *arrays):
        texts = TEXT.encode(), b"the a"
        return library.wootz_llm_tokenizer_encode(
            tokenizer, *texts, size(ADD_SPECIAL), size(limit), *arrays, ctypes.byref(count)
        )

    files.theirs.no_truncation()
    assert (encode(2**64 - 1, None, None), count.value) == (0, len(files.theirs.encode(TEXT, "the a")))
    files.theirs.enable_truncation(9)
    pair = files.theirs.encode(TEXT, "the a")
    assert (encode(9, ids, types), count.value, ids[:], types[:9]) == (0, 9, [*pair.ids, -1], pair.type_ids)
    assert encode(1, ids, types) == BAD_INPUT and b"cannot hold" in library.wootz_llm_error_message()

    def decode(length):
        return library.wootz_llm_tokenizer_decode(
            tokenizer, ids, size(length), text, size(4), ctypes.byref(count)
        )

    text, expected = ctypes.create_string_buffer(4), files.theirs.decode(pair.ids).encode()
    assert (decode(9), count.value, text.value) == (0, len(expected), expected[:3])
    assert decode(10) == BAD_INPUT and b"no token -1" in library.wootz_llm_error_message()
    library.wootz_llm_tokenizer_release(tokenizer)
    plain = ROOT / "tests/compatibility/format1.wootz"
    assert library.wootz_llm_tokenizer_load(bytes(plain), ctypes.byref(tokenizer)) == BAD_INPUT
    assert not tokenizer and b"has no tokenizer" in library.wootz_llm_error_message()


def test_python_attaches_one_from_a_package_or_a_gguf_file(files, tmp_path):
    files.theirs.no_truncation()
    path = tmp_path / "again.wootz"
    wootz.compile(files.export, tokenizer=files.package, target="native").save(path, strip=True)
    wootz.load(path).save(path)
    assert wootz.Tokenizer(path).encode(TEXT) == files.theirs.encode(TEXT).ids
    vocabulary = Contents("llama", {}, made_up_tokenizer(262), {}).write(tmp_path / "vocabulary.gguf")
    wootz.compile(files.export, tokenizer=vocabulary, precision="bfloat16", target="native").save(path)
    assert wootz.Tokenizer(path).decode([1, 260, 261]) == "w1 w2"
    with pytest.raises(wootz.Error, match="is not a language model"):
        wootz.LLM(path)
    with pytest.raises(wootz.Error, match="brings its own tokenizer"):
        wootz.compile(vocabulary, tokenizer=files.json)


def test_what_cannot_be_attached_is_refused(files, tmp_path):
    broken, output = tmp_path / "tokenizer.json", tmp_path / "out"
    broken.write_text('{"model": {"type": "Abacus"}}')

    def refusal(tokenizer, *more, output=output, status=1):
        return command("compile", files.export, "-o", output, "--tokenizer", tokenizer, *more, status=status)

    assert "tokenizer.json: the model 'Abacus' is not supported" in refusal(broken)
    broken.write_text("[PAD]\n[UNK]\n")
    assert "a tokenizer.json will do too, but not a tokenizer.model or vocab.txt" in refusal(broken)
    assert "has no tokenizer" in refusal(files.export)
    assert "has no tokenizer" in refusal(ROOT / "tests/compatibility/format1.wootz")
    assert "would overwrite" in refusal(files.package, output=files.package)
    assert "only a package" in refusal(files.json, "--emit", "cpp", status=2)
    assert not output.exists()


CPP = """#include <cstdio>
#include <wootz/compile.hpp>
#include <wootz/llm.hpp>
int main(int, char** argv) {
  wootz::compile(argv[1], argv[2], {.targets = {"native"}, .tokenizer = argv[3]});
  for (const int id : wootz::Tokenizer(argv[2]).encode_pair(argv[4], "a", true, false, 7).ids)
    std::printf("%d ", id);
}"""


@pytest.mark.exhaustive
def test_cpp_attaches_one_and_opens_it(files, tmp_path):
    program, links = tmp_path / "attach", [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lwootz"]
    build = ["g++", "-std=c++20", f"-I{ROOT}/include", "-xc++", "-", "-o", program, *links]
    subprocess.run(build, input=CPP, text=True, check=True)
    ids = subprocess.check_output([program, files.export, tmp_path / "a.wootz", files.json, TEXT]).split()
    files.theirs.enable_truncation(7)
    assert list(map(int, ids)) == files.theirs.encode(TEXT, "a").ids


@pytest.mark.exhaustive
def test_the_manuals_embedder(tmp_path, monkeypatch):
    downloads.skip_if_asked()
    from transformers import AutoModel, AutoTokenizer

    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/embed/export.py"))["main"]()
    lines = next(
        block for block in blocks("docs/guides/shipping.md", "sh") if "--tokenizer" in block
    ).splitlines()
    *arguments, name = shlex.split(lines[1])[1:]
    command(*arguments, name, "--target", "native")
    tokens = AutoModel.from_pretrained(name)(**AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt"))
    mean = tokens.last_hidden_state[0].mean(dim=0).detach()
    np.testing.assert_allclose(
        embedded_by_c(tmp_path / "embedder.wootz", TEXT), mean / mean.norm(), atol=1e-5
    )
