"""The parts in their order, with their time limits."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.gpu import host, results
from bench.gpu.part import Outcome, Part, Setup, run_together

SECONDS = 570  # Of ten minutes, the rest is for starting and for removing files.
MODELS = ["llama-8b", "gemma4-31b"]

HOST = Part("host", "bench.gpu.host:describe", 30)
# Nothing is timed among these, so they run side by side.
UNTIMED = [
    Part("kernels", "bench.gpu.device_tests:kernels", 170, (False,)),
    Part("kernels-sanitized", "bench.gpu.device_tests:kernels", 170, (True,)),
    Part("pytest", "bench.gpu.device_tests:marked", 170, (False,)),
    Part("pytest-sanitized", "bench.gpu.device_tests:marked", 170, (True,)),
    *(Part(f"write-{model}", "bench.gpu.decode:write", 170, (model,)) for model in MODELS),
]
# The most telling come first, in case time runs out.
TIMED = [
    Part("ceilings", "bench.gpu.ceilings:measure", 30),
    Part("llama-8b", "bench.gpu.decode:measure", 70, ("llama-8b",)),
    Part("gemma4-31b", "bench.gpu.decode:measure", 140, ("gemma4-31b",)),
    Part("fusions", "bench.gpu.fusions:measure", 70),
    Part("bert", "bench.gpu.bert:measure", 90),
]
NAMES = [part.name for part in UNTIMED + TIMED if not part.name.startswith("write-")]


def stages_of(names: list[str], seconds: float) -> list[list[Part]]:
    """More time in all gives each part more."""
    stretch = max(seconds / SECONDS, 1)
    stages = [
        [replace(p, seconds=p.seconds * stretch) for p in stage if p.name.removeprefix("write-") in names]
        for stage in [UNTIMED, *([part] for part in TIMED)]
    ]
    return [[HOST], *filter(None, stages)]


def run(
    folder: Path,
    names: list[str],
    seconds: float,
    llama_bench: Path | None,
    scratch: Path | None,
    standin: Path | None,
) -> bool:
    """Rewrites the results after each part. Gives whether there was a GPU, and no part failed or overran."""
    end = time.monotonic() + seconds
    folder.mkdir(parents=True, exist_ok=True)
    outcomes: list[Outcome] = []
    with TemporaryDirectory() as work, TemporaryDirectory(dir=scratch or host.folder_for_models()) as models:
        setup = Setup(Path(work), Path(models).resolve(), llama_bench and llama_bench.resolve(strict=True))
        environment = host.environment(setup.work, standin and standin.resolve(strict=True))

        def record(outcome: Outcome) -> None:
            if outcome.name == HOST.name and outcome.rows:
                setup.is_rehearsal = outcome.rows[0].facts["gpu"].startswith("Stand-in")
                setup.chip = outcome.rows[0].facts["chip"]
            for row in outcome.rows:
                setup.figures |= row.figures
            outcomes.append(outcome)
            results.write(folder, outcomes, setup.is_rehearsal)
            print(results.heading(outcome), flush=True)

        for stage in stages_of(names, seconds):
            left = end - time.monotonic()
            if outcomes and outcomes[0].status != "passed":
                for part in stage:
                    record(Outcome(part.name, "not run", "no GPU was found"))
            elif left <= 0:
                for part in stage:
                    record(Outcome(part.name, "out of time", "earlier parts left it none"))
            else:
                for outcome in run_together(stage, setup, environment, left):
                    record(outcome)
    print("\n" + results.text(outcomes, setup.is_rehearsal))
    return outcomes[0].status == "passed" and all(o.status in ("passed", "not run") for o in outcomes)
