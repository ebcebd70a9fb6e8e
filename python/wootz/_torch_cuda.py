"""What native code asks of PyTorch for CUDA tensors. It imports this once it has met one."""

import torch


def current_stream(gpu: int) -> int:
    # As in Inductor's code: torch.cuda.current_stream() takes microseconds.
    return torch._C._cuda_getCurrentRawStream(gpu)


def empty(shape: tuple[int, ...], dtype: str, gpu: int) -> torch.Tensor:
    """From PyTorch's own allocator, which ties it to the current stream."""
    return torch.empty(shape, dtype=getattr(torch, dtype), device=torch.device("cuda", gpu))


def view(whole: torch.Tensor, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> torch.Tensor:
    return whole.as_strided(shape, strides, whole.storage_offset() + offset)
