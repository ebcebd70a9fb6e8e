"""Clients that stream completions from an OpenAI-compatible server on this machine."""

import json
import random
import string
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

from bench.measure import BenchmarkError
from bench.server import ask, asking

CLIENTS = 8
# In tokens.
SHORT, LONG, SYSTEM, REPLY = (16, 64), (256, 512), 256, (32, 160)
END_TOKEN = 2  # Of files.made_up_tokenizer, in which each letter of a prompt is a token.


@dataclass(frozen=True)
class Request:
    prompt: str
    max_tokens: int
    seed: int


@dataclass(frozen=True)
class Reply:
    first_token_seconds: float
    prompt_tokens: int
    completion_tokens: int


@dataclass(frozen=True)
class Turn:
    replies: list[Reply]
    seconds: float
    client_cpu_seconds: float

    @property
    def tokens_per_second(self) -> float:
        return sum(reply.completion_tokens for reply in self.replies) / self.seconds


def mixed_requests(requests_per_client: int, seed: int) -> list[list[Request]]:
    """For each client. Half are short, a quarter long, and a quarter short after one system prompt."""
    chance = random.Random(seed)
    count = CLIENTS * requests_per_client

    def text(tokens: int) -> str:
        return "".join(chance.choices(string.ascii_letters, k=tokens))

    def lengths(limits: tuple[int, int], count: int) -> list[int]:
        """Evenly spread, so that every seed gives the same work."""
        return [round(limits[0] + (limits[1] - limits[0]) * (i + 0.5) / count) for i in range(count)]

    system = text(SYSTEM)
    prompts = [text(length) for length in lengths(SHORT, count // 2) + lengths(LONG, count // 4)]
    prompts += [system + text(length) for length in lengths(SHORT, count // 4)]
    pairs = zip(chance.sample(prompts, count), chance.sample(lengths(REPLY, count), count), strict=True)
    requests = [Request(prompt, max_tokens, chance.randrange(2**31)) for prompt, max_tokens in pairs]
    return [requests[client::CLIENTS] for client in range(CLIENTS)]


def complete(port: int, model: str, request: Request) -> Reply:
    body = vars(request) | {
        "model": model,
        "logit_bias": {str(END_TOKEN): -100},
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    first_token_seconds = None
    event: Any = {}
    start = time.perf_counter()
    with asking(port, "/v1/completions", body) as response:
        for line in response:
            if line.startswith(b"data: {"):
                event = json.loads(line.removeprefix(b"data: "))
                if first_token_seconds is None and any(choice["text"] for choice in event.get("choices", [])):
                    first_token_seconds = time.perf_counter() - start
    usage = event.get("usage") or {}
    if first_token_seconds is None or usage.get("completion_tokens") != request.max_tokens:
        raise BenchmarkError(f"a reply that should have {request.max_tokens} tokens ended with {event}")
    return Reply(first_token_seconds, usage["prompt_tokens"], usage["completion_tokens"])


def run(port: int, clients: list[list[Request]]) -> Turn:
    """The clients start together, and each sends its next request when it has the last reply."""
    model = ask(port, "/v1/models")["data"][0]["id"]
    start, cpu_start = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(len(clients)) as pool:
        replies = list(chain(*pool.map(lambda own: [complete(port, model, one) for one in own], clients)))
    return Turn(replies, time.perf_counter() - start, time.process_time() - cpu_start)
