"""A small model that reaches every kind of kernel, for tests that cannot afford to build many."""

import torch
import torch.nn.functional as F
from exports import assert_same, random
from torch.export import Dim


class EveryKernel(torch.nn.Module):
    """No size is a multiple of a vector, and the large ones are cut into several tasks."""

    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.table = torch.nn.Embedding(11, 70)
        self.qkv = torch.nn.Linear(70, 210)
        self.norm = torch.nn.LayerNorm(70)
        self.convolution = torch.nn.Conv2d(3, 22, 3, padding=1)
        self.depthwise = torch.nn.Conv2d(22, 22, 3, padding=1, groups=22)
        self.narrow = torch.nn.ModuleList(torch.nn.Linear(70, 70).to(t) for t in (torch.half, torch.bfloat16))
        self.register_buffer("total", torch.ones(70))
        self.register_buffer("is_odd", torch.arange(70) % 2 == 1)
        self.requires_grad_(False)

    def forward(self, ids, image, x):
        q, k, v = self.qkv(self.table(ids)).view(1, -1, 3, 2, 35).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(-1, 70)
        self.total.add_(attended.mean(0))
        size = x.abs()
        whole = x.clamp(-99, 99).nan_to_num().int()
        return (
            self.norm(attended),
            attended.softmax(-1),
            self.total * 2,
            *(F.linear(attended, layer.weight.float()) for layer in self.narrow),
            F.max_pool2d(self.depthwise(self.convolution(image).relu()), 2),
            *(f(x) for f in (torch.exp, torch.erf, torch.tanh, torch.sin, torch.cos, torch.sigmoid, F.gelu)),
            *(f(x) for f in (torch.floor, torch.ceil, torch.round, torch.trunc)),
            *(f(size) for f in (torch.sqrt, torch.log, torch.log1p)),
            size ** x.cos(),
            x.fmod(0.7),
            x.double().exp(),
            x.half(),
            x.bfloat16(),
            x.half().tanh() * 2,
            (x.bfloat16() * 3).float(),
            (x > 0) & (x < 2),
            whole // (ids[0].int() + 1),
            # Masks of every width become numbers, one of them after a trip through memory.
            *((whole.to(t) > 1).float() for t in (torch.int8, torch.uint8, torch.int16, torch.int64)),
            whole.to(torch.int8).bool().sum(),
            torch.where(self.is_odd, attended, 0) + self.is_odd,
        )

    def save(self, path):
        program = torch.export.export(self, inputs(9), dynamic_shapes=({0: Dim.DYNAMIC}, None, None))
        torch.export.save(program, path)
        return path


def inputs(length):
    edges = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-6, 65520.0, torch.inf, -torch.inf, torch.nan]
    x = torch.cat([torch.tensor(edges), random(40_001) * 3])
    return torch.arange(length) * 7 % 11, random(2, 3, 13, 13), x


def check(runner, path, seed=0):
    """Compares a series of calls with PyTorch. One has an index out of range, and must change no state."""
    _, *rest = inputs(0)
    calls = [inputs(150), (torch.tensor([3, 11, 2]), *rest), inputs(7)]
    first, failure, last = runner.run(path, calls, threads=3)
    reference = EveryKernel(seed)
    # With AVX-512, oneDNN's GELU of infinity is NaN. PyTorch's own is infinity everywhere.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        assert_same([first, last], [reference(*calls[0]), reference(*calls[2])])
    assert failure.status == "CHECK_FAILED" and "index 11" in failure.message
