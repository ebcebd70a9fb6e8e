"""Replays the fuzzers' seeds and what they have found, in the ordinary build. `make fuzz` looks for more."""

import subprocess
from pathlib import Path

import pytest
from exports import COMMAND

from tests.fuzz.seeds import write_seeds

FUZZ = Path(__file__).parents[1] / "fuzz"


def outcomes(target, files):
    program = COMMAND.parents[1] / "fuzz" / target
    result = subprocess.run([program, *files], capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    return dict(zip((file.name for file in files), result.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("target", sorted(path.stem for path in FUZZ.glob("targets/*.cpp")))
def test_seeds_are_read_and_damage_does_no_harm(target, tmp_path):
    outcomes(target, sorted(FUZZ.glob(f"findings/{target}/*")))
    seeds = write_seeds(target, tmp_path)
    assert seeds
    assert outcomes(target, seeds) == {seed.name: "read" for seed in seeds}
    for seed in seeds:
        seed.write_bytes(seed.read_bytes()[: seed.stat().st_size // 3])
    assert "read" not in outcomes(target, seeds).values()


def test_a_misaligned_list_is_refused():
    name = "misaligned-shape"
    assert "a list is misaligned" in outcomes("package", [FUZZ / "findings/package" / name])[name]
