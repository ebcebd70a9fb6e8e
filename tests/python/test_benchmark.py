"""The benchmark's own machinery, with contestants that cost nothing."""

import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from answers import Answers

from bench import float32, fusions, measure, rounds, scaling, synthetic
from bench.contestants import WOOTZ, make_once
from bench.measure import BenchmarkError, Ceilings, Race, Score
from bench.models import MODELS, Case, Facts
from bench.narrow import accuracy
from bench.narrow import race as narrow
from bench.narrow import report as narrow_report
from bench.narrow.contestants import CALIBRATED_WOOTZ, INT8_PEERS, INT8_WOOTZ
from bench.narrow.held_out import HELD_OUT
from bench.page import publish
from bench.report import Headline, Section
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


def test_float32_is_summed_up_beside_the_fastest_peer(tmp_path):
    ours = Score(Answers("Ours"), 1.0, round_seconds=[0.01, 0.02, 0.04], peak_bytes=12 * 10**7)
    theirs = Score(Answers("Theirs"), 9.0, round_seconds=[0.04, 0.03, 0.08], peak_bytes=3 * 10**8)
    slow = Score(Answers("Slow"), None, round_seconds=[0.08, 0.16, 0.32], peak_bytes=10**9)
    facts = Facts(np.zeros(1), flops=10**9, weight_bytes=10**8)
    balance = {"16": 0.97, "64": 0.5}
    races = [Race(MODELS[0], facts, ours, ours, [slow, peer], 11 * 10**7, balance) for peer in (theirs, slow)]
    section = float32.section(races, CEILINGS)
    text = " ".join(f"{section.markdown} {float32.details(races, CEILINGS)}".split())
    assert "| Theirs | 40.0 ms | 2.00 (1.50 to 4.00) | 25% |" in text
    assert "| MiniLM-L6 | 20.0 ms | 50% | 1.00 | Theirs | 2.00 (1.50 to 4.00) | 97%, 50% |" in text
    assert "| Geometric mean | | | | | 4.00 | |" in text
    assert "| MiniLM-L6 | 1.0 s, 120 MB | 1000 MB | 9.0 s, 300 MB | 110 MB |" in text
    assert [headline.speedups for headline in section.headlines] == [[2, 8]]
    float32.draw_chart(races, tmp_path / "chart.svg")
    assert "Theirs" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ([1.01, 2, 3], "2.00 (1.01 to 3.00)"),
        ([1.004, 2, 3], "2.00 (1.00 to 3.00), level"),
        ([0.5, 0.6, 1], "0.60 (0.50 to 1.00), level"),
        ([0.5, 0.6, 0.99], "0.60 (0.50 to 0.99), **behind**"),
    ],
)
def test_no_lead_is_claimed_whose_spread_includes_1(theirs, expected):
    assert rounds.speedup(theirs, [1, 1, 1]) == expected


