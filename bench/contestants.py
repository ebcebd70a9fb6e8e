"""Wootz and its peers, each at its best setting.

Every method runs in a fresh process and imports only what it needs, so that nobody is charged for the
memory of another's library.
"""

import ctypes
import os
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from bench.models import Case, Model, Tensor, load_module

PROGRAMS = Path(__file__).resolve().parent.parent / "build" / "bin"

Run = Callable[[], Tensor]
Bind = Callable[[list[Tensor]], Run]  # Gives a function that runs a model on what those arrays then hold.


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def keep_freed_memory() -> None:
    """Otherwise glibc maps each of PyTorch's large results afresh, and page faults take most of its time."""
    trim_threshold, mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)


def compile_cold(source: Path, package: Path, *options: str, **environment: str) -> float:
    """Gives the seconds that `wootz compile` takes with an empty cache."""
    command = [f"{PROGRAMS}/wootz", "compile", str(source), "-o", str(package), "--target=native", *options]
    package.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | environment | {"WOOTZ_CACHE_DIR": cache}
        return seconds_of(lambda: subprocess.check_output(command, env=environment))


def on_torch_tensors(function: Callable[..., Any]) -> Bind:
    import torch

    def bind(arrays: list[Tensor]) -> Run:
        inputs = [torch.from_numpy(array) for array in arrays]
        return lambda: function(*inputs).numpy()

    return bind


def on_session(session: Any) -> Bind:
    """Of ONNX Runtime's interface."""

    def bind(arrays: list[Tensor]) -> Run:
        feed = {port.name: array for port, array in zip(session.get_inputs(), arrays, strict=True)}
        return lambda: session.run(None, feed)[0]

    return bind


class Contestant(ABC):
    name: str
    title: str
    distribution: str  # On PyPI.

    def version(self) -> str:
        return metadata.version(self.distribution)

    @abstractmethod
    def compile(self, case: Case) -> float | None:
        """Makes what open() needs. Gives the seconds of a cold compile, if there is such a thing."""

    @abstractmethod
    def open(self, case: Case) -> Bind: ...

    def load(self, case: Case) -> Run:
        return self.open(case)(case.inputs)

    def file(self, case: Case) -> Path:
        """What open() reads."""
        return case.exported

    def file_bytes(self, case: Case) -> int:
        return self.file(case).stat().st_size

    def suits(self, model: Model) -> bool:
        return True


class Wootz(Contestant):
    name = "wootz"
    title = "Wootz"

    def version(self) -> str:
        return subprocess.check_output([PROGRAMS / "wootz", "--version"], text=True).split()[-1]

    def source(self, case: Case) -> Path:
        return case.exported

    def file(self, case: Case) -> Path:
        return self.source(case).with_suffix(".wootz")

    def options(self, case: Case) -> list[str]:
        return []

    def compile(self, case: Case) -> float:
        return compile_cold(self.source(case), self.file(case), *self.options(case))

    def open(self, case: Case) -> Bind:
        import wootz

        wootz.set_threads(case.threads)
        model = wootz.load(self.file(case))
        return lambda inputs: lambda: model(*inputs)


class DynamicWootz(Wootz):
    name = "wootz-dynamic"
    title = "Wootz, dynamic"

    def source(self, case: Case) -> Path:
        return case.exported_dynamic


class Eager(Contestant):
    name = "eager"
    title = "PyTorch eager"
    distribution = "torch"

    def compile(self, case: Case) -> None:
        return None

    def open(self, case: Case) -> Bind:
        import torch

        torch.set_num_threads(case.threads)
        module = torch.inference_mode()(load_module(case.model).to(memory_format=torch.channels_last).forward)
        return on_torch_tensors(module)


class AOTInductor(Contestant):
    name = "aotinductor"
    title = "AOTInductor"
    distribution = "torch"

    def file(self, case: Case) -> Path:
        # The thread count is part of the generated code.
        return case.folder / f"aotinductor-{case.threads}.pt2"

    def compile(self, case: Case) -> float:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
            import torch
            from torch._inductor import aoti_compile_and_package

            def compile_to(path: str, program: torch.export.ExportedProgram) -> None:
                with torch.no_grad():
                    aoti_compile_and_package(program, package_path=path, inductor_configs={"freezing": True})

            torch.set_num_threads(case.threads)
            # A tiny model pays for the one-time set-up: probing the compiler and precompiling headers.
            compile_to(f"{cache}/tiny.pt2", torch.export.export(torch.nn.Tanh(), (torch.ones(64),)))
            program = torch.export.load(case.exported)
            return seconds_of(lambda: compile_to(str(self.file(case)), program))

    def open(self, case: Case) -> Bind:
        import torch
        from torch._inductor import aoti_load_package

        torch.set_num_threads(case.threads)
        return on_torch_tensors(aoti_load_package(str(self.file(case))))


def make_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Has `make` write the file if it is missing. An interrupted run leaves none."""
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(Path(folder, path.name))
            # Files that belong with it go first.
            for made in sorted(Path(folder).iterdir(), key=lambda made: made.name == path.name):
                made.replace(path.with_name(made.name))
    return path


class OnnxReader(Contestant):
    """A peer that compiles an ONNX file as it loads it."""

    def onnx(self, case: Case) -> Path:
        return case.folder / f"onnxscript-{metadata.version('onnxscript')}.onnx"

    def file(self, case: Case) -> Path:
        return self.onnx(case)

    def make_file(self, case: Case) -> Path:
        def convert(path: Path) -> None:
            import torch

            torch.onnx.export(torch.export.load(case.exported), f=path, external_data=False, verbose=False)

        return make_once(self.onnx(case), convert)

    def compile(self, case: Case) -> float:
        self.make_file(case)
        import_module(self.distribution)
        return seconds_of(lambda: self.load(case))


class OnnxRuntime(OnnxReader):
    name = distribution = "onnxruntime"
    title = "ONNX Runtime"

    def open(self, case: Case) -> Bind:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = case.threads
        return on_session(onnxruntime.InferenceSession(self.file(case), options, ["CPUExecutionProvider"]))


class OpenVINO(OnnxReader):
    name = distribution = "openvino"
    title = "OpenVINO"
    precision_hint: str | None = "f32"

    def open(self, case: Case) -> Bind:
        import openvino

        settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": case.threads}
        if self.precision_hint:
            settings["INFERENCE_PRECISION_HINT"] = self.precision_hint
        if case.cache:
            settings["CACHE_DIR"] = str(case.cache)
        request = openvino.Core().compile_model(self.file(case), "CPU", settings).create_infer_request()
        return lambda inputs: lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


WOOTZ = Wootz()
DYNAMIC_WOOTZ = DynamicWootz()
PEERS = [Eager(), AOTInductor(), OnnxRuntime(), OpenVINO()]

# The benchmark reports to nobody but its user. NNCF_CI is NNCF's switch for that.
os.environ.update(
    OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1"
)
