"""A tokenizer.json gives the ids and the text that Hugging Face's `tokenizers` gives."""

import itertools
import json
import re
import subprocess

import downloads
import huggingface_hub
import pytest
from exports import COMMAND
from tokenizer_parts import ADDED, PARTS, SPECIAL, part, replace, sequence, split, template, tokenizer_with
from tokenizers import Tokenizer
from vocabularies import CASED_WORDS, SMOLLM2, random_texts

import wootz

SAMPLED = ["sentence-transformers/all-MiniLM-L6-v2", "google-t5/t5-small", SMOLLM2]
OTHERS = """openai-community/gpt2 openai/whisper-tiny google/flan-t5-small answerdotai/ModernBERT-base
    google-bert/bert-base-cased google-bert/bert-base-multilingual-cased FacebookAI/roberta-base
    FacebookAI/xlm-roberta-base sentence-transformers/all-mpnet-base-v2
    sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"""
SENTENCES = [
    "Don't worry, it's only 1,234.56 km (or so) to São Paulo!",
    "Übergrößenträger mögen keine Straßenbahn. İstanbul'da çay içtik.",
    "Съешь же ещё этих мягких французских булок. ΟΔΥΣΣΕΥΣ ήρθε.",
    "今天天气很好。東京タワーへ行きましょう。ｶﾞｲﾄﾞ㈱ 안녕하세요",
    "هٰذَا كِتَابٌ ﷺ שָׁלוֹם नमस्ते दुनिया สวัสดีครับ Tiếng Việt",
    "def f(x):\r\n\treturn x**2  # 👍🏽 \0",
    "a" * 101,
]


def assert_same(path, texts):
    ours, theirs = wootz.Tokenizer(path), Tokenizer.from_file(str(path))
    theirs.no_truncation()
    theirs.no_padding()
    assert len(ours) == theirs.get_vocab_size()
    for text in [*texts, " ".join(texts)]:  # Only a long text gets a cache of words.
        ids = theirs.encode(text, add_special_tokens=False).ids
        assert ours.encode(text, add_special=False, parse_special=True) == ids, ascii(text)
        for shows in (False, True):
            assert ours.decode(ids, show_special=shows) == theirs.decode(ids, not shows), ascii(text)
    for first, second in (("Hello world", "the"), ("", "")):
        assert ours.encode(first) == theirs.encode(first).ids
        for adds in (True, False):
            pair = theirs.encode(first, second, add_special_tokens=adds)
            assert ours.encode_pair(first, second, add_special=adds) == (pair.ids, pair.type_ids)
    for limit in range(8, 16):
        theirs.enable_truncation(limit)
        assert ours.encode(SENTENCES[0], max_tokens=limit) == theirs.encode(SENTENCES[0]).ids
        for two in itertools.product(("a", "the world of a token", SENTENCES[0]), repeat=2):
            pair = theirs.encode(*two)
            assert ours.encode_pair(*two, max_tokens=limit) == (pair.ids, pair.type_ids), (two, limit)


def written(document, folder):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    "repository", [*SAMPLED, *(pytest.param(name, marks=pytest.mark.exhaustive) for name in OTHERS.split())]
)
def test_real_files(repository):
    downloads.skip_if_asked()
    path = huggingface_hub.hf_hub_download(repository, "tokenizer.json")
    with open(path, "rb") as file:
        added = [token["content"] for token in json.load(file)["added_tokens"]]
    extra = [*added[:5], *added[-3:], *CASED_WORDS, *" ".join(SENTENCES).split()]
    assert_same(path, [*SENTENCES, *random_texts(500, seed=6, extra=extra)])


@pytest.mark.parametrize("name", PARTS)
def test_each_part(name, tmp_path):
    texts = random_texts(150, seed=7, extra=[*CASED_WORDS, *SPECIAL[1:], *ADDED] * 2)
    # To `tokenizers`, this spells the token of a byte.
    texts = [text.replace("<0x41>", "") for text in texts]
    assert_same(written(tokenizer_with(PARTS[name]), tmp_path), texts)


@pytest.mark.parametrize("merge", ["a b", ["a", "b"]])
@pytest.mark.parametrize(("ignores", "ids"), [(False, [3, 2]), (True, [4])])
def test_merges_in_either_form_and_whole_words(merge, ignores, ids, tmp_path):
    vocabulary = {"a": 0, "b": 1, "c": 2, "ab": 3, "abc": 4}
    model = part("BPE", vocab=vocabulary, merges=[merge], ignore_merges=ignores)
    assert wootz.Tokenizer(written({"model": model}, tmp_path)).encode("abc") == ids


@pytest.mark.parametrize(("falls_back", "ids"), [(True, [1, 2, 3, 2, 3]), (False, [1, 0])])
def test_unigram_falls_back_to_bytes_only_if_asked(falls_back, ids, tmp_path):
    vocabulary = [[text, -1.0] for text in ("<unk>", "a", "<0xC3>", "<0xB1>")]
    model = part("Unigram", vocab=vocabulary, unk_id=0, byte_fallback=falls_back)
    assert wootz.Tokenizer(written({"model": model}, tmp_path)).encode("aññ") == ids


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        part("BPE", vocab={"a": 0, "b": 1, "ab": 2}, merges=["a b"]),
        part("Unigram", vocab=[["a", -1], ["b", -1], ["ab", 0]]),
    ],
)
def test_plain_text_never_spells_a_special_token(model, normalized, tmp_path):
    added = [{"id": 2, "content": "ab", "special": True, "normalized": normalized}]
    tokenizer = wootz.Tokenizer(written({"model": model, "added_tokens": added}, tmp_path))
    assert tokenizer.encode("ab") == [0, 1]
    assert tokenizer.encode("ab", parse_special=True) == [2]


