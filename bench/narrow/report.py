"""The results of a narrow precision as Markdown."""

from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

from bench import report
from bench.contestants import WOOTZ
from bench.measure import Ceilings, Score
from bench.narrow.held_out import HELD_OUT
from bench.narrow.race import Precision, Race


def groups(races: list[Race]) -> list[list[Race]]:
    """The races of the models that Wootz is tuned on, and those of the held-out ones."""
    return [[race for race in races if (race.model in HELD_OUT) == held_out] for held_out in (False, True)]


def ceiling(precision: Precision, ceilings: Ceilings) -> tuple[float, str]:
    """Operations a second, and a sentence that says so."""
    rate, unit, has_dot_product = {
        "bfloat16": (ceilings.bfloat16_flops_per_second, "GFLOP/s", ceilings.has_bfloat16_dot_product),
        "int8": (ceilings.int8_ops_per_second, "GOP/s", ceilings.has_int8_dot_product),
    }[precision.name]
    sentence = (
        f"Ceiling: {rate / 1e9:.0f} {unit} in {precision.name} with {ceilings.vector_bits}-bit vectors."
    )
    if not has_dot_product:
        sentence += f" **This CPU has no {precision.name} dot product**, so other instructions stand in."
    return rate, sentence


def summary(precision: Precision, races: list[Race]) -> str:
    rows = []
    for group, label in zip(groups(races), ("Geometric mean", "Geometric mean, held out"), strict=True):
        for race in group:
            peer = race.fastest_peer
            rows.append(
                [race.model.title, peer.contestant.title, *(report.ratio(peer, s) for s in race.ours)]
            )
        if group:
            means = (geometric_mean(race.speedup(i) for race in group) for i in range(len(precision.ours)))
            rows.append([f"**{label}**", "", *(f"**{mean:.2f}**" for mean in means)])
    return report.table(["Model", "Fastest peer", *(f"Over {ours.title}" for ours in precision.ours)], rows)


def grid(corner: str, precision: Precision, races: list[Race], cell: Callable[[Race, Score], str]) -> str:
    """A row for each model, and a column for each contestant."""
    contestants = [*precision.ours, *precision.peers]
    rows = []
    for race in races:
        cells = {score.contestant.name: cell(race, score) for score in (*race.ours, *race.peers)}
        rows.append([race.model.title, *(cells.get(contestant.name, "") for contestant in contestants)])
    return report.table([corner, *(contestant.title for contestant in contestants)], rows)


def markdown(precision: Precision, races: list[Race], ceilings: Ceilings, threads: int) -> str:
    peak, sentence = ceiling(precision, ceilings)

    def speed(race: Race, score: Score) -> str:
        own_peak = ceilings.flops_per_second if score.contestant is WOOTZ else peak
        return f"{report.milliseconds(score.seconds)} ms, {race.flops / score.seconds / own_peak:.0%}"

    def price(race: Race, score: Score) -> str:
        return f"{score.error:.2g}, {race.file_bytes[score.contestant.name] / 1e6:.3g} MB"

    return "\n\n".join(
        [
            report.conditions([*precision.ours, *precision.peers], threads),
            sentence,
            summary(precision, races),
            grid("Latency, of peak", precision, races, speed),
            grid("Error, file", precision, races, price),
        ]
    )


def publish(precision: Precision, races: list[Race], text: str, page: Path, readme: Path) -> None:
    """Replaces this precision's results in `page` and its rows in `readme`, and leaves the others."""
    begin, end = (f"<!-- make bench PRECISION={precision.name}: {edge} -->" for edge in ("begin", "end"))
    report.replace_between(begin, end, text, page)
    for index, ours in enumerate(precision.ours):
        speedups = [[race.speedup(index) for race in group] for group in groups(races)]
        report.replace_headline(ours.title, precision.rival, speedups, readme)
