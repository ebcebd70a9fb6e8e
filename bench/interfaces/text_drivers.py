"""What runs in the Python processes that take texts. Each function imports only what it needs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.contestants import Bind, Contestant
from bench.interfaces.driver import Prepare, Request
from bench.models import Case, Tensor

BATCH_TEXTS = 8  # The quickest for ONNX Runtime in `make bench-embeddings`.


def generator(model: Path, speculate: bool) -> Prepare:
    import wootz

    llm = wootz.LLM(model, speculate=speculate)

    def generate(request: Request) -> list[str]:
        options: Any = {
            "temperature": 0,
            "max_tokens": request["max_tokens"],
            "json_schema": request.get("schema"),
        }
        return [reply.text for reply in llm.generate_many(request["prompts"], **options)]

    return lambda request: partial(generate, request)


def embedder(model: Path) -> Prepare:
    """With a query, it reranks."""
    import wootz

    llm = wootz.LLM(model)
    return lambda request: partial(
        partial(llm.rerank, request["query"]) if "query" in request else llm.embed, request["texts"]
    )


def padded_batches(bind: Bind, tokenizer: Any, request: Request) -> Tensor:
    """As sentence-transformers runs a model: in batches of texts of similar lengths."""
    order = np.argsort([len(text) for text in request["texts"]])
    texts = [request["texts"][i] for i in order]
    items = [(request["query"], text) for text in texts] if "query" in request else texts
    results = []
    for start in range(0, len(items), BATCH_TEXTS):
        batch = tokenizer.encode_batch_fast(items[start : start + BATCH_TEXTS])
        inputs = [
            np.array([getattr(each, name) for each in batch])
            for name in ("ids", "attention_mask", "type_ids")
        ]
        output = bind(inputs)()
        if "query" in request:
            results.append(output[:, 0].copy())
        else:
            sums = (inputs[1][:, None].astype(np.float32) @ output)[:, 0]
            results.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    unsorted: Tensor = np.concatenate(results)[np.argsort(order)]
    return unsorted


def peer_embedder(folder: Path, peer: Contestant, case: Case) -> Prepare:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_padding()
    bind = peer.open(case)
    return lambda request: partial(padded_batches, bind, tokenizer, request)


def on_text(encode: Callable[[str], list[int]]) -> Prepare:
    return lambda request: partial(encode, request["text"])


def tokenizer(file: Path) -> Prepare:
    import wootz

    return on_text(wootz.Tokenizer(file).encode)


def peer_tokenizer(file: Path) -> Prepare:
    from tokenizers import Tokenizer

    encode = Tokenizer.from_file(str(file)).encode_batch_fast  # It leaves out the offsets.
    return on_text(lambda text: encode([text])[0].ids)
