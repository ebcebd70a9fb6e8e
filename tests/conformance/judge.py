"""Exports, compiles and compares the samples of one entry."""

import collections
import re
from pathlib import Path
from typing import Any

import torch

import wootz

from .comparison import difference
from .exporting import SAMPLE_FILE, Batch, Exporter, first_line, flat_inputs
from .rounding import RoundingOnce
from .samples import Sample, samples_of
from .verdicts import Result, Verdict

_BATCH_SIZE = 100
_REFUSAL = re.compile(rf"^  (\S+) at \S*{SAMPLE_FILE}(\d+)\.py:\d+(: .*?)(?: \(\d+ times\))?$", re.MULTILINE)
# How Wootz owns up to a fault of its own.
_OUR_FAULT = re.compile("internal error|cannot build the kernels")


class Judge:
    def __init__(self, name: str, dtype: torch.dtype, cache: Path) -> None:
        self._dtype = dtype
        self._exporter = Exporter(cache / torch.__version__ / str(dtype).removeprefix("torch.") / name)
        self._samples = samples_of(name, dtype)
        self._expected: dict[int, list[Any]] = {}
        # The verdict on each sample and its reason, by the sample's index.
        self.findings: dict[int, tuple[Verdict, str]] = {}

    def export(self) -> list[Batch]:
        for sample in self._samples:
            try:
                inputs = sample.inputs()
                self._expected[sample.index] = [*sample.call(inputs), *inputs]
            except Exception as error:
                self._find(sample, Verdict.NOT_EXPORTABLE, f"PyTorch raises {first_line(error)}")
        samples = [sample for sample in self._samples if sample.index in self._expected]
        starts = range(0, len(samples), _BATCH_SIZE)
        return [batch for i in starts for batch in self._exporter.export(samples[i : i + _BATCH_SIZE])]

    def run(self, ways: list[Verdict]) -> Result:
        """`ways` are NATIVE, and perhaps FROM_PYTHON for the samples which that refuses."""
        batches = self.export()
        for way in ways:
            refused = []
            for batch in batches:
                self._try(batch, way)
                refused.append([s for s in batch.samples if self._verdict(s) is Verdict.REFUSED])
            if way is not ways[-1]:
                batches = [batch for samples in refused for batch in self._exporter.export(samples)]
        for index, reason in self._exporter.failures.items():
            self._find(self._samples[index], Verdict.NOT_EXPORTABLE, reason)

        findings = [finding for _, finding in sorted(self.findings.items())]
        assert len(findings) == len(self._samples)
        verdict, reason = max(findings, key=lambda f: f[0], default=(Verdict.NOT_EXPORTABLE, "no samples"))
        return Result(verdict, reason, dict(collections.Counter(verdict.value for verdict, _ in findings)))

    def _try(self, batch: Batch, way: Verdict) -> None:
        source = batch.path if way is Verdict.NATIVE else _load(batch)
        if source is None:
            return
        try:
            model = wootz.compile(source)
        except wootz.Error as error:
            return self._after_refusal(batch, way, str(error))
        inputs = [sample.inputs() for sample in batch.samples]
        try:
            results = model(*flat_inputs(inputs))
        except wootz.Error as error:
            if len(batch.samples) == 1 and (reason := _failure_in_pytorch(batch)):
                return self._find(batch.samples[0], Verdict.NOT_EXPORTABLE, reason)
            return self._narrow_down(batch, way, Verdict.WRONG, f"the call fails: {error}")
        for sample, tensors, outputs in zip(batch.samples, inputs, results, strict=True):
            self._compare(sample, [*outputs, *tensors], way)

    def _compare(self, sample: Sample, ours: list[Any], way: Verdict) -> None:
        problem = difference(sample, self._dtype, ours, self._expected[sample.index])
        if problem is None:
            return self._find(sample, way, "")
        inputs = sample.inputs()
        with RoundingOnce():
            expected = [*sample.call(inputs), *inputs]
        if difference(sample, self._dtype, ours, expected) is None:
            return self._find(sample, Verdict.ROUNDED_ONCE, "")
        self._find(sample, Verdict.WRONG, problem)

    def _after_refusal(self, batch: Batch, way: Verdict, message: str) -> None:
        """The samples that the message does not name may still be wrong."""
        if _OUR_FAULT.search(message):
            return self._narrow_down(batch, way, Verdict.CRASHED, message)
        reasons = {int(index): target + why for target, index, why in reversed(_REFUSAL.findall(message))}
        if not reasons:
            return self._narrow_down(batch, way, Verdict.REFUSED, message.replace(str(batch.path), "it"))
        for index, reason in reasons.items():
            self._find(self._samples[index], Verdict.REFUSED, reason)
        for rest in self._exporter.export([s for s in batch.samples if s.index not in reasons]):
            self._try(rest, way)

    def _narrow_down(self, batch: Batch, way: Verdict, verdict: Verdict, reason: str) -> None:
        if len(batch.samples) == 1:
            return self._find(batch.samples[0], verdict, " ".join(reason.split()))
        for half in self._exporter.export_halves(batch.samples):
            self._try(half, way)

    def _find(self, sample: Sample, verdict: Verdict, reason: str) -> None:
        is_fault = verdict in (Verdict.WRONG, Verdict.CRASHED)
        self.findings[sample.index] = verdict, f"{sample}: {reason}" if is_fault else reason

    def _verdict(self, sample: Sample) -> Verdict | None:
        return self.findings[sample.index][0] if sample.index in self.findings else None

    def details(self) -> list[str]:
        """A line for each sample that is not right."""
        return [
            f"{verdict.value}: {self._samples[index]}: {reason.removeprefix(f'{self._samples[index]}: ')}"
            for index, (verdict, reason) in sorted(self.findings.items())
            if reason
        ]


def _failure_in_pytorch(batch: Batch) -> str | None:
    """An export may assert what is false, and then has no answer to agree with."""
    if (program := _load(batch)) is None:
        return None
    module = program.module()
    try:
        module(*flat_inputs([sample.inputs() for sample in batch.samples]))
    except RuntimeError as error:
        return f"its export raises {first_line(error)}"
    return None


def _load(batch: Batch) -> torch.export.ExportedProgram | None:
    """The program as torch.export.export gave it."""
    try:
        program = torch.export.load(batch.path)
    except Exception:  # PyTorch cannot read all that it writes. Those samples stay refused.
        return None
    # Loading forgets where an input starts in its storage.
    inputs = flat_inputs([sample.inputs() for sample in batch.samples])
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for name, x in zip(program.graph_signature.user_inputs, inputs, strict=True):
        if x.layout == torch.strided and x.storage_offset():
            nodes[name].meta["val"] = nodes[name].meta["val"].fake_mode.from_tensor(x, static_shapes=True)
    return program
