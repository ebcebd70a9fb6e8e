"""The results as Markdown."""

from importlib.metadata import version
from statistics import geometric_mean, median

from bench.operators.measure import Result
from bench.report import machine, table
from bench.rounds import spread

WORST = 10


def microseconds(result: Result, contestant: str) -> str:
    return f"{result.seconds(contestant) * 1e6:,.1f} µs" if contestant in result.round_seconds else ""


def ratio(result: Result, peer: str) -> str:
    ratios = result.ratios(peer)
    return spread(ratios) if ratios else ""


def line(result: Result, peers: list[str]) -> str:
    """For the terminal, as a run goes on."""
    parts = [f"{result.case!s:42} {microseconds(result, 'wootz'):>12}"]
    parts += [f"{ratio(result, peer):22} of {peer}'s" for peer in peers if result.ratios(peer)]
    parts += [f"{name} is out: {fault}" for name, fault in result.faults.items()]
    return "   ".join(parts)


def medians(results: list[Result], peer: str) -> list[float]:
    return [median(ratios) for result in results if (ratios := result.ratios(peer))]


def summary_row(title: str, results: list[Result], peers: list[str]) -> list[str]:
    row = [title, str(len({result.case.name for result in results}))]
    for peer in peers:
        for size in ("small", "large"):
            ratios = medians([result for result in results if result.case.size == size], peer)
            row.append(f"{geometric_mean(ratios):.2f}" if ratios else "")
        row.append(f"{max(ratios):.2f}" if (ratios := medians(results, peer)) else "")
    return row


def summary(results: list[Result], peers: list[str]) -> str:
    kinds = dict.fromkeys(result.case.kind for result in results)
    rows = [summary_row(kind, [one for one in results if one.case.kind == kind], peers) for kind in kinds]
    header = [f"{peer.title()}: {column}" for peer in peers for column in ("small", "large", "worst")]
    return table(["Kind", "Patterns", *header], [*rows, summary_row("All", results, peers)])


def worst(results: list[Result], peer: str) -> str:
    timed = sorted((one for one in results if one.ratios(peer)), key=lambda one: -median(one.ratios(peer)))
    rows = [
        [str(one.case), microseconds(one, "wootz"), microseconds(one, peer), ratio(one, peer)]
        for one in timed[:WORST]
    ]
    return table([f"Worst beside {peer.title()}", "Wootz", peer.title(), "Ratio"], rows)


def markdown(results: list[Result], peers: list[str], threads: int) -> str:
    parts = [
        f"{machine(threads)} PyTorch {version('torch')}.\n"
        "Each ratio is Wootz's time over the peer's, so below 1 Wootz is faster. Small and large are "
        "geometric means.",
        summary(results, peers),
        *(worst(results, peer) for peer in peers),
    ]
    faults = [[str(one.case), name, fault] for one in results for name, fault in one.faults.items()]
    if faults:
        parts.append(table(["Not timed", "Contestant", "Why"], faults))
    return "\n\n".join(parts)
