"""Token ids equal those of Hugging Face's `tokenizers`, and of SentencePiece."""

import unicodedata

import pytest
from vocabularies import FAMILIES, random_texts, sentence_pieces

import wootz


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def ours(family, tmp_path_factory):
    return wootz.Tokenizer(FAMILIES[family]().write(tmp_path_factory.mktemp(family) / "vocabulary.gguf"))


@pytest.mark.parametrize("parse_special", [False, True])
def test_ids_equal_hugging_faces(family, ours, parse_special):
    theirs = FAMILIES[family]()
    runs = [
        unit * count
        for unit in ("a", " ", "7", "\n", " \n", "ab", "!", "\u0301\u0323")
        for count in (2, 37, 300)
    ]
    for text in [*random_texts(1000, seed=1, extra=theirs.added()), *runs, "a\0b"]:
        ids = ours.encode(text, add_special=False, parse_special=parse_special)
        assert ids == theirs.encode(text, parse_special), ascii(text)


@pytest.mark.parametrize(("name", "adds_space"), [("llama2", True), ("gemma3", False)])
def test_ids_equal_sentencepieces(name, adds_space, tmp_path):
    ours = wootz.Tokenizer(FAMILIES[name]().write(tmp_path / "vocabulary.gguf"))
    for text in random_texts(1000, seed=2):
        assert ours.encode(text, add_special=False) == sentence_pieces(adds_space).encode(text), ascii(text)


def test_only_some_families_start_with_bos(family, ours):
    bos = FAMILIES[family]().keys["bos_token_id"]
    assert ours.encode("") == ([] if family in ("gpt2", "smollm2", "qwen") else [bos])


def test_decoding_gives_the_text_back(family, ours):
    for text in random_texts(300, seed=3):
        expected = unicodedata.normalize("NFC", text) if family == "qwen" else text
        if family == "smollm2":
            expected = expected.replace("\x04", "")  # It has no token for this byte.
        assert ours.decode(ours.encode(text)) == expected


def test_broken_characters_decode_as_in_python(tmp_path):
    vocabulary = FAMILIES["gemma4"]()  # Its first tokens are the bytes.
    ours = wootz.Tokenizer(vocabulary.write(tmp_path / "vocabulary.gguf"))
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5"
    data = bytes(byte for a in edges for b in edges for c in edges for byte in (a, b, c, 0x80))
    assert ours.decode(data) == data.decode(errors="replace")


@pytest.mark.parametrize("name", ["qwen", "llama2", "gemma4"])
def test_a_megabyte_of_one_thing(name, tmp_path):
    """Anything quadratic would take hours, and a pattern that keeps its steps would run out of stack."""
    ours = wootz.Tokenizer(FAMILIES[name]().write(tmp_path / "vocabulary.gguf"))
    for unit in ("a", " ", "7", "\n", "<"):
        text = unit * 2**20
        assert ours.decode(ours.encode(text)) == text
    assert len(ours.decode(ours.encode("\u0301\u0323" * 2**18))) == 2**19
