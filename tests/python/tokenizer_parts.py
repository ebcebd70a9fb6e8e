"""Small files in the form of tokenizer.json, which together have every part that Wootz supports."""

import base64
import functools
import json
import struct

from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from vocabularies import BYTES, random_texts

# A trie that replaces "a" with "b". The units that are left over keep any byte's search within it.
TRIE = [(ord("a") ^ 1) << 10, 3 << 10 | 1 << 8 | ord("a"), 1 << 31] + [0] * 253
CHARSMAP = struct.pack("<257I", 4 * len(TRIE), *TRIE) + b"b\0"
SPECIAL = ["<unk>", "[CLS]", "[SEP]"]
ADDED = {"<l>": "lstrip", "<r>": "rstrip", "they": "single_word", "Été": "normalized"}


def part(type, **fields):
    return {"type": type, **fields}


def sequence(key, *parts):
    return part("Sequence", **{key: list(parts)})


def split(pattern, behavior, invert=False):
    return part("Split", pattern={"Regex": pattern}, behavior=behavior, invert=invert)


def metaspace(scheme, split=True):
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def replace(old, new, kind="String"):
    return part("Replace", pattern={kind: old}, content=new)


def byte_level(**fields):
    return part("ByteLevel", **{"add_prefix_space": True, "trim_offsets": True} | fields)


def template(single, pair):
    def items(names):
        return [
            {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": place}}
            for place, name in enumerate(names.split())
        ]

    tokens = {"both": {"id": "both", "ids": [1, 2], "tokens": SPECIAL[1:]}}
    return part("TemplateProcessing", single=items(single), pair=items(pair), special_tokens=tokens)


ENDS = {"cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
NORMALIZERS = {
    **{name: part(name) for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")},
    "Strip": part("Strip", strip_left=True, strip_right=True),
    "Replace": replace(r"\b\w|\s+$|^\W", "a", "Regex"),
    "Precompiled": part("Precompiled", precompiled_charsmap=base64.b64encode(CHARSMAP).decode()),
    "Bert": part("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True),
}
PRE_TOKENIZERS = {
    **{name: part(name) for name in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")},
    **{
        f"{behavior}-{invert}": split(r"[ [a-e]]|(?=\d)", behavior, invert)
        for behavior in ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")
        for invert in (False, True)
    },
    "Digits": part("Digits", individual_digits=False),
    "Punctuation": part("Punctuation", behavior="Contiguous"),
    "CharDelimiterSplit": part("CharDelimiterSplit", delimiter="."),
}
PARTS = {
    **{name: {"normalizer": normalizer} for name, normalizer in NORMALIZERS.items()},
    **{name: {"pre_tokenizer": pre_tokenizer} for name, pre_tokenizer in PRE_TOKENIZERS.items()},
    **{
        f"Unigram-{scheme}": {
            "model": ("Unigram", {"byte_fallback": scheme == "first"}),
            "pre_tokenizer": metaspace(scheme, split=scheme != "first"),
            "decoder": metaspace(scheme),
        }
        for scheme in ("always", "first", "never")
    },
    "WordPiece": {
        "model": ("WordPiece", {"max_input_chars_per_word": 9}),
        "pre_tokenizer": part("WhitespaceSplit"),
        "post_processor": part("BertProcessing", **ENDS),
        "decoder": part("WordPiece", prefix="##", cleanup=True),
    },
    "Llama": {
        "model": ("BPE", {"byte_fallback": True, "fuse_unk": True}),
        "normalizer": sequence("normalizers", part("Prepend", prepend="▁"), replace(" ", "▁")),
        "post_processor": sequence("processors", byte_level(), template("both A", "B both A both")),
        "decoder": sequence(
            "decoders",
            *[replace("▁", " "), part("ByteFallback"), part("Fuse")],
            part("Strip", content=" ", start=1, stop=0),
        ),
    },
    "RoBERTa": {
        "model": ("BPE", {"unk_token": None, "ignore_merges": True}),
        "pre_tokenizer": sequence("pretokenizers", part("Digits", individual_digits=True), byte_level()),
        "post_processor": part("RobertaProcessing", **ENDS, trim_offsets=True, add_prefix_space=True),
        "decoder": byte_level(),
    },
    **{
        f"CLIP-{unknown}": {
            "model": ("suffixed", {"unk_token": unknown, "fuse_unk": True}),
            "pre_tokenizer": part("WhitespaceSplit"),
            "decoder": part("BPEDecoder", suffix="</w>"),
        }
        for unknown in ("<unk>", None)
    },
}


@functools.cache
def trained(kind, size):
    """Its merges cross words, so that a wrong split changes the ids. Rare characters get no token."""
    marks = {"WordPiece": {"continuing_subword_prefix": "##"}, "suffixed": {"end_of_word_suffix": "</w>"}}
    tokenizer = Tokenizer(models.BPE())
    if kind in marks:
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    options = {"vocab_size": size, "limit_alphabet": size // 5, "special_tokens": SPECIAL}
    texts = [text.replace(" ", "▁Ġ  "[i % 4]) for i, text in enumerate(random_texts(size, seed=0))]
    tokenizer.train_from_iterator(
        texts, trainers.BpeTrainer(**options, **marks.get(kind, {}), show_progress=False)
    )
    return json.loads(tokenizer.to_str())["model"]


def model_of(kind, options, size):
    model = trained("BPE" if kind == "Unigram" else kind, size)
    tokens = [token for token in model["vocab"] if "<0x" not in token or kind != "Unigram"]
    tokens += [byte for byte in BYTES if byte not in tokens and options.get("byte_fallback")]
    if kind == "Unigram":
        scores = [[text, -1 - token * 37 % 101 / 16] for token, text in enumerate(tokens)]
        return part(kind, unk_id=0, vocab=scores, **options)
    shared = {"vocab": {text: token for token, text in enumerate(tokens)}, "unk_token": "<unk>"} | options
    return part(kind, continuing_subword_prefix="##", **shared) if kind == "WordPiece" else model | shared


def tokenizer_with(parts, size=600):
    model = model_of(*parts.get("model", ("BPE", {})), size)
    tokens = [entry[0] if isinstance(entry, list) else entry for entry in model["vocab"]]
    tokens += [text for text in ADDED if text not in tokens]
    added = [
        {"id": tokens.index(text), "content": text, "special": text in SPECIAL}
        | {flag: ADDED.get(text) == flag for flag in ADDED.values()}
        for text in (*SPECIAL, *ADDED)
    ]
    return {"version": "1.0", "added_tokens": added} | parts | {"model": model}
