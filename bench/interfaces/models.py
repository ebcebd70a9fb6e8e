"""The exported models. No kernel or heuristic is tuned on them at these sizes."""

from pathlib import Path

import numpy as np

from bench.models import (
    Case,
    Model,
    Tensor,
    masked_tokens,
    numbers,
    text_classifier,
    text_encoder,
    untrained_classifier,
    whole_model,
)


def typed_tokens(shape: tuple[int, ...], seed: int = 0) -> list[Tensor]:
    return [*masked_tokens(shape, seed), np.zeros(shape, np.int64)]


TOKENS = ((1, 64), (0, 1))
DISTILBERT = Model(
    "distilbert", "DistilBERT", whole_model, "distilbert/distilbert-base-uncased", masked_tokens, *TOKENS
)
REGNET = Model(
    "regnet",
    "RegNetY-1.6GF",
    untrained_classifier,
    "regnety_016",
    numbers,
    (1, 3, 224, 224),
    (0, 2, 3),
    "convnet",
)
EMBEDDER = Model("embedder", "E5-small", text_encoder, "intfloat/e5-small-v2", typed_tokens, *TOKENS)
RERANKER = Model(
    "reranker",
    "MiniLM reranker",
    text_classifier,
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    typed_tokens,
    *TOKENS,
)


class DynamicCase(Case):
    """Every contestant starts from the export with dynamic sizes."""

    @property
    def exported(self) -> Path:
        return self.exported_dynamic