def test_results_replace_only_what_lies_between_the_markers_of_the_real_pages(tmp_path):
    page, readme = (Path(shutil.copy(path, tmp_path)) for path in (publish.PAGE, publish.README))
    marked = re.compile(r"<!-- ([\w ]+): begin -->\n(.*?)\n<!-- \1: end -->", re.DOTALL)
    names = [name for name, _ in marked.findall(page.read_text()) if name != "machine"]
    sections = {name: Section(f"New {name}") for name in names}
    sections["int8"] = Section("New int8", [Headline("Work", "Peer", [2, 8]), Headline("More", "Other", [3])])
    publish.publish("New machine", sections, page, readme)

    (_, machine), *results = marked.findall(page.read_text())
    assert machine.endswith("\nNew machine")
    assert results == [(name, f"New {name}") for name in names]
    ((_, headlines),) = marked.findall(readme.read_text())
    assert " ".join(headlines.split()).endswith(
        "| Work | Peer | **4.00** (2.00 to 8.00 over 2 models) | | More | Other | **3.00** |"
    )
    for new, old in ((page, publish.PAGE), (readme, publish.README)):
        assert marked.sub("", new.read_text()) == marked.sub("", old.read_text())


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
def test_a_precision_is_summed_up_beside_its_fastest_peer(precision):
    slow, fast = Answers("Slow"), Answers("Fast")
    precision = replace(precision, peers=[slow, fast])
    ours = [(each, seconds, 0.01) for each, seconds in zip(precision.ours, (0.01, 0.02), strict=True)]
    races = [
        narrow_race(MODELS[0], ours, [(slow, 0.09, 0.5), (fast, 0.02, 0.5)]),
        narrow_race(MODELS[1], ours, [(slow, 0.08, 0.5)]),
        narrow_race(HELD_OUT[0], ours, [(fast, 0.03, 0.5)]),
    ]
    section = narrow_report.section(precision, races, CEILINGS)
    text = " ".join(f"{section.markdown} {narrow_report.details(precision, races)}".split())
    share = {"bfloat16": "50%", "int8": "25%"}[precision.name]
    assert (
        f"| MiniLM-L6 | 10.0 ms | {share} | Fast | 2.00 (2.00 to 2.00) | 1.00 (1.00 to 1.00), level |" in text
    )
    assert "| Geometric mean | | | | 4.00 | 2.00 |" in text
    assert "| Geometric mean, held out | | | | 3.00 | 1.50 |" in text
    assert (
        "| MiniLM, 16 tokens | 10.0 ms, 0.01, 25 MB | 20.0 ms, 0.01, 25 MB | 80.0 ms, 0.5, 25 MB | |" in text
    )
    assert ("This CPU has no" in text) == (precision.name == "bfloat16")
    assert [headline.speedups for headline in section.headlines] == [[2, 8, 3]]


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
    ("kind", "dynamic"),
    [
        (synthetic.Chain, False),
        (synthetic.Summed, True),
        (synthetic.Concatenated, False),
        (synthetic.Transformer, True),
    ],
)
def test_a_grown_archive_is_what_pytorch_would_export(tmp_path, kind, dynamic):
    model, x = kind(5), torch.randn(7 if dynamic else synthetic.BATCH, *kind.shape[1:])
    synthetic.write_archive(model, dynamic, tmp_path / "grown.pt2")
    grown = torch.export.load(tmp_path / "grown.pt2")
    exported = torch.export.load(io.BytesIO(synthetic.export(model, dynamic)))

    def calls(program):
        nodes = [node for node in program.graph.nodes if node.op == "call_function"]
        return [(node.target, node.meta["stack_trace"], node.meta["nn_module_stack"]) for node in nodes]

    assert calls(grown) == calls(exported)
    assert torch.equal(grown.module()(x), model(x))


def test_the_onnx_transformer_is_the_exported_one(tmp_path):
    model, x = synthetic.Transformer(3), torch.randn(2, 5, synthetic.WIDTH)
    synthetic.write_onnx(model, tmp_path / "model.onnx")
    (result,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"layers_0_x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(result), model(x))


def test_growth_compares_sizes_within_a_round_and_stands_out_over_the_limit():
    assert scaling.growth([1, 2, 1], [12, 20, 13]) == "12.0 (10.0 to 13.0)"
    assert scaling.growth([1, 2, 1], [12.5, 20, 13]) == "**12.5 (10.0 to 13.0)**"


@pytest.mark.parametrize("fault", [lambda x: x * 1.02, lambda x: x * torch.nan, lambda x: x.float()])
def test_a_wrong_fusion_fails_the_benchmark(fault):
    expected = torch.arange(8, dtype=torch.bfloat16)
    fusions.check("Right", (expected.clone(),), (expected,))
    with pytest.raises(BenchmarkError, match="Faulty is wrong"):
        fusions.check("Faulty", (fault(expected),), (expected,))
