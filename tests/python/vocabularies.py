"""Tokenizers of Hugging Face, each with the keys that a GGUF file holds for it.

Those of GPT-2 and SmolLM2 are real. The others are small, and trained here under their families' rules.
"""

import functools
import io
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

import downloads
import huggingface_hub
import sentencepiece
from gguf import TokenType
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from bench.llm.files import Contents

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = """the a of Hello world token user system assistant model INST aaaa abab I they
    's 'S 't 're 'RE 've 'm 'll 'Ll 'd ' '\u017f 0 1 12 345 2024 1234567 3.14 ² ½ Ⅷ ٣٤
    . , ! ?! ... -- ( ) [ ] < > | / _ " € © <0x41> <s </s <|
    été naïve Straße привет мир 你好 世界 こんにちは 한국어 مرحبا नमस्ते ไทย
    😀 👩\u200d🚀 🇫🇷 \U00020000"""
FRAGMENTS = [
    *WORDS.split(),
    *["e\u0301", "a\u0302\u0323", "\u0301", "\u1112\u1161\u11ab", "\u212b", "\u0958", "ﬁ", "\ufffd"],
    *[" "] * 25,
    *["  ", "   ", " " * 9, "\n", "\n", "\n\n", "\n\n\n", " \n", "\r\n", "\r", "\t", "\t\t", "\v", "\f"],
    *[
        "\x04",
        "\x1c",
        "\x7f",
        "\x85",
        "\xa0",
        "\xad",
        "\u180e",
        "\u2003",
        "\u2028",
        "\u200b",
        "\u3000",
        "\ufeff",
    ],
]
CASED_WORDS = ["camelCase", "HTTPServer", "I'M", "ÉTÉ", "Привет", "МИР", "\u01c5", "\u02b0", "/\n/"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


def random_texts(count, seed, extra=()):
    generator = random.Random(seed)
    fragments = [*FRAGMENTS, *extra]
    return ["".join(generator.choices(fragments, k=generator.randrange(25))) for _ in range(count)]


def training_texts():
    """Some characters are left out, so that they fall back to bytes, and so is the name of a byte's token."""
    return [re.sub("[€世🚀\x04]|<0x41>", "", text) for text in random_texts(1500, 0, CASED_WORDS)]


@dataclass
class Vocabulary:
    reference: Tokenizer
    keys: dict  # Without their "tokenizer.ggml.".

    def write(self, path, template=None, **named_templates):
        keys = {f"tokenizer.ggml.{key}": value for key, value in self.keys.items()}
        keys |= {f"tokenizer.chat_template.{name}": source for name, source in named_templates.items()}
        return Contents(
            "llama", {}, keys | {"tokenizer.chat_template": template} if template else keys, {}
        ).write(path)

    def added(self):
        return [token.content for token in self.reference.get_added_tokens_decoder().values()]

    def encode(self, text, parse_special):
        self.reference.encode_special_tokens = not parse_special
        return self.reference.encode(text, add_special_tokens=False).ids


def described(reference, model, bos, eos, **keys):
    tokens = [reference.id_to_token(token) for token in range(reference.get_vocab_size())]
    types = [TokenType.BYTE if model != "gpt2" and token in BYTES else TokenType.NORMAL for token in tokens]
    for token, added in reference.get_added_tokens_decoder().items():
        types[token] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED
    if model != "llama":
        keys["merges"] = [" ".join(pair) for pair in json.loads(reference.to_str())["model"]["merges"]]
    keys |= {"model": model, "tokens": tokens, "token_type": [kind.value for kind in types]}
    return Vocabulary(
        reference, keys | {"bos_token_id": tokens.index(bos), "eos_token_id": tokens.index(eos)}
    )


def download(repository, name):
    downloads.skip_if_asked()
    return Path(huggingface_hub.hf_hub_download(repository, name)).read_text()


def add_tokens(tokenizer, special, ordinary=""):
    tokenizer.add_special_tokens([AddedToken(text, normalized=False) for text in special.split()])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ordinary.split()])


