"""Many samples in one export, which is kept on disk."""

import dataclasses
import hashlib
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .samples import Sample

# Each sample is called from a file of this name, so that a refusal says which samples it is about.
SAMPLE_FILE = "opinfo_sample_"


@dataclasses.dataclass
class Batch:
    samples: list[Sample]
    path: Path


def flat_inputs(inputs: list[list[torch.Tensor]]) -> tuple[torch.Tensor, ...]:
    """The first is a spare, since a model that is given no tensor answers with NumPy's arrays."""
    return (torch.zeros(()), *(tensor for tensors in inputs for tensor in tensors))


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[0]


class Exporter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Why each sample that is in no batch cannot be exported, by its index.
        self.failures: dict[int, str] = {}

    def export(self, samples: list[Sample]) -> list[Batch]:
        if not samples:
            return []
        key = hashlib.sha256("\n".join(map(str, samples)).encode()).hexdigest()[:16]
        path, note = self._folder / f"{key}.pt2", self._folder / f"{key}.json"
        if not path.exists() and not note.exists():
            self._write(samples, path, note)
        if path.exists():
            return [Batch(samples, path)]
        failures = {int(index): reason for index, reason in json.loads(note.read_text()).items()}
        self.failures |= failures
        if failures:
            return self.export([sample for sample in samples if sample.index not in failures])
        return self.export_halves(samples)

    def export_halves(self, samples: list[Sample]) -> list[Batch]:
        middle = len(samples) // 2
        return self.export(samples[:middle]) + self.export(samples[middle:])

    def _write(self, samples: list[Sample], path: Path, note: Path) -> None:
        """Writes the export, or else a note of the samples that are known to be at fault."""
        self._folder.mkdir(parents=True, exist_ok=True)
        temporary = self._folder / f"{os.getpid()}.pt2"
        failures: dict[int, str] = {}
        try:
            inputs = [sample.inputs() for sample in samples]
            program = torch.export.export(_module(samples, inputs, failures), flat_inputs(inputs))
            program.example_inputs = None
            torch.export.save(program, temporary)
        except Exception as error:
            if len(samples) == 1:
                failures.setdefault(samples[0].index, first_line(error))
            temporary.write_text(json.dumps(failures))
            temporary.replace(note)
        else:
            temporary.replace(path)


def _module(
    samples: list[Sample], inputs: list[list[torch.Tensor]], failures: dict[int, str]
) -> torch.nn.Module:
    class Samples(torch.nn.Module):
        def forward(self, *flat: torch.Tensor) -> list[list[Any]]:
            rest = iter(flat[1:])
            results = []
            for sample, tensors in zip(samples, inputs, strict=True):
                try:
                    results.append(_caller(sample.index)(sample, [next(rest) for _ in tensors]))
                except Exception as error:
                    failures[sample.index] = first_line(error)
            if failures:
                raise RuntimeError("some samples cannot be traced")
            return results

    return Samples()


def _caller(index: int) -> Callable[[Sample, list[torch.Tensor]], list[Any]]:
    def forward(sample: Sample, inputs: list[torch.Tensor]) -> list[Any]:
        return sample.call(inputs)

    forward.__code__ = forward.__code__.replace(co_filename=f"{SAMPLE_FILE}{index}.py")
    return forward


def warm_up() -> None:
    """The first export imports much. Done before forking, that is paid once."""
    file = io.BytesIO()
    torch.export.save(torch.export.export(torch.nn.Softmax(0), (torch.zeros(2),)), file)
    torch.export.load(file)
