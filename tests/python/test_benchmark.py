"""The benchmark's own machinery, with contestants that cost nothing."""

import io
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from bench import fusions, measure, report, scaling, synthetic
from bench.contestants import Contestant
from bench.measure import BenchmarkError, Ceilings, Race, Score
from bench.models import MODELS, Case, Facts


@dataclass
class Answers(Contestant):
    title: str
    answer: tuple = (3.0, 4.0)

    def version(self):
        return "1.0"

    def compile(self, case):
        return None

    def load(self, case):
        return lambda: np.array(self.answer)


def alternate(folder, *contestants):
    scores = [Score(contestant, None) for contestant in contestants]
    measure.alternate(Case(MODELS[0], 1, folder), scores, np.array([3.0, 4.0]))
    return scores


def test_every_contestant_has_a_turn_in_every_round(tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "ROUNDS", 2)
    exact, close = alternate(tmp_path, Answers("Exact"), Answers("Close", (3.0, 4.0001)))
    assert (len(exact.round_seconds), len(close.round_seconds)) == (2, 2)
    assert (exact.error, close.error) == (0, pytest.approx(0.0001 / 5))
    assert exact.peak_bytes > 1e6


@pytest.mark.parametrize("answer", [(3.0, 4.001), (3.0, np.nan), ((3.0, 4.0),)])
def test_a_wrong_answer_fails_the_benchmark(tmp_path, answer):
    with pytest.raises(BenchmarkError, match="Sloppy is wrong on MiniLM-L6"):
        alternate(tmp_path, Answers("Sloppy", answer), Answers("Waiting"))


def test_results_replace_only_what_lies_between_the_markers(tmp_path):
    ours = Score(Answers("Ours"), 1.0, round_seconds=[0.01, 0.02, 0.04])
    theirs = Score(Answers("Theirs"), 9.0, round_seconds=[0.04, 0.03, 0.08])
    slow = Score(Answers("Slow"), None, round_seconds=[0.08, 0.16, 0.32])
    facts = Facts(np.zeros(1), flops=10**9, weight_bytes=10**8)
    balance = {"16": 0.97, "64": 0.5}
    races = [
        Race(MODELS[0], facts, ours, ours, peers, 11 * 10**7, balance) for peers in ([slow, theirs], [slow])
    ]
    page = tmp_path / "page.md"
    page.write_text(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n")
    report.publish(races, report.markdown(races, Ceilings(512, 1e11, 2e10, 4e11), threads=2), page)

    text = " ".join(page.read_text().split())
    assert text.startswith(f"before {report.BEGIN}")
    assert text.endswith(f"{report.END} after")
    assert "stale" not in text
    assert "| Theirs | 40.0 ms | 2.00 (1.50 to 4.00) | 25% | 9.0 s |" in text
    assert "| MiniLM-L6 | 20.0 ms | Theirs | 2.00 (1.50 to 4.00) |" in text
    assert "| Geometric mean | | | 4.00 |" in text
    assert "| MiniLM-L6 | 1 | 10.0 ms | 100 MB | 110 MB | 1.10 | 97%, 50% |" in text
    assert "Theirs" in (tmp_path / "page.svg").read_text()


@pytest.mark.parametrize(
    ("kind", "dynamic_batch"),
    [(synthetic.Chain, False), (synthetic.Summed, True), (synthetic.Concatenated, False)],
)
def test_a_grown_archive_is_what_pytorch_would_export(tmp_path, kind, dynamic_batch):
    model, x = kind(5), torch.randn(7 if dynamic_batch else synthetic.BATCH, synthetic.WIDTH)
    synthetic.write_archive(model, dynamic_batch, tmp_path / "grown.pt2")
    grown = torch.export.load(tmp_path / "grown.pt2")
    exported = torch.export.load(io.BytesIO(synthetic.export(model, dynamic_batch)))

    def calls(program):
        nodes = [node for node in program.graph.nodes if node.op == "call_function"]
        return [(node.target, node.meta["stack_trace"], node.meta["nn_module_stack"]) for node in nodes]

    assert calls(grown) == calls(exported)
    assert torch.equal(grown.module()(x), model(x))


def test_growth_over_the_limit_stands_out():
    assert scaling.growth([1, 12, 150]) == "12.0, **12.5**"


@pytest.mark.parametrize("fault", [lambda x: x * 1.02, lambda x: x * torch.nan, lambda x: x.float()])
def test_a_wrong_fusion_fails_the_benchmark(fault):
    expected = torch.arange(8, dtype=torch.bfloat16)
    fusions.check("Right", (expected.clone(),), (expected,))
    with pytest.raises(BenchmarkError, match="Faulty is wrong"):
        fusions.check("Faulty", (fault(expected),), (expected,))