def train(tokenizer, **options):
    tokenizer.train_from_iterator(
        training_texts(), trainers.BpeTrainer(vocab_size=1500, show_progress=False, **options)
    )


def split_into_bytes(*patterns):
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre_tokenizers.Sequence([*splits, to_bytes])


def byte_level(digits, **options):
    words = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = Tokenizer(models.BPE(**options))
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    # Trained on unsplit text, its merges cross words, so any wrong split changes the ids.
    tokenizer.pre_tokenizer = to_bytes
    train(tokenizer, initial_alphabet=to_bytes.alphabet())
    tokenizer.pre_tokenizer = split_into_bytes(words)
    return tokenizer


@functools.cache
def sentence_pieces(adds_space):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(training_texts()),
        model_writer=model,
        model_type="bpe",
        vocab_size=1200,
        byte_fallback=True,
        add_dummy_prefix=adds_space,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def scored(adds_space, special, bos, eos, ordinary=""):
    pieces = sentence_pieces(adds_space)
    ids = {pieces.id_to_piece(token): token for token in range(len(pieces))}
    # Pieces are in order of score, and any two that spell one merge into it.
    merges = [(p[:i], p[i:]) for p in ids for i in range(1, len(p)) if p[:i] in ids and p[i:] in ids]
    tokenizer = Tokenizer(models.BPE(ids, merges, byte_fallback=True))
    prefix = [normalizers.Prepend("▁")] if adds_space else []
    tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", "▁")])
    add_tokens(tokenizer, f"<unk> <s> </s> {special}", ordinary)
    scores = [pieces.get_score(t) if t < len(pieces) else 0.0 for t in range(tokenizer.get_vocab_size())]
    return described(tokenizer, "llama", bos, eos, scores=scores, add_space_prefix=adds_space)


def gpt2():
    tokenizer = Tokenizer.from_str(download("openai-community/gpt2", "tokenizer.json"))
    return described(tokenizer, "gpt2", "<|endoftext|>", "<|endoftext|>", pre="gpt-2")


def smollm2():
    tokenizer = Tokenizer.from_str(download(SMOLLM2, "tokenizer.json"))
    return described(tokenizer, "gpt2", "<|im_start|>", "<|im_end|>", pre="smollm")


def llama3():
    tokenizer = byte_level(r"\p{N}{1,3}", ignore_merges=True)
    add_tokens(tokenizer, "<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|>")
    return described(tokenizer, "gpt2", "<|begin_of_text|>", "<|eot_id|>", pre="llama-bpe")


def qwen():
    tokenizer = byte_level(r"\p{N}")
    tokenizer.normalizer = normalizers.NFC()
    add_tokens(tokenizer, "<|endoftext|> <|im_start|> <|im_end|>", "<think> </think>")
    return described(tokenizer, "gpt2", "<|endoftext|>", "<|im_end|>", pre="qwen2")


def llama2():
    return scored(True, "", "<s>", "</s>")


def mistral():
    return scored(True, "[INST] [/INST]", "<s>", "</s>")


def gemma3():
    return scored(False, "<bos> <eos> <start_of_turn> <end_of_turn>", "<bos>", "<eos>", "<b> <b>> <table>")


def gemma4():
    trained = Tokenizer(models.BPE())
    trained.normalizer = normalizers.Replace(" ", "▁")
    trained.pre_tokenizer = pre_tokenizers.Split(Regex(r"\n+"), "isolated")
    train(trained)
    model = json.loads(trained.to_str())["model"]
    ids = {text: token for token, text in enumerate([*BYTES, *model["vocab"]])}
    tokenizer = Tokenizer(models.BPE(ids, list(map(tuple, model["merges"])), byte_fallback=True))
    tokenizer.normalizer = trained.normalizer
    add_tokens(tokenizer, "<bos> <eos> <|turn> <turn|> <|think|> <|channel> <channel|>")
    return described(tokenizer, "gemma4", "<bos>", "<eos>")


FAMILIES = {
    make.__name__: functools.cache(make)
    for make in (gpt2, smollm2, llama3, qwen, llama2, mistral, gemma3, gemma4)
}
