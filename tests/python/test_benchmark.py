"""The benchmark's own machinery, with contestants that cost nothing."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from answers import Answers

from bench import fusions, measure, report, scaling, synthetic
from bench.contestants import WOOTZ, make_once
from bench.measure import BenchmarkError, Ceilings, Race, Score
from bench.models import MODELS, Case, Facts
from bench.narrow import accuracy
from bench.narrow import race as narrow
from bench.narrow import report as narrow_report
from bench.narrow.contestants import CALIBRATED_WOOTZ, INT8_PEERS, INT8_WOOTZ
from bench.narrow.held_out import HELD_OUT
from bench.worker import Pace

CEILINGS = Ceilings(512, 1e11, 2e10, 4e11, 2e11, has_int8_dot_product=True, has_bfloat16_dot_product=False)


def alternate(folder, *contestants, **options):
    scores = [Score(contestant, None) for contestant in contestants]
    measure.alternate(Case(MODELS[0], 1, folder), scores, np.array([3.0, 4.0]), Pace(2, 1, 1, 0), **options)
    return scores


def test_every_contestant_has_a_turn_in_every_round(tmp_path):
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
    readme = tmp_path / "README.md"
    readme.write_text("before\n| Ours | The fastest peer in float32 | stale | stale |\nafter\n")
    report.publish(races, report.markdown(races, CEILINGS, threads=2), page, readme)

    text = " ".join(page.read_text().split())
    assert text.startswith(f"before {report.BEGIN}")
    assert text.endswith(f"{report.END} after")
    assert "stale" not in text
    assert "| Theirs | 40.0 ms | 2.00 (1.50 to 4.00) | 25% | 9.0 s |" in text
    assert "| MiniLM-L6 | 20.0 ms | Theirs | 2.00 (1.50 to 4.00) |" in text
    assert "| Geometric mean | | | 4.00 |" in text
    assert "| MiniLM-L6 | 1 | 10.0 ms | 100 MB | 110 MB | 1.10 | 97%, 50% |" in text
    assert "Theirs" in (tmp_path / "page.svg").read_text()
    assert (
        readme.read_text()
        == "before\n| Ours | The fastest peer in float32 | **4.00** (2.00 to 8.00) | |\nafter\n"
    )


def test_an_error_is_only_recorded_where_there_is_no_tolerance(tmp_path):
    rough, lost = alternate(
        tmp_path, Answers("Rough", (3.0, 5.0)), Answers("Lost", (3.0, np.nan)), tolerance=np.inf
    )
    assert (rough.error, lost.error) == (pytest.approx(0.2), np.inf)


def narrow_race(model, ours, peers):
    """From each contestant's seconds and error."""

    def scores(results):
        return [Score(each, None, round_seconds=[seconds], error=error) for each, seconds, error in results]

    file_bytes = {each.name: 25 * 10**6 for each, _, _ in (*ours, *peers)}
    return narrow.Race(model, 10**9, scores(ours), scores(peers), file_bytes)


