"""Trains a small CNN on handwritten digits, and writes the two files that demo.py reads.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak,
from the UCI Machine Learning Repository (CC BY 4.0).
"""

import re
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).resolve().parent
HELD_OUT = 360
EPOCHS = 20


def block(channels: int, filters: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.BatchNorm2d(filters))


class Digits(nn.Module):
    """From images [batch, 1, 8, 8] with pixels in [0, 1], to logits [batch, 10]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(1, 32)
        self.residual = block(32, 32)
        self.wide = block(32, 64)
        self.head = nn.Linear(64, 10)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = self.stem(images).relu()
        x = (x + self.residual(x)).relu()
        x = self.wide(nn.functional.max_pool2d(x, 2)).relu()
        logits: torch.Tensor = self.head(x.mean((2, 3)))
        return logits


def train(images: torch.Tensor, labels: torch.Tensor) -> Digits:
    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.split(torch.randperm(len(images)), 32):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(images[batch]), labels[batch]))
            optimizer.step()
        schedule.step()
    return model.eval()


def export(model: Digits, example: torch.Tensor) -> torch.export.ExportedProgram:
    batch = torch.export.Dim("batch", max=4096)
    program = torch.export.export(model, (example,), dynamic_shapes={"images": {0: batch}})
    # Stack traces hold absolute paths, which mean nothing on another machine.
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(
                r'(?<=File ")[^"]*/(?=site-packages/|examples/digits/)', "", trace
            )
    return program


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    order = torch.randperm(len(data.target))
    images = torch.tensor(data.images / 16, dtype=torch.float32).unsqueeze(1)[order]
    labels = torch.tensor(data.target)[order]
    model = train(images[HELD_OUT:], labels[HELD_OUT:])

    images, labels = images[:HELD_OUT], labels[:HELD_OUT]
    with torch.no_grad():
        logits = model(images)
    torch.export.save(export(model, images[:2].clone()), HERE / "model.pt2")
    np.savez_compressed(
        HERE / "recorded.npz", images=images.numpy(), labels=labels.numpy(), logits=logits.numpy()
    )
    print(f"{(logits.argmax(1) == labels).sum()} of {HELD_OUT} held-out digits are right")


if __name__ == "__main__":
    main()
