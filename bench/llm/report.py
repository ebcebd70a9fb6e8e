"""The races with llama.cpp as Markdown."""

from statistics import median

from bench.llm import peer
from bench.llm.measure import PHASES, Race
from bench.report import Headline, Section, megabytes, table
from bench.rounds import ratios, speedup


def share_of_ceiling(race: Race, phase: str) -> str:
    facts, rounds = race.facts, list(zip(race.ours[phase], race.ceilings, strict=True))
    if phase == "prefill":
        share = median(rate * facts.operations_per_token / peak.int8_ops_per_second for rate, peak in rounds)
        return f"{share:.0%} of int8"
    read = facts.read_bytes + facts.cache_bytes_per_token * (race.case.depth + race.case.decode / 2)
    return f"{median(rate * read / peak.read_bytes_per_second for rate, peak in rounds):.0%} of memory"


def billions(rates: list[float], unit: str) -> str:
    return f"{median(rates) / 1e9:.0f} {unit} ({min(rates) / 1e9:.0f} to {max(rates) / 1e9:.0f})"


def row(race: Race, phase: str) -> list[str]:
    ours, theirs = race.ours[phase], race.theirs[phase]
    is_first = phase == PHASES[0]
    memory = f"{megabytes(race.peak_bytes)} for {megabytes(race.case.file().stat().st_size)}"
    return [
        race.case.title if is_first else "",
        f"{phase} {getattr(race.case, phase)}",
        f"{median(ours):.1f}",
        speedup(ours, theirs),
        share_of_ceiling(race, phase),
        str(race.settings[phase]),
        memory if is_first and race.peak_bytes else "",
    ]


def section(races: list[Race]) -> Section:
    ceilings = [ceiling for race in races for ceiling in race.ceilings]
    int8 = billions([ceiling.int8_ops_per_second for ceiling in ceilings], "GOP/s")
    read = billions([ceiling.read_bytes_per_second for ceiling in ceilings], "GB/s")
    header = [
        "Model",
        "Tokens",
        "Wootz, /s",
        "Speed-up",
        "Of peak",
        "llama.cpp's setting",
        "Memory, for file",
    ]
    markdown = (
        f"{peer.description()}.\nThe machine's peaks are {int8} in int8, and {read} read from memory.\n\n"
        + table(header, [row(race, phase) for race in races for phase in PHASES])
    )
    works = ["Language models, reading a prompt", "Language models, writing a reply"]
    return Section(
        markdown,
        [
            Headline(
                work, "llama.cpp", [median(ratios(race.ours[phase], race.theirs[phase])) for race in races]
            )
            for work, phase in zip(works, PHASES, strict=True)
        ],
    )
