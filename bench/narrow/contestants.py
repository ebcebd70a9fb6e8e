"""Wootz and its peers in bfloat16 and int8. Every quantiser gets the same calibration samples."""

import logging
import tempfile
from abc import abstractmethod
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from bench.contestants import OnnxReader, OnnxRuntime, OpenVINO, Wootz, make_once
from bench.models import Case, Model


class NarrowWootz(Wootz):
    def __init__(self, precision: str, calibrated: bool = False) -> None:
        self.precision, self.calibrated = precision, calibrated
        self.name = f"wootz-{precision}" + ("-calibrated" if calibrated else "")
        self.title = f"Wootz, {'calibrated ' if calibrated else ''}{precision}"

    def file(self, case: Case) -> Path:
        return case.folder / f"{self.name}.wootz"

    def options(self, case: Case) -> list[str]:
        calibration = ["--calibration", str(write_calibration(case))] if self.calibrated else []
        return ["--precision", self.precision, *calibration]


def write_calibration(case: Case) -> Path:
    folder = case.folder / "calibration"
    folder.mkdir(exist_ok=True)
    for number, sample in enumerate(case.model.calibration()):
        np.savez(folder / f"{number}.npz", *sample)
    return folder


class DefaultOpenVINO(OpenVINO):
    name = "openvino-default"
    title = "OpenVINO, default"
    precision_hint = None


class Quantized(OnnxReader):
    """A peer that loads what its quantiser makes of the float32 ONNX file."""

    @abstractmethod
    def quantize(self, model: Model, source: Path, result: Path) -> None: ...

    def make_file(self, case: Case) -> Path:
        source = super().make_file(case)
        return make_once(self.file(case), lambda result: self.quantize(case.model, source, result))


class Nncf(Quantized, OpenVINO):
    name = "nncf"
    title = "OpenVINO, NNCF"
    precision_hint: str | None = None  # It applies to the operations that are not quantised.

    def version(self) -> str:
        return f"{super().version()} with NNCF {metadata.version('nncf')}"

    def file(self, case: Case) -> Path:
        return case.folder / f"nncf-{metadata.version('nncf')}.xml"

    def file_bytes(self, case: Case) -> int:
        return super().file_bytes(case) + self.file(case).with_suffix(".bin").stat().st_size

    def quantize(self, model: Model, source: Path, result: Path) -> None:
        import nncf
        import openvino

        nncf.set_log_level(logging.ERROR)
        quantized = nncf.quantize(
            openvino.Core().read_model(source),
            nncf.Dataset(model.calibration()),
            subset_size=model.calibration_samples,
            model_type=nncf.ModelType.TRANSFORMER if model.kind == "transformer" else None,
        )
        openvino.save_model(quantized, result)


class Float32Nncf(Nncf):
    name = "nncf-f32"
    title = "OpenVINO, NNCF and f32"
    precision_hint = "f32"


class QuantizedOnnxRuntime(Quantized, OnnxRuntime):
    @abstractmethod
    def run_quantizer(self, model: Model, graph: Any, result: Path) -> None: ...

    def file(self, case: Case) -> Path:
        return case.folder / f"{self.name}-{self.version()}.onnx"

    def quantize(self, model: Model, source: Path, result: Path) -> None:
        import onnx
        from onnxruntime.quantization import quant_pre_process

        with tempfile.NamedTemporaryFile(suffix=".onnx") as folded:
            quant_pre_process(source, folded.name, skip_symbolic_shape=True, skip_onnx_shape=True)
            graph = onnx.load(folded.name)
        # The quantiser transposes Gemm's weights, and then trips over their recorded shapes.
        graph.graph.ClearField("value_info")
        self.run_quantizer(model, graph, result)


class DynamicOnnxRuntime(QuantizedOnnxRuntime):
    name = "onnxruntime-dynamic"
    title = "ONNX Runtime, dynamic"

    def suits(self, model: Model) -> bool:
        return model.kind != "convnet"

    def run_quantizer(self, model: Model, graph: Any, result: Path) -> None:
        from onnxruntime.quantization import quantize_dynamic

        # Its dynamic convolution is slower than float32's.
        quantize_dynamic(graph, result, op_types_to_quantize=["MatMul", "Gather"], per_channel=True)


class StaticOnnxRuntime(QuantizedOnnxRuntime):
    name = "onnxruntime-static"
    title = "ONNX Runtime, static"

    def run_quantizer(self, model: Model, graph: Any, result: Path) -> None:
        from onnxruntime.quantization import QuantType, quantize_static

        names = [port.name for port in graph.graph.input]
        feeds = (dict(zip(names, sample, strict=True)) for sample in model.calibration())

        class Reader:
            def get_next(self) -> dict[str, Any] | None:
                return next(feeds, None)

        # A transformer's masks and residual stream do not survive a fixed scale.
        operators = ["MatMul", "Gemm", "Conv", "Gather"] if model.kind == "transformer" else None
        quantize_static(
            graph,
            result,
            Reader(),
            op_types_to_quantize=operators,
            per_channel=True,
            activation_type=QuantType.QUInt8,
        )


BFLOAT16_WOOTZ = NarrowWootz("bfloat16")
INT8_WOOTZ = NarrowWootz("int8")
CALIBRATED_WOOTZ = NarrowWootz("int8", calibrated=True)
DEFAULT_OPENVINO = DefaultOpenVINO()
INT8_PEERS = [Nncf(), Float32Nncf(), DynamicOnnxRuntime(), StaticOnnxRuntime()]
