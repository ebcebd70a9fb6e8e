"""The features that turn texts into numbers: embedding, reranking and tokenizing."""

import base64
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download

from bench.contestants import PROGRAMS, Eager, compile_cold
from bench.interfaces import text_drivers as drivers
from bench.interfaces.driver import Call, Request
from bench.interfaces.race import SIZES, Entrant, Field
from bench.interfaces.sessions import as_command, in_native, over_http
from bench.interfaces.tensors import FLOAT32_PEERS, as_peer, compared_job, exported, python
from bench.llm.cases import smollm2_file
from bench.llm.convert import SMOLLM2
from bench.models import Model, Tensor
from bench.narrow.samples import sentences
from bench.server import ask
from bench.worker import in_fresh_process


def client(port: int, request: Request) -> Call:
    def embed() -> Tensor:
        body = {
            "model": "any",
            "input": request["texts"],
            "encoding_format": "base64",
        }  # As OpenAI's client asks.
        items = ask(port, "/v1/embeddings", body)["data"]
        return np.frombuffer(b"".join(base64.b64decode(item["embedding"]) for item in items), np.float32)

    def rerank() -> list[float]:
        results = ask(port, "/v1/rerank", {"query": request["query"], "documents": request["texts"]})[
            "results"
        ]
        return [each["relevance_score"] for each in sorted(results, key=lambda each: each["index"])]

    return rerank if "query" in request else embed


def embed_arguments(
    model: Path, request: Request, folder: Path
) -> tuple[list[object], Callable[[str], object]]:
    texts, output = folder / "texts.txt", folder / "output.npy"
    texts.write_text("\n".join(request["texts"]))
    command = ["rerank", "-q", request["query"]] if "query" in request else ["embed"]
    return [*command, model, "-f", texts, "-o", output], lambda _: np.load(output)


def embedding(model: Model, query: str | None, threads: int, folder: Path) -> Field:
    """With a query, it reranks."""
    case = exported(model, FLOAT32_PEERS, threads)
    source = Path(snapshot_download(model.checkpoint, allow_patterns=["*.json", "model.safetensors"]))
    package, driver = folder / "model.wootz", partial(drivers.peer_embedder, source)
    peers = [as_peer(peer, case, driver) for peer in FLOAT32_PEERS]
    rows = {
        Entrant("Command", as_command(partial(embed_arguments, source))): [
            peer.for_each_call() for peer in peers
        ],
        python("Python", partial(drivers.embedder, source)): peers,
        Entrant("C++", in_native("C++", "embed", source)): peers,
        Entrant("C", in_native("C", "embed", package), compile_cold(source, package)): peers,
        Entrant("HTTP", over_http(lambda _: [f"{PROGRAMS}/wootz", "serve", str(source)], client)): peers,
    }
    requests = [{"texts": sentences()[:count], **({"query": query} if query else {})} for count in (2, 310)]
    jobs = [compared_job(request, partial(driver, Eager(), case)) for request in requests]
    return Field(rows, lambda size, _: jobs[SIZES.index(size)])


def tokenize_arguments(
    file: Path, request: Request, folder: Path
) -> tuple[list[object], Callable[[str], object]]:
    (text := folder / "text.txt").write_text(request["text"])
    return ["tokenize", file, "-f", text, "--json"], json.loads


def tokenizing(threads: int, folder: Path) -> Field:
    file, package = Path(hf_hub_download(SMOLLM2, "tokenizer.json")), folder / "model.wootz"
    compile_cold(
        in_fresh_process(smollm2_file, "Q8_0"), package
    )  # For its tokenizer alone, so it is not counted.
    reference = partial(drivers.peer_tokenizer, file)
    peer = python("tokenizers", reference)
    rows = {
        Entrant("Command", as_command(partial(tokenize_arguments, file))): [peer.for_each_call()],
        python("Python", partial(drivers.tokenizer, file)): [peer],
        Entrant("C++", in_native("C++", "tokenize", file)): [peer],
        Entrant("C", in_native("C", "tokenize", package)): [peer],
    }
    jobs = [compared_job({"text": " ".join(sentences(2000)[:count])}, reference, 0, 0) for count in (1, 2000)]
    return Field(rows, lambda size, _: jobs[SIZES.index(size)])
