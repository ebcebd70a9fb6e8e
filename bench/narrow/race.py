"""One model's race in a narrow precision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bench.contestants import WOOTZ, Contestant, OnnxReader
from bench.measure import Score, alternate, compile_or_reuse, export_or_reuse, say
from bench.models import Case, Model
from bench.narrow.contestants import (
    BFLOAT16_WOOTZ,
    CALIBRATED_WOOTZ,
    DEFAULT_OPENVINO,
    INT8_PEERS,
    INT8_WOOTZ,
)
from bench.worker import Pace, in_fresh_process

PACE = Pace(rounds=5, warm_up_calls=1, fewest_calls=3, shortest_turn_seconds=0.15)


@dataclass(frozen=True)
class Precision:
    name: str
    ours: Sequence[Contestant]
    peers: Sequence[OnnxReader]
    rival: str  # What the README calls the peers.
    tolerance: float


PRECISIONS = [
    # With float32 as well, since that is Wootz's default as bfloat16 is OpenVINO's.
    Precision("bfloat16", [BFLOAT16_WOOTZ, WOOTZ], [DEFAULT_OPENVINO], "OpenVINO", 0.03),
    Precision("int8", [INT8_WOOTZ, CALIBRATED_WOOTZ], INT8_PEERS, "OpenVINO or ONNX Runtime", 0.15),
]


@dataclass(frozen=True)
class Race:
    model: Model
    flops: int
    ours: list[Score]
    peers: list[Score]
    file_bytes: dict[str, int]  # By the contestant's name.

    @property
    def fastest_peer(self) -> Score:
        return min(self.peers, key=lambda peer: peer.seconds)

    def speedup(self, index: int) -> float:
        """Of ours[index] over the fastest peer."""
        return self.ours[index].speedup_over(self.fastest_peer)

    def faults(self, tolerance: float) -> list[str]:
        """Some models magnify any rounding, so Wootz may also err twice as much as the most exact peer."""
        least = min(peer.error for peer in self.peers)
        limit = min(max(tolerance, 2 * least), 1)  # An output of zeros errs by 1.
        return [
            f"{score.contestant.title} is wrong on {self.model.title}: "
            f"its relative L2 error against eager is {score.error:.2g}, above {limit:.2g}"
            for score in self.ours
            if score.error >= limit
        ]


def prepare_peer(peer: OnnxReader, case: Case) -> None:
    if not peer.file(case).exists():
        say(case, f"preparing {peer.title}")
        in_fresh_process(peer.make_file, case)


def race(case: Case, precision: Precision, reuse_ours: bool) -> Race:
    facts = export_or_reuse(case)
    ours = [compile_or_reuse(contestant, case, reuse_ours) for contestant in precision.ours]
    peers = []
    for peer in precision.peers:
        if peer.suits(case.model):
            prepare_peer(peer, case)
            peers.append(Score(peer, compile_seconds=None))
    # A peer's error is reported whatever it is, and ours is judged beside theirs.
    alternate(case, [*ours, *peers], facts.expected, PACE, tolerance=math.inf)
    file_bytes = {score.contestant.name: score.contestant.file_bytes(case) for score in (*ours, *peers)}
    return Race(case.model, facts.flops, ours, peers, file_bytes)
