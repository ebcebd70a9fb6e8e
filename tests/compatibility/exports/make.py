"""Saves an export with the installed PyTorch, named after that release, in the folder that is given."""

import re
import sys
from pathlib import Path

import torch


class Sample(torch.nn.Module):
    """Has each thing that an archive stores in a way of its own."""

    def __init__(self) -> None:
        super().__init__()
        table = torch.arange(24.0).reshape(6, 4) / 16
        self.rows = torch.nn.Parameter(table[2:5])
        self.table = torch.nn.Parameter(table)
        self.turned = torch.nn.Parameter((torch.arange(16.0).reshape(4, 4) / 8).T)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("halves", torch.tensor([1, 2, 3], dtype=torch.bfloat16), persistent=False)
        self.mask = torch.tensor([False, True, False])

    def forward(self, ids: torch.Tensor, *, scale: torch.Tensor) -> dict[str, torch.Tensor]:
        with torch.no_grad():
            calls = self.get_buffer("calls").add_(1)
        x = self.table[ids] @ self.turned @ self.rows.T * self.get_buffer("halves") + calls
        x = torch.cond(scale > 0, torch.sin, torch.cos, (x / ids.shape[0],))
        return {"scores": x.masked_fill(self.mask, -torch.inf)}


if __name__ == "__main__":
    shapes = {"ids": {0: torch.export.Dim("n", max=8)}, "scale": None}
    inputs = (torch.tensor([0, 1]),), {"scale": torch.tensor(1.0)}
    program = torch.export.export(Sample(), *inputs, dynamic_shapes=shapes)
    # Without the folders of the machine that made it.
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            if trace := node.meta.get("stack_trace"):
                node.meta["stack_trace"] = re.sub(r'File "[^"]*/', 'File "', trace)
    torch.export.save(program, Path(sys.argv[1]) / f"torch-{torch.__version__.partition('+')[0]}.pt2")
