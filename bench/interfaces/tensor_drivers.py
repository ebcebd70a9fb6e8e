"""What runs in the Python processes that take tensors. Each function imports only what it needs."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.contestants import Bind, Contestant, keep_freed_memory, on_session, on_torch_tensors
from bench.interfaces.driver import Prepare
from bench.models import Case, Model, load_module


def on_files(bind: Bind) -> Prepare:
    return lambda request: bind([np.load(each["path"]) for each in request["inputs"]])


def contestant(which: Contestant, case: Case) -> Prepare:
    return on_files(which.open(case))


def inference_session(onnx: Path) -> Prepare:
    import wootz

    return on_files(on_session(wootz.InferenceSession(onnx)))


def in_torch(function: Any, **compiling: Any) -> Prepare:
    """Through torch.compile, if it is given any arguments."""
    import torch

    keep_freed_memory()
    torch.set_grad_enabled(False)
    if compiling:
        function = torch.compile(function, dynamic=False, **compiling)
    return on_files(on_torch_tensors(function))


def compiled_by_wootz(model: Model, precision: str | None) -> Prepare:
    return in_torch(load_module(model), backend="wootz", options={"freeze": True, "precision": precision})


def compiled_by_inductor(model: Model, precision: str | None) -> Prepare:
    import torch
    from torch._inductor import config

    config.freezing = True
    module = load_module(model)
    if precision == "int8":
        from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

        quantize_(module, Int8DynamicActivationInt8WeightConfig())

    def forward(*inputs: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            return module(*inputs).float()

    return in_torch(forward, backend="inductor")


# driver.cpp has the same function.
def jitted() -> Prepare:
    import wootz

    block = wootz.jit(lambda x, y: wootz.layer_norm(wootz.gelu(x) * y) + x)
    return on_files(lambda inputs: partial(block, *inputs))


def block_in_torch(**compiling: Any) -> Prepare:
    from torch.nn.functional import gelu, layer_norm

    return in_torch(lambda x, y: layer_norm(gelu(x) * y, x.shape[-1:]) + x, **compiling)
