"""Follows scripted or random replies through the masks and the parser."""

import json
import random
import re
import subprocess
from pathlib import Path

from gguf import TokenType

from bench.llm.files import Contents, made_up_tokenizer

PROGRAM = Path(__file__).parents[2] / "build" / "tests" / "replies"
END = "</s>"


class Follower:
    """Subclasses say how a text falls into the tokens of the file."""

    favoured = ()

    def __init__(self, path):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([PROGRAM, path], stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.process.communicate()[0] == b""

    def follow(self, text="", split=0, **options):
        """With a seed, the reply goes on at random. "refused" counts the masked tokens of the text."""
        for key in ("json_schema", "tools"):
            if key in options and not isinstance(options[key], str):
                options[key] = json.dumps(options[key])
        request = {"tokens": self.tokens(text, split), "favoured": self.favoured} | options
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def admits(self, text, **options):
        verdicts = {self.follow(text + END, split, **options)["refused"] == 0 for split in (0, 1, 2)}
        assert len(verdicts) == 1, text
        return verdicts.pop()

    def samples(self, count, **options):
        for seed in range(count):
            reply = self.follow(seed=seed, **options)
            assert reply.get("ending") in ("end_token", "tool_calls"), reply
            yield reply


class Replies(Follower):
    """The vocabulary has each byte, the markers, and pieces cut at random from `corpus`."""

    def __init__(self, folder, corpus, special=(), added=(), adds_space=False, cuts=600):
        self.special = [END, *special]
        self.between_special = re.compile("(" + "|".join(map(re.escape, self.special)) + ")")
        generator = random.Random(0)
        plain = self.between_special.sub("\0", corpus)
        starts = generator.choices(range(len(plain)), k=cuts)
        pieces = {plain[at : at + generator.randint(2, 7)] for at in starts} - {*added}
        # The tokenizer would take a piece such as <|end|> for a special token.
        pieces = sorted(piece for piece in pieces if len(piece) > 1 and not re.search("\0|^<.*>$", piece))

        keys = made_up_tokenizer(259) | {"tokenizer.ggml.add_space_prefix": adds_space}
        self.ids = {bytes([byte]): 3 + byte for byte in range(256)} | {END: 2}
        for kind, texts in (
            (TokenType.CONTROL, special),
            (TokenType.USER_DEFINED, added),
            (TokenType.NORMAL, pieces),
        ):
            for text in texts:
                self.ids[text if kind == TokenType.CONTROL else text.encode()] = len(
                    keys["tokenizer.ggml.tokens"]
                )
                keys["tokenizer.ggml.tokens"].append(text.replace(" ", "▁"))
                keys["tokenizer.ggml.token_type"].append(kind.value)
                keys["tokenizer.ggml.scores"].append(0.0)
        # These bring a random reply to an end.
        self.favoured = [self.ids[text] for text in (*self.special, *map(str.encode, (*added, *'"]}')))]
        super().__init__(Contents("llama", {}, keys, {}).write(folder / "vocabulary.gguf"))

    def tokens(self, text, split=0):
        """One of the ways to spell the text. 0 takes the longest tokens, and 1 single bytes."""
        generator = random.Random(split)
        tokens = []
        for part in self.between_special.split(text):
            rest = b"" if part in self.special else part.encode()
            tokens += [self.ids[part]] if part in self.special else []
            while rest:
                sizes = [size for size in range(1, min(len(rest), 28) + 1) if rest[:size] in self.ids]
                size = sizes[-1] if split == 0 else 1 if split == 1 else generator.choice(sizes)
                tokens.append(self.ids[rest[:size]])
                rest = rest[size:]
        return tokens
