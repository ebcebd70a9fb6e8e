"""The command line behind `make bench-llm`."""

import argparse
import sys
from datetime import date
from statistics import median

from bench.__main__ import PUBLISHED_THREADS
from bench.llm import peer
from bench.llm.cases import CASES
from bench.llm.measure import PHASES, Race, race
from bench.measure import BenchmarkError, Ceilings, measure_ceilings
from bench.report import PAGE, cpu_name, replace_between, table


def share_of_ceiling(race: Race, phase: str, ceilings: Ceilings) -> str:
    rate, facts = median(race.ours[phase]), race.facts
    if phase == "prefill":
        return f"{rate * facts.operations_per_token / ceilings.int8_ops_per_second:.0%} of int8"
    read = facts.weight_bytes + facts.cache_bytes_per_token * (race.case.depth + race.case.decode / 2)
    return f"{rate * read / ceilings.read_bytes_per_second:.0%} of memory"


def speed_row(race: Race, phase: str, ceilings: Ceilings) -> list[str]:
    ours, theirs = race.ours[phase], race.theirs[phase]
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    return [
        race.case.title if phase == PHASES[0] else "",
        f"{phase} {getattr(race.case, phase)}",
        f"{median(ours):.1f}",
        f"{median(theirs):.1f}",
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        share_of_ceiling(race, phase, ceilings),
        str(race.settings[phase]),
    ]


def memory_row(race: Race) -> list[str]:
    file = race.case.file().stat().st_size
    cache = race.facts.cache_bytes_per_token * race.case.context
    bound = 1.15 * file + cache + (128 << 20)
    sizes = [file, cache, race.peak_bytes, bound]
    return [race.case.title, *(f"{size / 1e6:.0f} MB" for size in sizes)]


def markdown(races: list[Race], ceilings: Ceilings, threads: int, rounds: int) -> str:
    memory = [memory_row(race) for race in races if race.peak_bytes]
    return "\n\n".join(
        [
            f"{cpu_name()}, {threads} threads, {rounds} rounds, {date.today().isoformat()}.\n"
            f"{peer.description()}.",
            f"Ceilings: {ceilings.int8_ops_per_second / 1e9:.0f} GOP/s in int8, "
            f"and {ceilings.read_bytes_per_second / 1e9:.0f} GB/s read from memory.",
            table(
                [
                    "Model",
                    "Tokens",
                    "Wootz, /s",
                    "llama.cpp, /s",
                    "Ratio",
                    "Wootz's share",
                    "llama.cpp's setting",
                ],
                [speed_row(race, phase, ceilings) for race in races for phase in PHASES],
            ),
            table(["Model", "File", "KV cache", "Peak of `wootz bench`", "Bound"], memory) if memory else "",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        "bench.llm", description=f"With every case it also rewrites {PAGE.name}."
    )
    parser.add_argument("--case", nargs="+", choices=[case.name for case in CASES])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=PUBLISHED_THREADS)
    parser.add_argument(
        "--reuse-trials", action="store_true", help="of llama.cpp's settings, from an earlier run"
    )
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    ceilings = measure_ceilings(arguments.threads)
    cases = [case for case in CASES if not arguments.case or case.name in arguments.case]
    try:
        races = [race(case, arguments.threads, arguments.rounds, arguments.reuse_trials) for case in cases]
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    text = markdown(races, ceilings, arguments.threads, arguments.rounds)
    print(text)
    if not arguments.case and arguments.threads == PUBLISHED_THREADS:
        replace_between("<!-- make bench-llm: begin -->", "<!-- make bench-llm: end -->", text, PAGE)


if __name__ == "__main__":
    main()
