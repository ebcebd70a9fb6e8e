"""The patterns. Each takes a side n, and gives a function and its arguments, of about n * n elements."""

# ruff: noqa: E501  (A pattern is one line, so that the tables read as tables.)

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn, rand, randn, randperm
from torch.nn import functional as F

Build = Callable[[int], tuple[Any, ...]]


def integers(top: int, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.randint(top, shape, dtype=dtype)


def image(n: int, channels: int = 64, batch: int = 1) -> Tensor:
    return randn(batch, channels, n // 8, n // 8)


def volume(n: int, channels: int = 16) -> Tensor:
    return randn(1, channels, 8, n // 16, n // 16)


def grid(n: int) -> Tensor:
    return rand(1, n // 8, n // 8, 2) * 2.2 - 1.1


def heads(count: int, queries: int, keys: int, kv_count: int | None = None) -> tuple[Tensor, ...]:
    return randn(1, count, queries, 64), *(randn(1, kv_count or count, keys, 64) for _ in "kv")


def messages(n: int) -> tuple[Tensor, ...]:
    """A graph's nodes, the node at which each edge ends, and what the edges carry."""
    return randn(2 * n, 64), integers(2 * n, n * n // 64), randn(n * n // 64, 64)


def aggregate(how: str, include_self: bool = True) -> Callable[..., Tensor]:
    return lambda x, i, s: x.scatter_reduce(0, i[:, None].expand_as(s), s, how, include_self=include_self)


def bags(n: int, mode: str) -> tuple[Any, ...]:
    count = n * n // 32
    return nn.EmbeddingBag(20 * n, 64, mode=mode), integers(20 * n, count), torch.arange(0, count, 20)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


# fmt: off
POINTWISE: dict[str, Build] = {
    "add": lambda n: (torch.add, randn(n, n), randn(n, n)),
    "add a column": lambda n: (torch.add, randn(2 * n, n), randn(2 * n, 1)),
    "add a transpose": lambda n: (lambda a, b: a + b.T, randn(n, n), randn(n, n)),
    "scale 3 channels": lambda n: (lambda x, a, b: x * a + b, randn(n, n, 3), randn(3), randn(3)),
    "relu": lambda n: (torch.relu, randn(2 * n, n)),
    "clamp": lambda n: (lambda x: x.clamp(-1, 1), randn(2 * n, n)),
    "where": lambda n: (torch.where, rand(n, n) < 0.5, randn(n, n), randn(n, n)),
    "compare": lambda n: (torch.gt, randn(2 * n, n), randn(2 * n, n)),
    "masks": lambda n: (lambda a, b: a & ~b, rand(4 * n, n) < 0.5, rand(4 * n, n) < 0.5),
    "divide": lambda n: (torch.div, randn(n, n), rand(n, n) + 1),
    "remainder": lambda n: (torch.remainder, randn(n, n) * 9, rand(n, n) + 1),
    "integer division": lambda n: (torch.floor_divide, integers(10**6, n, n), integers(99, n, n) + 1),
    "add uint8": lambda n: (torch.add, *(integers(99, 4 * n, n, dtype=torch.uint8) for _ in "ab")),
    "bit shifts": lambda n: (lambda x: (x >> 4) ^ (x << 3), integers(10**6, n, n, dtype=torch.int32)),
    "uint8 to float": lambda n: (lambda x: x.float() / 255, integers(256, 2 * n, n, dtype=torch.uint8)),
    "to float16": lambda n: (lambda x: x.half(), randn(2 * n, n)),
    "quantise": lambda n: (lambda x: (x * 32).round().clamp(-128, 127).to(torch.int8), randn(n, n)),
    "bfloat16 swiglu": lambda n: (lambda a, b: F.silu(a) * b, randn(n, n).bfloat16(), randn(n, n).bfloat16()),
    "rope": lambda n: (rope, randn(16, n, 64), randn(n, 64), randn(n, 64)),
    "tril": lambda n: (torch.tril, randn(n, n)),
}

SPECIAL: dict[str, Build] = {
    "exp": lambda n: (torch.exp, randn(n, n)),
    "log": lambda n: (torch.log, rand(n, n) + 0.01),
    "tanh": lambda n: (torch.tanh, randn(n, n)),
    "sin": lambda n: (torch.sin, randn(n, n) * 9),
    "tan": lambda n: (torch.tan, rand(n, n)),
    "asin": lambda n: (torch.asin, rand(n, n)),
    "atan2": lambda n: (torch.atan2, randn(n, n), randn(n, n)),
    "pow": lambda n: (torch.pow, rand(n, n) + 0.1, randn(n, n)),
    "gelu": lambda n: (F.gelu, randn(n, n)),
    "mish": lambda n: (F.mish, randn(n, n)),
    "erfc": lambda n: (torch.erfc, randn(n, n)),
    "erfinv": lambda n: (torch.erfinv, rand(n, n) * 1.98 - 0.99),
    "lgamma": lambda n: (torch.lgamma, rand(n // 2, n) * 9 + 0.01),
    "digamma": lambda n: (torch.digamma, rand(n // 2, n) * 9 + 0.01),
    "float64 exp": lambda n: (torch.exp, randn(n // 2, n).double()),
    "float64 sin": lambda n: (torch.sin, randn(n // 2, n).double()),
}

REDUCTION: dict[str, Build] = {
    "sum of all": lambda n: (torch.sum, rand(4 * n, n)),
    "sum of rows": lambda n: (lambda x: x.sum(1), randn(4 * n, n)),
    "sum of 3 long rows": lambda n: (lambda x: x.sum(1), rand(3, n * n)),
    "sum of rows of 4": lambda n: (lambda x: x.sum(1), randn(n * n // 2, 4)),
    "sum of columns": lambda n: (lambda x: x.sum(0), randn(4 * n, n)),
    "sum of 8 long columns": lambda n: (lambda x: x.sum(0), rand(n * n // 2, 8)),
    "sum of a middle axis": lambda n: (lambda x: x.sum(1), randn(32, n, 96)),
    "mean of each channel": lambda n: (lambda x: x.mean((0, 2, 3)), image(n, 32, 8)),
    "bfloat16 sum": lambda n: (torch.sum, rand(4 * n, n).bfloat16()),
    "float64 sum": lambda n: (torch.sum, rand(2 * n, n).double()),
    "max of all": lambda n: (torch.max, randn(4 * n, n)),
    "aminmax of columns": lambda n: (lambda x: tuple(x.aminmax(dim=0)), randn(2 * n, n)),
    "argmax of all": lambda n: (torch.argmax, randn(n * n)),
    "argmax of rows": lambda n: (lambda x: x.argmax(1), randn(n, n)),
    "argmax of channels": lambda n: (lambda x: x.argmax(1), image(2 * n, 21)),
    "var of all": lambda n: (torch.var, randn(2 * n, n)),
    "std of columns": lambda n: (lambda x: x.std(0), randn(2 * n, n)),
    "norm of all": lambda n: (torch.linalg.vector_norm, randn(n, n)),
    "logsumexp": lambda n: (lambda x: x.logsumexp(1), randn(n, n)),
    "prod of rows": lambda n: (lambda x: x.prod(1), 1 + randn(2 * n, n) / 99),
    "any of rows": lambda n: (lambda x: x.any(1), rand(4 * n, n) < 1 / n),
    "count_nonzero": lambda n: (torch.count_nonzero, rand(4 * n, n) < 0.5),
    "mse_loss": lambda n: (F.mse_loss, randn(n, n), randn(n, n)),
    "cross_entropy": lambda n: (F.cross_entropy, randn(n // 4, 4 * n), integers(4 * n, n // 4)),
}

NORM: dict[str, Build] = {
    "softmax": lambda n: (lambda x: x.softmax(1), randn(n, n)),
    "softmax of one row": lambda n: (lambda x: x.softmax(0), randn(n * n // 4)),
    "softmax of columns": lambda n: (lambda x: x.softmax(0), randn(n, n)),
    "log_softmax of 10": lambda n: (lambda x: x.log_softmax(1), randn(n * n // 16, 10)),
    "layer_norm": lambda n: (nn.LayerNorm(n), randn(2 * n, n)),
    "rms_norm": lambda n: (nn.RMSNorm(n), randn(2 * n, n)),
    "batch_norm": lambda n: (nn.BatchNorm2d(64), image(n, batch=2)),
    "group_norm": lambda n: (nn.GroupNorm(8, 64), image(n)),
    "group_norm of one group": lambda n: (nn.GroupNorm(1, 64), image(n)),
    "instance_norm": lambda n: (nn.InstanceNorm2d(64), image(n)),
    "normalize channels": lambda n: (F.normalize, image(n)),
    "cosine_similarity": lambda n: (F.cosine_similarity, randn(n, n), randn(n, n)),
}

SCAN: dict[str, Build] = {
    "cumsum of rows": lambda n: (lambda x: x.cumsum(1), randn(n, n)),
    "cumsum of columns": lambda n: (lambda x: x.cumsum(0), randn(n, n)),
    "cumsum of one row": lambda n: (lambda x: x.cumsum(0), rand(n * n)),
    "cumsum of a mask": lambda n: (lambda x: x.cumsum(1), rand(n, n) < 0.5),
    "cumprod": lambda n: (lambda x: x.cumprod(1), 1 + randn(n, n) / 99),
    "cummax": lambda n: (lambda x: tuple(x.cummax(1)), randn(n // 2, n)),
    "logcumsumexp": lambda n: (lambda x: x.logcumsumexp(1), randn(n // 4, n)),
}

TRANSPOSE: dict[str, Build] = {
    "transpose": lambda n: (lambda x: x.T.contiguous(), randn(n, n)),
    "transpose bfloat16": lambda n: (lambda x: x.T.contiguous(), randn(n, n).bfloat16()),
    "transpose uint8": lambda n: (lambda x: x.T.contiguous(), integers(256, n, n, dtype=torch.uint8)),
    "to channels last": lambda n: (lambda x: x.permute(0, 2, 3, 1).contiguous(), image(n)),
    "to channels first": lambda n: (lambda x: x.permute(0, 3, 1, 2).contiguous(), randn(1, n // 8, n // 8, 64)),
}

LAYOUT: dict[str, Build] = {
    "clone": lambda n: (torch.clone, randn(2 * n, n)),
    "split heads": lambda n: (lambda x: x.transpose(1, 2).contiguous(), randn(2, n, 12, 64)),
    "pixels to planes": lambda n: (lambda x: x.permute(2, 0, 1).contiguous(), integers(256, n, n, 3, dtype=torch.uint8)),
    "patches": lambda n: (lambda x: x.view(3, n // 4, 4, n // 4, 4).permute(1, 3, 0, 2, 4).flatten(2), randn(3, n, n)),
    "pixel_shuffle": lambda n: (nn.PixelShuffle(2), image(n)),
    "cat rows": lambda n: (lambda a, b: torch.cat([a, b], 1), randn(n, n), randn(n, n // 2)),
    "stack pairs": lambda n: (lambda a, b: torch.stack([a, b], -1), randn(n, n), randn(n, n)),
    "every other": lambda n: (lambda x: x[::2, ::2].contiguous(), randn(2 * n, 2 * n)),
    "flip": lambda n: (lambda x: x.flip(1), randn(n, n)),
    "roll": lambda n: (lambda x: x.roll((3, 3), (0, 1)), randn(n, n)),
    "repeat_interleave": lambda n: (lambda x: x.repeat_interleave(4, 1), randn(n // 2, n)),
    "pad with zeros": lambda n: (nn.ZeroPad2d(2), image(n)),
    "pad by reflection": lambda n: (nn.ReflectionPad2d(3), image(n)),
    "pad by replication": lambda n: (nn.ReplicationPad2d(1), image(n)),
    "unfold": lambda n: (nn.Unfold(3, padding=1), image(n, 16)),
    "fold": lambda n: (nn.Fold(n // 8, 3, padding=1), randn(1, 16 * 9, (n // 8) ** 2)),
}

GATHER: dict[str, Build] = {
    "embedding": lambda n: (nn.Embedding(8 * n, 256), integers(8 * n, 4, n)),
    "embedding_bag sum": lambda n: bags(n, "sum"),
    "embedding_bag mean": lambda n: bags(n, "mean"),
    "embedding_bag max": lambda n: bags(n, "max"),
    "index_select columns": lambda n: (lambda x, i: x.index_select(1, i), randn(n, n), integers(n, n)),
    "gather in rows": lambda n: (lambda x, i: x.gather(1, i), randn(n, n), integers(n, n, n)),
    "gather in columns": lambda n: (lambda x, i: x.gather(0, i), randn(n, n), integers(n, n // 2, n)),
    "index by pairs": lambda n: (lambda x, i, j: x[i, j], randn(n, n), integers(n, n * n // 4), integers(n, n * n // 4)),
    "masked_select": lambda n: (torch.masked_select, randn(n // 2, n), rand(n // 2, n) < 0.5),
    "nonzero": lambda n: (torch.nonzero, rand(n, n) < 0.1),
    "one_hot": lambda n: (lambda i: F.one_hot(i, 100), integers(100, n * n // 128)),
}

SCATTER: dict[str, Build] = {
    "scatter_reduce amax": lambda n: (aggregate("amax"), *messages(n)),
    "scatter_reduce amin": lambda n: (aggregate("amin", include_self=False), *messages(n)),
    "scatter_reduce prod": lambda n: (aggregate("prod"), *messages(n)),
    "scatter_reduce mean": lambda n: (aggregate("mean", include_self=False), *messages(n)),
    "index_add": lambda n: (lambda x, i, s: x.index_add(0, i, s), *messages(n)),
    "index_reduce": lambda n: (lambda x, i, s: x.index_reduce(0, i, s, "amax"), *messages(n)),
    "index_copy": lambda n: (lambda x, i, s: x.index_copy(0, i, s), randn(n, n), randperm(n)[: n // 2], randn(n // 2, n)),
    "scatter in rows": lambda n: (lambda x, i, s: x.scatter(1, i, s), randn(n, n), rand(n, n).argsort(1), randn(n, n)),
    "scatter_add of a vector": lambda n: (lambda x, i, s: x.scatter_add(0, i, s), randn(n), integers(n, n * n), randn(n * n)),
    "index_put accumulating": lambda n: (lambda x, i, j, s: x.index_put((i, j), s, True), randn(n, n), integers(n, 99 * n), integers(n, 99 * n), randn(99 * n)),
    "bincount": lambda n: (torch.bincount, integers(n, n * n)),
    "histc": lambda n: (lambda x: x.histc(64, 0, 64), integers(64, n * n // 2) + 0.5),
}

SORTING: dict[str, Build] = {
    "sort rows": lambda n: (lambda x: tuple(x.sort(stable=True)), randn(n // 8, n)),
    "sort rows of 16": lambda n: (lambda x: tuple(x.sort(stable=True)), randn(n * n // 128, 16)),
    "sort one row": lambda n: (lambda x: tuple(x.sort(stable=True)), randn(n * n // 16)),
    "argsort int64": lambda n: (lambda x: x.argsort(stable=True), integers(10**9, n * n // 8)),
    "topk 5": lambda n: (lambda x: tuple(x.topk(5)), randn(n // 2, n)),
    "topk 100": lambda n: (lambda x: x.topk(100).values, randn(8, 48 * n)),
    "median of rows": lambda n: (lambda x: x.median(1).values, randn(32, 8 * n)),
    "kthvalue": lambda n: (lambda x: x.kthvalue(300, 1).values, randn(32, 8 * n)),
    "quantile": lambda n: (lambda x: x.quantile(0.9, 1), randn(16, 4 * n)),
    "unique": lambda n: (torch.unique, integers(5 * n, n * n // 4)),
    "searchsorted": lambda n: (torch.searchsorted, randn(4 * n).sort().values, randn(n * n // 16)),
}

PRODUCT: dict[str, Build] = {
    "dot": lambda n: (torch.dot, rand(2 * n * n), rand(2 * n * n)),
    "dots of rows": lambda n: (lambda a, b: torch.einsum("bd,bd->b", a, b), randn(n * n // 64, 128), randn(n * n // 64, 128)),
    "matrix by vector": lambda n: (torch.mv, randn(2 * n, 2 * n), randn(2 * n)),
    "vector by matrix": lambda n: (torch.matmul, randn(2 * n), randn(2 * n, 2 * n)),
    "bfloat16 vector by matrix": lambda n: (torch.matmul, randn(2 * n).bfloat16(), randn(2 * n, 2 * n).bfloat16()),
    "outer": lambda n: (torch.outer, randn(2 * n), randn(n)),
    "matmul": lambda n: (torch.matmul, randn(n // 2, n // 2), randn(n // 2, n // 2)),
    "matmul by a transpose": lambda n: (lambda a, b: a @ b.T, randn(n // 16, n), randn(n, n)),
    "gram of 8 columns": lambda n: (lambda x: x.T @ x, randn(n * n // 8, 8)),
    "points by 3 x 3": lambda n: (torch.matmul, randn(n * n // 4, 3), randn(3, 3)),
    "bmm of 4 x 4": lambda n: (torch.bmm, randn(n * n // 32, 4, 4), randn(n * n // 32, 4, 4)),
    "bmm": lambda n: (torch.bmm, randn(12, n // 4, 64), randn(12, 64, n // 4)),
    "linear": lambda n: (nn.Linear(n, n), randn(n // 8, n)),
    "linear to one output": lambda n: (nn.Linear(n, 1), randn(2 * n, n)),
    "bfloat16 linear": lambda n: (nn.Linear(n, n).bfloat16(), randn(n // 4, n).bfloat16()),
    "float64 matmul": lambda n: (torch.matmul, randn(n // 3, n // 2).double(), randn(n // 2, n // 4).double()),
    "int64 matmul": lambda n: (torch.matmul, integers(99, n // 8, n // 4), integers(99, n // 4, n // 8)),
    "int8 matmul": lambda n: (torch._int_mm, *(integers(99, n // 2, n // 2, dtype=torch.int8) for _ in "ab")),
    "cdist": lambda n: (torch.cdist, randn(n, 32), randn(n, 32)),
    "rfft": lambda n: (lambda x: torch.fft.rfft(x).abs(), randn(n // 2, n)),
}

CONVOLUTION: dict[str, Build] = {
    "conv2d 3 x 3": lambda n: (nn.Conv2d(32, 32, 3, padding=1), image(n, 32)),
    "conv2d 1 x 1": lambda n: (nn.Conv2d(64, 64, 1), image(n)),
    "conv2d stem": lambda n: (nn.Conv2d(3, 64, 7, 2, 3), image(2 * n, 3)),
    "conv2d of 32 groups": lambda n: (nn.Conv2d(128, 128, 3, padding=1, groups=32), image(n // 2, 128)),
    "conv1d": lambda n: (nn.Conv1d(128, 128, 5, padding=2), randn(1, 128, n)),
    "conv3d": lambda n: (nn.Conv3d(16, 16, 3, padding=1), volume(n)),
    "transposed conv2d": lambda n: (nn.ConvTranspose2d(64, 32, 4, 2, 1), image(n // 2)),
    "depthwise conv1d": lambda n: (nn.Conv1d(n, n, 4, padding=3, groups=n), randn(1, n, n // 2)),
    "depthwise conv2d": lambda n: (nn.Conv2d(64, 64, 3, padding=1, groups=64), image(n)),
    "depthwise conv3d": lambda n: (nn.Conv3d(32, 32, 5, padding=2, groups=32), volume(n // 2, 32)),
    "blur": lambda n: (nn.Conv2d(1, 1, 5, padding=2), randn(1, 1, n // 2, n // 2)),
}

ATTENTION: dict[str, Build] = {
    "attention": lambda n: (F.scaled_dot_product_attention, *heads(8, n // 4, n // 4)),
    "causal attention": lambda n: (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), *heads(4, n // 2, n // 2)),
    "attention of one query": lambda n: (F.scaled_dot_product_attention, *heads(16, 1, 2 * n)),
    "grouped attention of 4 queries": lambda n: (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, enable_gqa=True), *heads(16, 4, 2 * n, 4)),
}

RESAMPLING: dict[str, Build] = {
    "max_pool2d": lambda n: (nn.MaxPool2d(3, 2, 1), image(n)),
    "max_pool2d with indices": lambda n: (nn.MaxPool2d(2, return_indices=True), image(n)),
    "max_pool1d": lambda n: (nn.MaxPool1d(2), randn(4, n // 4, n)),
    "avg_pool2d": lambda n: (nn.AvgPool2d(3, 1, 1), image(n)),
    "avg_pool3d": lambda n: (nn.AvgPool3d(2), volume(n, 32)),
    "adaptive_avg_pool2d": lambda n: (nn.AdaptiveAvgPool2d(7), image(n)),
    "upsample nearest": lambda n: (nn.Upsample(scale_factor=2), image(n, 32)),
    "upsample bilinear": lambda n: (nn.Upsample(scale_factor=2, mode="bilinear"), image(n, 32)),
    "resize bicubic": lambda n: (nn.Upsample(n // 3, mode="bicubic"), image(4 * n, 3)),
    "resize with antialiasing": lambda n: (lambda x: F.interpolate(x, n // 5, mode="bilinear", antialias=True), image(6 * n, 3)),
    "grid_sample": lambda n: (lambda x, g: F.grid_sample(x, g, align_corners=False), image(n, 32), grid(n)),
    "grid_sample of 3 channels": lambda n: (lambda x, g: F.grid_sample(x, g, "bilinear", "border", True), image(3 * n, 3), grid(3 * n)),
}
# fmt: on

KINDS = {
    "pointwise": POINTWISE,
    "special": SPECIAL,
    "reduction": REDUCTION,
    "norm": NORM,
    "scan": SCAN,
    "transpose": TRANSPOSE,
    "layout": LAYOUT,
    "gather": GATHER,
    "scatter": SCATTER,
    "sorting": SORTING,
    "product": PRODUCT,
    "convolution": CONVOLUTION,
    "attention": ATTENTION,
    "resampling": RESAMPLING,
}
