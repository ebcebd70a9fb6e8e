"""The races of exported models in one precision. Each prints its details, and gives its summary."""

from collections.abc import Sequence
from pathlib import Path

from bench import float32
from bench.contestants import Contestant
from bench.measure import BenchmarkError, measure_ceilings, race
from bench.models import DATA, Case, Model
from bench.narrow import race as narrow
from bench.narrow import report as narrow_report
from bench.report import Section


def in_float32(
    models: Sequence[Model],
    peers: Sequence[Contestant],
    threads: int,
    reuse_peers: bool = False,
    chart: Path | None = None,
) -> Section:
    ceilings = measure_ceilings(threads)
    races = [race(Case(model, threads, DATA), peers, reuse_peers) for model in models]
    print(float32.details(races, ceilings), end="\n\n", flush=True)
    if chart:
        float32.draw_chart(races, chart)
    return float32.section(races, ceilings)


def in_narrow(
    precision: narrow.Precision, models: Sequence[Model], threads: int, reuse_ours: bool = False
) -> Section:
    ceilings = measure_ceilings(threads)
    races = [narrow.race(Case(model, threads, DATA), precision, reuse_ours) for model in models]
    print(narrow_report.details(precision, races), end="\n\n", flush=True)
    if faults := [fault for each in races for fault in each.faults(precision.tolerance)]:
        raise BenchmarkError("\n".join(faults))
    return narrow_report.section(precision, races, ceilings)
