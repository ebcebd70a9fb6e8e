"""The results as Markdown."""

from collections.abc import Callable
from importlib.metadata import version
from itertools import groupby
from operator import attrgetter
from statistics import geometric_mean, median

from bench.onnx.measure import Result
from bench.report import machine, milliseconds, table
from bench.rounds import ratio

File = list[Result]  # All the calls of one.


def by_round(calls: File, figures: Callable[[Result], list[float]]) -> list[float]:
    return [geometric_mean(round) for round in zip(*map(figures, calls), strict=True)]


def row(calls: File) -> list[str]:
    ours, exported = by_round(calls, attrgetter("ours")), by_round(calls, attrgetter("from_export"))
    return [
        calls[0].case.title,
        calls[0].form,
        ", ".join(milliseconds(median(call.ours)) for call in calls),
        ratio(by_round(calls, attrgetter("theirs")), ours),
        f"{min(median(call.speedups()) for call in calls):.2f}",
        ratio(ours, exported) if exported else "",
    ]


def summary_row(title: str, files: list[File]) -> list[str]:
    def mean_and_worst(ratios: Callable[[Result], list[float]], worst: Callable[..., File]) -> list[str]:
        def middle(calls: File) -> float:
            return median(by_round(calls, ratios))

        if not (timed := [calls for calls in files if ratios(calls[0])]):
            return ["", ""]
        last = worst(timed, key=middle)
        return [f"{geometric_mean(map(middle, timed)):.2f}", f"{middle(last):.2f}, {last[0].case.title}"]

    return [
        title,
        str(len(files)),
        *mean_and_worst(Result.speedups, min),
        *mean_and_worst(Result.over_export, max),
    ]


def files_of(results: list[Result]) -> list[File]:
    return [list(calls) for _, calls in groupby(results, lambda result: (result.case.name, result.form))]


def markdown(results: list[Result], threads: int) -> str:
    files = files_of(results)
    real = [calls for calls in files if calls[0].case.has_real_weights]
    small = [calls for calls in files if not calls[0].case.has_real_weights]
    groups = {"Real weights": real, "Small, with random weights": small, "All": files}
    parts = [
        f"{machine(threads)} ONNX Runtime {version('onnxruntime')}.",
        table(
            ["Models", "Files", "ONNX Runtime over Wootz", "Lowest", "ONNX file over `.pt2`", "Highest"],
            [summary_row(title, group) for title, group in groups.items() if group],
        ),
        table(
            ["Model", "File", "Wootz, ms", "ONNX Runtime over Wootz", "Worst call", "ONNX file over `.pt2`"],
            [row(calls) for calls in real],
        ),
    ]
    return "\n\n".join(parts)
