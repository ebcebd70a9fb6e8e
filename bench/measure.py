"""One model's race, and the machine's ceilings."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from bench.contestants import DYNAMIC_WOOTZ, PROGRAMS, WOOTZ, Contestant
from bench.models import Case, Facts, Model, Tensor
from bench.rounds import ratios
from bench.worker import Pace, in_fresh_process, peak_resident_bytes, start_worker, take_turn

ROUNDS = 9
PACE = Pace(ROUNDS, warm_up_calls=2, fewest_calls=5, shortest_turn_seconds=0.5)
TOLERANCE = 1e-4


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Ceilings:
    vector_bits: int
    flops_per_second: float
    read_bytes_per_second: float
    int8_ops_per_second: float
    bfloat16_flops_per_second: float
    has_int8_dot_product: bool
    has_bfloat16_dot_product: bool


@dataclass
class Score:
    contestant: Contestant
    compile_seconds: float | None
    compiled_earlier: bool = False
    round_seconds: list[float] = field(default_factory=list)
    error: float = 0
    peak_bytes: int = 0

    @property
    def seconds(self) -> float:
        return median(self.round_seconds)

    def speedup_over(self, peer: "Score") -> float:
        return median(ratios(peer.round_seconds, self.round_seconds))


@dataclass(frozen=True)
class Race:
    model: Model
    facts: Facts
    wootz: Score
    dynamic: Score  # Wootz again, from an export with dynamic shapes.
    peers: list[Score]
    standalone_peak_bytes: int  # Of `wootz bench`, which has no Python around it.
    balance: dict[str, float]  # By the number of threads, from the plan.

    @property
    def scores(self) -> list[Score]:
        return [self.wootz, self.dynamic, *self.peers]

    @property
    def fastest_peer(self) -> Score:
        return min(self.peers, key=lambda peer: peer.seconds)

    @property
    def speedup(self) -> float:
        return self.wootz.speedup_over(self.fastest_peer)


def say(case: Case, doing: str) -> None:
    print(f"{case.model.title}: {doing}", file=sys.stderr, flush=True)


def measure_ceilings(threads: int) -> Ceilings:
    return Ceilings(**json.loads(subprocess.check_output([PROGRAMS / "ceilings", str(threads)])))


def relative_error(actual: Tensor, expected: Tensor) -> float:
    if actual.shape != expected.shape:
        return math.inf
    # np.linalg.norm would leave BLAS threads spinning during the next turn.
    return float(np.sqrt(np.square(actual - expected).sum() / np.square(expected).sum()))


def compile_or_reuse(contestant: Contestant, case: Case, may_reuse: bool) -> Score:
    record = case.folder / f"{contestant.name}-{contestant.version()}-{case.threads}.json"
    if may_reuse and record.exists() and contestant.file(case).exists():
        return Score(contestant, json.loads(record.read_text()), compiled_earlier=True)
    say(case, f"preparing {contestant.title}")
    record.unlink(missing_ok=True)
    os.sync()  # Otherwise this compile would wait for the disk to take the last one's files.
    seconds = in_fresh_process(contestant.compile, case)
    record.write_text(json.dumps(seconds))
    return Score(contestant, seconds)


def alternate(
    case: Case, scores: list[Score], expected: Tensor, pace: Pace = PACE, tolerance: float = TOLERANCE
) -> None:
    """Fills in each score's times, error and memory."""
    os.sync()  # Otherwise the kernel would write the contestants' files out during the rounds.
    say(case, f"timing {pace.rounds} rounds")
    with ExitStack() as stack:
        turns = [(score, stack.enter_context(start_worker(score.contestant.load, case))) for score in scores]
        for _ in range(pace.rounds):
            for score, worker in turns:
                seconds, output = worker.call(take_turn, pace)
                if math.isnan(error := relative_error(output, expected)):
                    error = math.inf
                if error > tolerance:
                    raise BenchmarkError(
                        f"{score.contestant.title} is wrong on {case.model.title}: "
                        f"its relative L2 error against eager is {error:.1e}, above {tolerance:.0e}"
                    )
                score.round_seconds.append(seconds)
                score.error = max(score.error, error)
                score.peak_bytes = worker.peak_resident_bytes()
            turns.append(turns.pop(0))


def peak_bytes_of(command: list[str], environment: Mapping[str, str] | None = None) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        # Watched as it runs, since the peak that wait4() reports starts from this process's own.
        while process.poll() is None:
            peak = max(peak, peak_resident_bytes(process.pid))
            time.sleep(0.001)
    if process.returncode != 0:
        raise BenchmarkError(f"{' '.join(command)} failed")
    return peak


def standalone_peak_bytes(case: Case) -> int:
    return peak_bytes_of([f"{PROGRAMS}/wootz", "bench", str(WOOTZ.file(case)), f"--threads={case.threads}"])


def balance(case: Case) -> dict[str, float]:
    described = subprocess.check_output([PROGRAMS / "wootz", "inspect", "--json", WOOTZ.file(case)])
    return dict(json.loads(described)["entries"][0]["balance"])


def export_or_reuse(case: Case) -> Facts:
    if not case.is_exported():
        say(case, "exporting")
        in_fresh_process(Case.export, case)
    return case.facts()


def race(case: Case, peers: Sequence[Contestant], reuse_peers: bool) -> Race:
    facts = export_or_reuse(case)
    wootz, dynamic = (compile_or_reuse(ours, case, may_reuse=False) for ours in (WOOTZ, DYNAMIC_WOOTZ))
    theirs = [compile_or_reuse(peer, case, reuse_peers) for peer in peers]
    alternate(case, [wootz, dynamic, *theirs], facts.expected)
    return Race(case.model, facts, wootz, dynamic, theirs, standalone_peak_bytes(case), balance(case))
