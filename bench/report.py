"""The results as Markdown and as a chart."""

import platform
import re
from datetime import date
from pathlib import Path
from statistics import geometric_mean, median

from bench.contestants import Contestant
from bench.measure import Ceilings, Race, Score

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
README = PAGE.parents[1] / "README.md"
BEGIN = "<!-- make bench: begin -->"
END = "<!-- make bench: end -->"
CHART_COLUMNS = 5


def table(header: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def cpu_name() -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def compile_time(score: Score) -> str:
    if score.compile_seconds is None:
        return ""
    return f"{score.compile_seconds:.1f} s" + (" (earlier run)" if score.compiled_earlier else "")


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:#.3g}".rstrip(".") if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def ratio(score: Score, other: Score) -> str:
    ratios = score.ratios_to(other)
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def summary_row(race: Race) -> list[str]:
    peer = race.fastest_peer
    return [
        race.model.title,
        f"{milliseconds(race.wootz.seconds)} ms",
        peer.contestant.title,
        ratio(peer, race.wootz),
    ]


def summary(races: list[Race]) -> str:
    mean = geometric_mean(race.speedup for race in races)
    rows = [*map(summary_row, races), ["Geometric mean", "", "", f"{mean:.2f}"]]
    return table(["Model", "Wootz", "Fastest peer", "Over Wootz"], rows)


def score_row(race: Race, score: Score, ceilings: Ceilings) -> list[str]:
    wootz = race.wootz
    return [
        race.model.title if score is wootz else "",
        score.contestant.title,
        f"{milliseconds(score.seconds)} ms",
        "" if score is wootz else ratio(score, wootz),
        f"{race.facts.flops / score.seconds / ceilings.flops_per_second:.0%}",
        compile_time(score),
        f"{score.peak_bytes / 1e6:.0f} MB",
        f"{score.error:.0e}" if score.error else "0",
    ]


def model_row(race: Race, ceilings: Ceilings) -> list[str]:
    return [
        race.model.title,
        f"{race.facts.flops / 1e9:.3g}",
        f"{milliseconds(race.facts.flops / ceilings.flops_per_second)} ms",
        f"{race.facts.weight_bytes / 1e6:.0f} MB",
        f"{race.standalone_peak_bytes / 1e6:.0f} MB",
        f"{race.standalone_peak_bytes / race.facts.weight_bytes:.2f}",
        f"{race.balance['16']:.0%}, {race.balance['64']:.0%}",
    ]


def conditions(contestants: list[Contestant], threads: int) -> str:
    # What follows the comma in a title is a setting.
    versions = {contestant.title.partition(",")[0]: contestant.version() for contestant in contestants}
    listed = ", ".join(f"{library} {version}" for library, version in versions.items())
    return f"{cpu_name()}, {threads} threads, {date.today().isoformat()}.\n{listed}."


def markdown(races: list[Race], ceilings: Ceilings, threads: int) -> str:
    return "\n\n".join(
        [
            conditions([score.contestant for score in (races[0].wootz, *races[0].peers)], threads),
            f"Ceilings: {ceilings.flops_per_second / 1e9:.0f} GFLOP/s in float32 "
            f"with {ceilings.vector_bits}-bit vectors, "
            f"and {ceilings.read_bytes_per_second / 1e9:.0f} GB/s read from memory.",
            summary(races),
            table(
                [
                    "Model",
                    "Contestant",
                    "Latency",
                    "Over Wootz",
                    "Of peak",
                    "Cold compile",
                    "Memory",
                    "Error",
                ],
                [score_row(race, score, ceilings) for race in races for score in race.scores],
            ),
            table(
                [
                    "Model",
                    "GFLOP",
                    "Time at peak",
                    "Weights",
                    "Memory of `wootz bench`",
                    "Over weights",
                    "Balance",
                ],
                [model_row(race, ceilings) for race in races],
            ),
        ]
    )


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


def replace_between(begin: str, end: str, text: str, page: Path) -> None:
    before, rest = page.read_text().split(begin)
    _, after = rest.split(end)
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")


def replace_headline(ours: str, rival: str, groups: list[list[float]], readme: Path) -> None:
    """Rewrites the row that starts with these two, with a cell for each group of models' speedups."""
    start = f"| {ours} | {rival} |"
    cells = [f" **{geometric_mean(x):.2f}** ({min(x):.2f} to {max(x):.2f}) |" if x else " |" for x in groups]
    before, rest = readme.read_text().split(start)
    readme.write_text(before + start + "".join(cells) + rest[rest.index("\n") :])


def publish(races: list[Race], text: str, page: Path, readme: Path) -> None:
    """Replaces what lies between the markers of `page`, the chart beside it, and a row of `readme`."""
    speedups = [race.speedup for race in races]
    replace_headline(races[0].wootz.contestant.title, "The fastest peer in float32", [speedups, []], readme)
    chart = page.with_suffix(".svg")
    draw_chart(races, chart)
    replace_between(BEGIN, END, f"![Latency of each contestant]({chart.name})\n\n{text}", page)
