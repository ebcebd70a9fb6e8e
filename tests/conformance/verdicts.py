"""What became of an entry."""

import dataclasses
import enum
import json
from pathlib import Path


class Verdict(enum.Enum):
    """An entry has the last of these that any of its samples has."""

    NOT_EXPORTABLE = "not exportable"
    NATIVE = "right"
    FROM_PYTHON = "right from Python"
    ROUNDED_ONCE = "rounded once"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASHED = "crashed"

    def __lt__(self, other: "Verdict") -> bool:
        order = list(Verdict)
        return order.index(self) < order.index(other)


@dataclasses.dataclass
class Result:
    verdict: Verdict
    # Why the first sample with that verdict has it.
    reason: str = ""
    # How many samples have each verdict, by its text.
    samples: dict[str, int] = dataclasses.field(default_factory=dict)
    cpu_seconds: float = 0

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(dataclasses.asdict(self) | {"verdict": self.verdict.value}))

    @classmethod
    def read(cls, path: Path) -> "Result":
        fields = json.loads(path.read_text())
        return cls(**fields | {"verdict": Verdict(fields["verdict"])})
