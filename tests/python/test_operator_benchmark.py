"""The machinery of `make bench-operators`."""

import torch

from bench.operators import report
from bench.operators.cases import CASES, Contestants
from bench.operators.measure import Race, difference


def test_every_pattern_has_both_sizes_and_a_power_of_two():
    sides = {}
    for case in CASES:
        sides.setdefault(case.name, []).append(case)
    assert len(sides) >= 150
    for cases in sides.values():
        assert len({case.kind for case in cases}) == 1
        assert {case.size for case in cases} == {"small", "large"}
        assert {case.side.bit_count() == 1 for case in cases} == {True, False}


def test_a_wrong_result_is_told_from_a_rounded_one():
    x = torch.tensor([3.0, 4.0])
    assert difference((x, x + 1e-6), (x, x)) is None
    assert "L2 error" in difference((x, x + 0.01), (x, x))
    assert "L2 error" in difference(x * torch.nan, x)
    assert "L2 error" in difference(torch.tensor([10**6 + 1]), torch.tensor([10**6]))
    assert "float64" in difference(x.double(), x)


def test_a_wrong_peer_is_listed_and_not_timed(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "")  # So that it is put back afterwards.
    monkeypatch.setattr(Contestants, "inductor", lambda *_: torch.sub)
    case = next(case for case in CASES if (case.name, case.size) == ("add", "small"))
    result = Race(case, Contestants(tmp_path), ["eager", "inductor"]).run(rounds=2)
    assert (len(result.ratios("eager")), result.ratios("inductor")) == (2, [])
    assert "inductor   | its relative L2 error" in report.markdown([result], ["eager", "inductor"], 2)
