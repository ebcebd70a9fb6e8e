"""The features that take tensors: exports, ONNX files and the JIT."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.contestants import WOOTZ, Contestant, Eager, OnnxReader, OnnxRuntime, OpenVINO, compile_cold
from bench.interfaces import tensor_drivers as drivers
from bench.interfaces.driver import Open, Prepare, Request
from bench.interfaces.models import DISTILBERT, REGNET, DynamicCase
from bench.interfaces.race import SIZES, Entrant, Field, Job
from bench.interfaces.sessions import as_command, in_native, in_python
from bench.measure import TOLERANCE, export_or_reuse, relative_error
from bench.models import DATA, Case, Model, Tensor, numbers
from bench.narrow.race import Precision, prepare_peer
from bench.worker import in_fresh_process

FLOAT32_PEERS = [OpenVINO(), OnnxRuntime()]
ANY_SENSE = 1  # The error of an output of zeros. A narrow peer's may be anything less.


def exported(model: Model, peers: Sequence[OnnxReader], threads: int) -> Case:
    export_or_reuse(case := DynamicCase(model, threads, DATA))
    for peer in peers:
        prepare_peer(peer, case)
    return case


def python(title: str, open: Open, build_seconds: float = 0) -> Entrant:
    return Entrant(title, in_python(lambda _: open), build_seconds)


def as_peer(peer: Contestant, case: Case, driver: Callable[..., Prepare] = drivers.contestant) -> Entrant:
    start = in_python(lambda place: partial(driver, peer, replace(case, cache=place.folder / "peer")))
    return Entrant(peer.title, start)


def compute(open: Open, request: Request) -> Tensor:
    return np.asarray(open()(request)(), np.float32).ravel()


def compared_job(
    request: Request, reference: Open, ours: float = TOLERANCE, theirs: float = TOLERANCE
) -> Job:
    """With the relative L2 errors that we and the peers may have."""
    expected = in_fresh_process(compute, reference, request)

    def fault(result: bytes, is_peer: bool) -> str | None:
        error = relative_error(np.frombuffer(result, np.float32), expected)
        return None if error <= (theirs if is_peer else ours) else f"its relative L2 error is {error:.2g}"

    return Job(request, fault)


def tensor_jobs(
    inputs: dict[str, list[Tensor]], folder: Path, reference: Open, *tolerances: float
) -> Callable[[str, int], Job]:
    jobs = {}
    for size, arrays in inputs.items():
        files = [{"path": f"{folder}/{size}-{i}.npy", "shape": x.shape} for i, x in enumerate(arrays)]
        for file, array in zip(files, arrays, strict=True):
            np.save(str(file["path"]), array)
        jobs[size] = compared_job({"inputs": files}, reference, *tolerances)
    return lambda size, _: jobs[size]


def model_jobs(
    case: Case, shapes: list[tuple[int, ...]], folder: Path, *tolerances: float
) -> Callable[[str, int], Job]:
    inputs = {size: case.model.make_inputs(shape, 0) for size, shape in zip(SIZES, shapes, strict=True)}
    return tensor_jobs(inputs, folder, partial(drivers.contestant, Eager(), case), *tolerances)


def run_arguments(
    package: Path, request: Request, folder: Path
) -> tuple[list[object], Callable[[str], object]]:
    inputs = [word for each in request["inputs"] for word in ("-i", each["path"])]
    return ["run", package, *inputs, "-o", folder], lambda _: np.load(next(folder.glob("*.npy")))


def package_rows(
    package: Path, build_seconds: float, in_python: dict[Entrant, list[Entrant]], peers: list[Entrant]
) -> dict[Entrant, list[Entrant]]:
    command = Entrant("Command", as_command(partial(run_arguments, package)), build_seconds)
    return {
        command: [peer.for_each_call() for peer in peers],
        **in_python,
        **{Entrant(name, in_native(name, "run", package), build_seconds): peers for name in ("C++", "C")},
    }


def export(precision: Precision | None, threads: int, folder: Path) -> Field:
    ours, theirs = (precision.ours[0], precision.peers) if precision else (WOOTZ, FLOAT32_PEERS)
    case = exported(DISTILBERT, theirs, threads)
    build_seconds = ours.compile(case) or 0
    peers = [as_peer(peer, case) for peer in theirs]
    name = precision.name if precision else None
    in_python = {
        python("Python", partial(drivers.contestant, ours, case), build_seconds): peers,
        python("`torch.compile`", partial(drivers.compiled_by_wootz, case.model, name)): [
            python("Inductor", partial(drivers.compiled_by_inductor, case.model, name))
        ],
    }
    tolerances = (precision.tolerance, ANY_SENSE) if precision else ()
    jobs = model_jobs(case, [(1, 23), (11, 117)], folder, *tolerances)
    return Field(package_rows(ours.file(case), build_seconds, in_python, peers), jobs)


def onnx_file(threads: int, folder: Path) -> Field:
    case = exported(REGNET, FLOAT32_PEERS, threads)
    onnx, package = FLOAT32_PEERS[0].file(case), folder / "model.wootz"
    peers = [as_peer(peer, case) for peer in FLOAT32_PEERS]
    in_python = {python("Python", partial(drivers.inference_session, onnx)): peers}
    jobs = model_jobs(case, [(1, 3, 136, 168), (9, 3, 232, 248)], folder)
    return Field(package_rows(package, compile_cold(onnx, package), in_python, peers), jobs)


def jit(threads: int, folder: Path) -> Field:
    shapes = zip(SIZES, [(7, 300), (3100, 1500)], strict=True)
    inputs = {size: [*numbers(shape, 0), *numbers(shape, 1)] for size, shape in shapes}
    inductor = python("Inductor", partial(drivers.block_in_torch, backend="inductor"))
    peers = [inductor, python("PyTorch eager", drivers.block_in_torch)]
    rows = {
        python("Python", drivers.jitted): peers,
        python("`torch.compile`", partial(drivers.block_in_torch, backend="wootz")): [inductor],
        Entrant("C++", in_native("C++", "jit")): peers,
    }
    return Field(rows, tensor_jobs(inputs, folder, drivers.block_in_torch))
