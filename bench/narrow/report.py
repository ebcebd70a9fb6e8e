"""The results of a narrow precision as Markdown."""

from statistics import geometric_mean

from bench import report
from bench.measure import Ceilings
from bench.narrow.held_out import HELD_OUT
from bench.narrow.race import Precision, Race
from bench.rounds import speedup


def groups(races: list[Race]) -> list[list[Race]]:
    """The races of the models that Wootz is tuned on, and those of the held-out ones."""
    return [[race for race in races if (race.model in HELD_OUT) == held_out] for held_out in (False, True)]


def ceiling(precision: Precision, ceilings: Ceilings) -> tuple[float, str]:
    """Operations a second, and a sentence that says so."""
    rate, unit, has_dot_product = {
        "bfloat16": (ceilings.bfloat16_flops_per_second, "GFLOP/s", ceilings.has_bfloat16_dot_product),
        "int8": (ceilings.int8_ops_per_second, "GOP/s", ceilings.has_int8_dot_product),
    }[precision.name]
    sentence = f"The machine's peak in {precision.name} is {rate / 1e9:.0f} {unit}."
    if not has_dot_product:
        sentence += f" **This CPU has no {precision.name} dot product**, so other instructions stand in."
    return rate, sentence


def summary(precision: Precision, races: list[Race], peak: float) -> str:
    rows = []
    for group, label in zip(groups(races), ("Geometric mean", "Geometric mean, held out"), strict=True):
        for race in group:
            ours, peer = race.ours[0], race.fastest_peer
            rows.append(
                [
                    race.model.title,
                    f"{report.milliseconds(ours.seconds)} ms",
                    f"{race.flops / ours.seconds / peak:.0%}",
                    peer.contestant.title,
                    *(speedup(peer.round_seconds, score.round_seconds) for score in race.ours),
                ]
            )
        if group:
            means = (geometric_mean(race.speedup(i) for race in group) for i in range(len(precision.ours)))
            rows.append([label, "", "", "", *(f"{mean:.2f}" for mean in means)])
    speedups = [f"Speed-up of {ours.title}" for ours in precision.ours]
    return report.table(["Model", precision.ours[0].title, "Of peak", "Fastest peer", *speedups], rows)


def details(precision: Precision, races: list[Race]) -> str:
    """A row for each model, and a column for each contestant."""
    contestants = [*precision.ours, *precision.peers]
    rows = []
    for race in races:
        cells = {
            score.contestant.name: f"{report.milliseconds(score.seconds)} ms, {score.error:.2g}, "
            f"{race.file_bytes[score.contestant.name] / 1e6:.3g} MB"
            for score in (*race.ours, *race.peers)
        }
        rows.append([race.model.title, *(cells.get(contestant.name, "") for contestant in contestants)])
    return report.table(["Latency, error, file", *(contestant.title for contestant in contestants)], rows)


def section(precision: Precision, races: list[Race], ceilings: Ceilings) -> report.Section:
    peak, sentence = ceiling(precision, ceilings)
    speedups = [race.speedup(0) for race in races]
    versions = report.versions([*precision.ours, *precision.peers])
    return report.Section(
        f"{versions}\n{sentence}\n\n{summary(precision, races, peak)}",
        [report.Headline(f"PyTorch models in {precision.name}", precision.rival, speedups)],
    )
