"""Where a model is to run."""

import importlib.util
import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, Union

from . import _native
from ._native import Error
from ._warnings import FallbackWarning

if TYPE_CHECKING:
    import torch

Device: TypeAlias = Union[str, "torch.device"]


@dataclass(frozen=True)
class Placement:
    """The device options of wootz.compile, which are checked at once. It can be pickled."""

    device: str = "cpu"
    gpu_memory: int | str | None = None
    gpu_layers: int | None = None
    tf32: bool = False

    def __post_init__(self) -> None:
        self.request()

    def request(self) -> _native.DeviceRequest:
        memory = self.gpu_memory
        if not isinstance(self.tf32, bool):
            raise Error(f"tf32 must be True or False, not {self.tf32!r}")
        if self.device == "cpu" and (memory is not None or self.gpu_layers is not None or self.tf32):
            raise Error("gpu_memory, gpu_layers and tf32 are for a GPU; give device='cuda' or 'auto' too")
        return _native.DeviceRequest(
            self.device,
            _native.parse_byte_size(memory) if isinstance(memory, str) else _count("gpu_memory", memory),
            _count("gpu_layers", self.gpu_layers),
            self.tf32,
        )

    def report(self, outcome: tuple[str, str, str], stacklevel: int) -> str:
        """Warns of what runs on the CPU without having been asked to. Gives the name of the device."""
        device, fallback, cpu_steps = outcome
        is_limited = self.gpu_memory is not None or self.gpu_layers is not None
        if notice := fallback or ("" if is_limited else cpu_steps):
            warnings.warn(f"Wootz: {notice}", FallbackWarning, stacklevel=stacklevel + 1)
        return device


def device_name(device: object) -> str:
    """From a name or a torch.device."""
    if not isinstance(device, str) and (type(device).__module__, type(device).__name__) != (
        "torch",
        "device",
    ):
        raise Error(f"device must be 'cpu', 'cuda', 'cuda:N', 'auto' or a torch.device, not {device!r}")
    return str(device)


def _count(what: str, value: object) -> int | None:
    if value is None or (isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 2**63):
        return value
    raise Error(f"{what} must be a whole number that is not negative, not {value!r}")


def add_nvidia_packages() -> None:
    """Lets native code find NVRTC and cuBLASLt where pip puts them, for CUDA 13 and for CUDA 12."""
    spec = importlib.util.find_spec("nvidia")
    for root in (spec and spec.submodule_search_locations) or ():
        for package in ("cu13", "cuda_nvrtc", "cublas"):
            _native.add_library_folder(os.fsencode(os.path.abspath(os.path.join(root, package, "lib"))))
