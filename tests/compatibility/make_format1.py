"""How format1.wootz was made. Never run it again over that file: a later format gets a file of its own."""

import subprocess
import sys
import tempfile

import torch


class Add(torch.nn.Module):
    """Adds rows of a table to a total."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.arange(12.0).reshape(4, 3))
        self.register_buffer("total", torch.tensor([100.0, 200.0, 300.0]))
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        rows = self.get_buffer("table")[ids]
        self.get_buffer("total").add_(rows.sum(0))
        self.get_buffer("calls").add_(1)
        return rows


class Scale(Add):
    def forward(self, factor: torch.Tensor) -> torch.Tensor:
        torch._assert_async(factor > 0)
        return self.get_buffer("total") * factor


class Tour(torch.nn.Module):
    """Has what else a package can hold: a task with parts, a loop, and a size that depends on data."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        sums = (x.expand(48, 64) @ x.expand(64, 64)).sum(0)
        start = (torch.tensor(0), sums)
        _, doubled = torch.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v * 2), start)
        return doubled[doubled > 0].sum()


if __name__ == "__main__":
    command, output = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        shapes = ({0: torch.export.Dim("n", max=8)},)
        add = torch.export.export(Add(), (torch.tensor([0, 1]),), dynamic_shapes=shapes)
        torch.export.save(add, f"{folder}/add.pt2")
        torch.export.save(torch.export.export(Scale(), (torch.tensor(1.0),)), f"{folder}/scale.pt2")
        torch.export.save(torch.export.export(Tour(), (torch.ones(64),)), f"{folder}/tour.pt2")
        entries = [f"{name}={folder}/{name}.pt2" for name in ("add", "scale", "tour")]
        options = ["--strip", "--target", "x86-64,aarch64,cuda:sm_90", "-o", output]
        subprocess.run([command, "compile", *entries, *options], check=True)
