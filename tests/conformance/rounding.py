"""Eager mode, but with every operator on 16-bit floats computed in float32 and rounded once."""

from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

HALVES = (torch.float16, torch.bfloat16)

# Nearly all of PyTorch's kernels work like that. These round their sums, statistics, coordinates or weights
# on the way, in an order that depends on the device.
ROUND_INSIDE = {
    "_adaptive_avg_pool3d",
    "_batch_norm_with_update",
    "_native_batch_norm_legit",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_unsafe_masked_index_put_accumulate",
    "convolution",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "index_reduce",
    "native_batch_norm",
    "native_layer_norm",
    "nll_loss2d_forward",
    "nll_loss_forward",
    "upsample_bicubic2d",
    "upsample_linear1d",
    "upsample_trilinear3d",
}


def _is_half(leaf: Any) -> bool:
    return getattr(leaf, "dtype", leaf) in HALVES


def _widened(leaf: Any) -> Any:
    if not _is_half(leaf):
        return leaf
    return leaf.float() if isinstance(leaf, torch.Tensor) else torch.float32


class RoundingOnce(TorchDispatchMode):
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        leaves, nesting = pytree.tree_flatten((args, kwargs or {}))
        halves = [getattr(leaf, "dtype", leaf) for leaf in leaves if _is_half(leaf)]
        if not halves or operator.overloadpacket.__name__ not in ROUND_INSIDE:
            return operator(*args, **(kwargs or {}))
        wide = [_widened(leaf) for leaf in leaves]
        args, kwargs = pytree.tree_unflatten(wide, nesting)
        results = operator(*args, **kwargs)
        for narrow, written in zip(leaves, wide, strict=True):  # Such as running statistics.
            if isinstance(narrow, torch.Tensor) and not narrow.equal(written.to(narrow.dtype)):
                narrow.copy_(written)
        return pytree.tree_map_only(
            torch.Tensor, lambda x: x.to(halves[0]) if x.dtype == torch.float32 else x, results
        )
