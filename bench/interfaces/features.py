"""The features, and the race of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.interfaces import encoding, generation, report, tensors
from bench.interfaces.models import EMBEDDER, RERANKER
from bench.interfaces.race import Field, race
from bench.narrow.race import PRECISIONS
from bench.report import Section
from bench.rounds import say

INTERFACES = ["Command", "Python", "`torch.compile`", "C++", "C", "HTTP"]
ROUNDS = 5


@dataclass(frozen=True)
class Feature:
    name: str
    title: str
    field: Callable[[int, Path], Field]  # From the threads, and a folder for its files.


FEATURES = [
    Feature("float32", "Export, float32", partial(tensors.export, None)),
    *(Feature(each.name, f"Export, {each.name}", partial(tensors.export, each)) for each in PRECISIONS),
    Feature("onnx", "ONNX file", tensors.onnx_file),
    Feature("jit", "JIT", tensors.jit),
    Feature("reply", "One reply", partial(generation.field, generation.one_reply, False)),
    Feature("replies", "Many replies", partial(generation.field, generation.many_replies, False)),
    Feature("json", "JSON schema", partial(generation.field, generation.json_reply, False)),
    Feature("speculation", "Speculation", partial(generation.field, generation.copied_reply, True)),
    Feature("embed", "Embedding", partial(encoding.embedding, EMBEDDER, None)),
    Feature("rerank", "Reranking", partial(encoding.embedding, RERANKER, "Who was hurt in the fire?")),
    Feature("tokenize", "Tokenizing", encoding.tokenizing),
]


def section(features: list[Feature], interfaces: list[str], threads: int, rounds: int) -> Section:
    results = {}
    for feature in features:
        say(f"{feature.title}: preparing")
        with TemporaryDirectory() as folder:
            results[feature.title] = race(feature.field(threads, Path(folder)), interfaces, threads, rounds)
        say(report.markdown({feature.title: results[feature.title]}))
    return Section(report.markdown(results))
