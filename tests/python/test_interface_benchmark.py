"""The machinery of `make bench-interfaces`, with contestants that cost nothing."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from answers import doubler

from bench.interfaces import report
from bench.interfaces.race import Entrant, Field, Job, Row, Score, race
from bench.interfaces.sessions import in_python
from bench.measure import BenchmarkError


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    folder = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", f"{folder}:{folder.parents[1]}")


def entrant(title, error=0, build_seconds=0):
    return Entrant(title, in_python(lambda _: partial(doubler, error)), build_seconds)


def doubling(checked):
    def job(size, number):
        def fault(result, is_peer):
            checked.append((size, number, is_peer))
            return None if np.frombuffer(result, np.float32) == [2 * number] else "it is not doubled"

        return Job({"x": number}, fault)

    return job


def test_every_call_is_checked_and_no_request_comes_twice():
    checked = []
    peers = {
        entrant("C", build_seconds=1000): [entrant("Peer").for_each_call()],
        entrant("HTTP", error=1): [],
    }
    (row,) = race(Field(peers, doubling(checked), turn_seconds=0), ["C"], threads=1, rounds=2)
    for is_peer in (False, True):
        timed = [(size, number) for size, number, by_peer in checked if number and by_peer == is_peer]
        assert timed == [("small", 1), ("small", 2), ("large", 3), ("large", 4)]
    assert row.ours.cold_seconds > 1000 > row.ours.start_seconds
    assert all(score.peak_bytes > 1e6 for score in (row.ours, *row.peers))


def test_a_wrong_answer_fails_the_race():
    with pytest.raises(BenchmarkError, match="C is wrong: it is not doubled"):
        race(Field({entrant("C", error=1): []}, doubling([])), ["C"], threads=1, rounds=1)


def test_each_column_has_its_own_best_peer():
    ours = Score("C", 2, 0.1, {"small": [0.001, 0.001], "large": [1, 1]}, 10**8)
    nimble = Score("Nimble", 0.5, 0.4, {"small": [0.002, 0.004], "large": [9, 9]}, 3 * 10**8)
    strong = Score("Strong", 7, 0.3, {"small": [0.01, 0.01], "large": [0.5, 0.7]}, 2 * 10**8)
    assert report.cells(Row(ours, [nimble, strong])) == [
        "C",
        "Nimble, then Strong",
        "1.00 ms: 3.00 (2.00 to 4.00)",
        "1000 ms: 0.60 (0.50 to 0.70), **behind**",
        "0.10 / 0.30",
        "2.0 / **0.5**",
        "100 / 200",
    ]