@pytest.mark.parametrize(
    "listed", [{5: "X", 9: "Y"}, {5: "X", 4: "Y"}, {4: "b", 5: "X"}, {4: "X", 5: "X", 6: "", 7: "Y"}]
)
def test_ids_are_those_of_tokenizers_in_a_file_that_was_edited(listed, tmp_path):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = [{"id": token, "content": text} | flags for token, text in listed.items()]
    model = part("Unigram", vocab=[["a", -1.0], ["b", -1.0], ["a", -5.0], ["ab", -3.0]], unk_id=0)
    path = written({"model": model, "added_tokens": added}, tmp_path)
    text = "ab".join(listed.values()) + "aba"
    assert wootz.Tokenizer(path).encode(text) == Tokenizer.from_file(str(path)).encode(text).ids


def test_a_limit_must_hold_the_special_tokens(tmp_path):
    parts = {"model": BPE, "post_processor": part("BertProcessing", cls=["a", 0], sep=["a", 0])}
    tokenizer = wootz.Tokenizer(written(parts, tmp_path))
    assert tokenizer.encode_pair("aa", "aa", max_tokens=3) == ([0, 0, 0], [0, 0, 1])
    with pytest.raises(wootz.Error, match="adds 3 special tokens, which max_tokens of 2 cannot hold"):
        tokenizer.encode_pair("a", "a", max_tokens=2)
    with pytest.raises(wootz.Error, match="max_tokens cannot be -1"):
        tokenizer.encode("a", max_tokens=-1)


def test_the_command_shows_each_piece_as_within_a_text(tmp_path):
    model = part("WordPiece", vocab={"ko": 0, "##s": 1})
    parts = {"model": model, "pre_tokenizer": part("WhitespaceSplit"), "decoder": part("WordPiece")}
    words = [COMMAND, "tokenize", written(parts, tmp_path), "-p", "kos ko"]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split(maxsplit=1) for line in lines] == [["0", "' ko'"], ["1", "'s'"], ["0", "' ko'"]]


BPE = part("BPE", vocab={"a": 0}, merges=[])
REFUSED = [
    *[
        ({key: part("Abacus")}, f"the {key} 'Abacus' is not supported")
        for key in ("model", "normalizer", "pre_tokenizer", "post_processor", "decoder")
    ],
    ({"abacus": 1}, "the key 'abacus' is not supported"),
    ({"model": None}, "not a tokenizer.json"),
    ({"model": BPE | {"dropout": 0.1}}, "'dropout' is not supported"),
    ({"model": BPE | {"continuing_subword_prefix": "##"}}, "'continuing_subword_prefix' is not supported"),
    ({"model": BPE | {"vocab": {"a": 2**23}}}, "'a' has 8388608 where a number up to"),
    ({"model": BPE | {"vocab": {"a": 0, "b": 0}}}, "token 0 is both 'a' and 'b'"),
    ({"model": BPE | {"merges": ["aa"]}}, "'aa' is not two pieces"),
    ({"model": BPE | {"merges": 1}}, "'merges' has a value of type number where a list belongs"),
    ({"pre_tokenizer": split("a", "Abacus")}, "the behavior 'Abacus' is not supported"),
    ({"pre_tokenizer": split(r"\d{1,3}+", "Isolated")}, "has '{1,3}+'"),
    ({"pre_tokenizer": sequence("pretokenizers", *[part("ByteLevel")] * 3)}, "more than two parts"),
    ({"post_processor": template("both A", "A B")}, "'ids' has 1 where a number up to 0 belongs"),
    ({"post_processor": template("A A", "A B")}, "must have each text once"),
    ({"normalizer": part("Replace", content="")}, "the key 'pattern' is missing"),
    ({"normalizer": replace("a", "a" * 65)}, "'content' has 65 bytes"),
    ({"normalizer": part("Precompiled", precompiled_charsmap="AAAA")}, "precompiled_charsmap is damaged"),
    ({"normalizer": sequence("normalizers", *[part("NFC")] * 64)}, "limit of 64 parts"),
    ({"normalizer": sequence("normalizers", *[replace("a", "aaaa")] * 60)}, "64 times as long"),
    ({"decoder": sequence("decoders", *[replace("a", "aaaa")] * 60)}, "64 times as long"),
]


@pytest.mark.parametrize(("parts", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_is_unknown_or_unsound_is_refused_by_name(parts, message, tmp_path):
    def use():
        tokenizer = wootz.Tokenizer(written({"model": BPE} | parts, tmp_path))
        tokenizer.decode(tokenizer.encode("a"))

    with pytest.raises(wootz.Error, match=re.escape(message)):
        use()


def test_a_file_that_is_cut_short_is_named(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text('\ufeff {"model": ' + "[" * 100_000)
    with pytest.raises(wootz.Error, match=r"tokenizer\.json: not valid JSON"):
        wootz.Tokenizer(path)
