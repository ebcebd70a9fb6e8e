"""The results in float32, as Markdown and as a chart."""

from pathlib import Path
from statistics import geometric_mean

from bench.measure import Ceilings, Race, Score
from bench.report import Headline, Section, megabytes, milliseconds, table, versions
from bench.rounds import speedup

CHART_COLUMNS = 5


def compile_time(score: Score) -> str:
    if score.compile_seconds is None:
        return ""
    return f"{score.compile_seconds:.1f} s" + (" (earlier run)" if score.compiled_earlier else "")


def share_of_peak(race: Race, score: Score, ceilings: Ceilings) -> str:
    return f"{race.facts.flops / score.seconds / ceilings.flops_per_second:.0%}"


def speeds(races: list[Race], ceilings: Ceilings) -> str:
    rows = [
        [
            race.model.title,
            f"{milliseconds(race.wootz.seconds)} ms",
            share_of_peak(race, race.wootz, ceilings),
            f"{race.dynamic.seconds / race.wootz.seconds:.2f}",
            race.fastest_peer.contestant.title,
            speedup(race.fastest_peer.round_seconds, race.wootz.round_seconds),
            f"{race.balance['16']:.0%}, {race.balance['64']:.0%}",
        ]
        for race in races
    ]
    rows.append(
        ["Geometric mean", "", "", "", "", f"{geometric_mean(race.speedup for race in races):.2f}", ""]
    )
    return table(["Model", "Wootz", "Of peak", "Dynamic sizes", "Fastest peer", "Speed-up", "Balance"], rows)


def costs(races: list[Race]) -> str:
    titles = [score.contestant.title for score in (races[0].wootz, *races[0].peers)]

    def cell(score: Score) -> str:
        return ", ".join(filter(None, [compile_time(score), megabytes(score.peak_bytes)]))

    rows = [
        [race.model.title, *map(cell, (race.wootz, *race.peers)), megabytes(race.standalone_peak_bytes)]
        for race in races
    ]
    return table(["Cold compile, memory", *titles, "Wootz without Python"], rows)


def details(races: list[Race], ceilings: Ceilings) -> str:
    rows = [
        [
            race.model.title if score is race.wootz else "",
            score.contestant.title,
            f"{milliseconds(score.seconds)} ms",
            "" if score is race.wootz else speedup(score.round_seconds, race.wootz.round_seconds),
            share_of_peak(race, score, ceilings),
            f"{score.error:.0e}" if score.error else "0",
        ]
        for race in races
        for score in race.scores
    ]
    return table(["Model", "Contestant", "Latency", "Wootz's speed-up", "Of peak", "Error"], rows)


def section(races: list[Race], ceilings: Ceilings) -> Section:
    parts = [
        f"{versions([score.contestant for score in (races[0].wootz, *races[0].peers)])}\n"
        f"The machine's peak is {ceilings.flops_per_second / 1e9:.0f} GFLOP/s "
        f"with {ceilings.vector_bits}-bit vectors.",
        speeds(races, ceilings),
        costs(races),
    ]
    headline = Headline("PyTorch models in float32", "The fastest of four", [race.speedup for race in races])
    return Section("\n\n".join(parts), [headline])


def draw_chart(races: list[Race], path: Path) -> None:
    """A panel for each model: a bar for the median latency, and a whisker over the rounds."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wootz", "font.size": 9})
    columns = min(len(races), CHART_COLUMNS)
    rows = -(-len(races) // columns)
    figure = Figure((1.2 + 1.8 * columns, 1.9 * rows), layout="constrained")
    figure.supxlabel("Milliseconds for one call (lower is better)", fontsize=9)
    for axes, race in zip(
        figure.subplots(rows, columns, sharey=True, squeeze=False).flat, races, strict=False
    ):
        for score in reversed([race.wootz, *race.peers]):
            title, middle = score.contestant.title, score.seconds * 1e3
            low, high = min(score.round_seconds) * 1e3, max(score.round_seconds) * 1e3
            axes.barh(title, middle, color="#1f6feb" if score is race.wootz else "#afb8c1")
            axes.hlines(title, low, high, color="#24292f", linewidth=1)
            axes.annotate(
                milliseconds(score.seconds), (high, title), (3, 0), textcoords="offset points", va="center"
            )
        axes.set_title(race.model.title)
        axes.margins(x=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