@pytest.mark.parametrize("precision", narrow.PRECISIONS, ids=lambda precision: precision.name)
def test_a_precision_rewrites_only_its_own_results_in_the_real_pages(tmp_path, precision):
    slow, fast = Answers("Slow"), Answers("Fast")
    precision = replace(precision, peers=[slow, fast])
    ours = [(each, seconds, 0.01) for each, seconds in zip(precision.ours, (0.01, 0.02), strict=True)]
    races = [
        narrow_race(MODELS[0], ours, [(slow, 0.09, 0.5), (fast, 0.02, 0.5)]),
        narrow_race(MODELS[1], ours, [(slow, 0.08, 0.5)]),
        narrow_race(HELD_OUT[0], ours, [(fast, 0.03, 0.5)]),
    ]
    text = narrow_report.markdown(precision, races, CEILINGS, threads=2)
    squeezed = " ".join(text.split())
    assert "| MiniLM-L6 | Fast | 2.00 (2.00 to 2.00) | 1.00 (1.00 to 1.00) |" in squeezed
    assert "| **Geometric mean** | | **4.00** | **2.00** |" in squeezed
    assert "| **Geometric mean, held out** | | **3.00** | **1.50** |" in squeezed
    shares = {"bfloat16": "10.0 ms, 50% | 20.0 ms, 50%", "int8": "10.0 ms, 25% | 20.0 ms, 12%"}
    assert f"| MiniLM-L6 | {shares[precision.name]} |" in squeezed
    assert "| MiniLM, 16 tokens | 0.01, 25 MB | 0.01, 25 MB | 0.5, 25 MB | |" in squeezed
    assert ("This CPU has no" in text) == (precision.name == "bfloat16")

    page, readme = (Path(shutil.copy(path, tmp_path)) for path in (report.PAGE, report.README))
    narrow_report.publish(precision, races, text, page, readme)
    marker = f"<!-- make bench PRECISION={precision.name}: "
    before, _, after = report.PAGE.read_text().split(marker)
    assert page.read_text().split(marker) == [before, f"begin -->\n{text}\n", after]
    lines = zip(report.README.read_text().splitlines(), readme.read_text().splitlines(), strict=True)
    first, second = (f"| {each.title} | {precision.rival} |" for each in precision.ours)
    assert {new for old, new in lines if new != old} == {
        f"{first} **4.00** (2.00 to 8.00) | **3.00** (3.00 to 3.00) |",
        f"{second} **2.00** (1.00 to 4.00) | **1.50** (1.50 to 1.50) |",
    }


@pytest.mark.parametrize(
    ("ours", "theirs", "is_wrong"),
    [
        (0.09, 0.01, False),
        (0.11, 0.01, True),
        (0.3, 0.2, False),
        (0.5, 0.2, True),
        (1.1, 0.9, True),
        (np.inf, np.inf, True),
    ],
)
def test_a_narrow_error_is_judged_beside_the_most_exact_peer(ours, theirs, is_wrong):
    peers = [(Answers("Exact"), 1, theirs), (Answers("Lost"), 1, np.inf)]
    assert bool(narrow_race(MODELS[0], [(INT8_WOOTZ, 1, ours)], peers).faults(0.1)) == is_wrong


def test_an_interrupted_quantiser_leaves_no_file(tmp_path):
    def interrupted(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_once(tmp_path / "a.xml", interrupted)
    assert not list(tmp_path.iterdir())
    make_once(tmp_path / "a.xml", lambda path: (path.touch(), path.with_suffix(".bin").touch()))
    make_once(tmp_path / "a.xml", interrupted)
    assert {path.name for path in tmp_path.iterdir()} == {"a.xml", "a.bin"}


def test_accuracy_is_measured_on_other_inputs_than_calibration():
    task = accuracy.Task(replace(MODELS[0], make_inputs=lambda shape, number: number), 3)
    assert (task.model.calibration(), task.samples()) == ([1, 2, 3, 4], [5, 6, 7])


def test_accuracy_names_what_falls_short():
    exact, turned = np.array([[4.0, 3.0], [0.0, 1.0]]), np.array([[3.0, 4.0], [0.0, 2.0]])
    predictions = dict.fromkeys([WOOTZ, *accuracy.OURS, INT8_PEERS[0]], exact)
    predictions |= {CALIBRATED_WOOTZ: turned, INT8_PEERS[1]: turned}
    encoder, classifier = accuracy.Task(MODELS[0], 2, embeds=True), accuracy.Task(MODELS[0], 2)
    assert accuracy.cell(encoder, turned, exact) == "0.9600, 0.9800"
    assert accuracy.cell(classifier, turned, exact) == "1, 0.34"
    for task, aim in ((encoder, "cosine of 0.99"), (classifier, "2 agreements")):
        (line,) = accuracy.shortfalls(task, predictions)
        assert CALIBRATED_WOOTZ.title in line
        assert aim in line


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
