"""What OpInfo does not reach of the layers: dynamic sizes, special values, recurrent layers and autocast."""

import math

import pytest
import torch
import torch.nn.functional as F
from exports import both_forms, check, export, random
from torch import nn
from torch.export import Dim
from torch.export._patches import register_lstm_while_loop_decomposition

import wootz

HEIGHT, WIDTH = Dim("height", min=6, max=200), Dim("width", min=6, max=200)


def test_resizing_with_dynamic_sizes():
    def model(x, grid):
        resized = [
            F.interpolate(x, size=(7, 9), mode=mode, antialias=antialias)
            for mode in ("bilinear", "bicubic")
            for antialias in (False, True)
        ]
        return (
            resized,
            F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True),
            F.interpolate(x, size=(7, 9), mode="nearest-exact"),
            F.grid_sample(x, grid, padding_mode="reflection", align_corners=False),
        )

    grid = random(2, 3, 4, 2)
    sizes = [(random(2, 3, *size), grid) for size in [(8, 11), (7, 9), (6, 31)]]
    check(model, *sizes[0], also=sizes[1:], dynamic=[{2: HEIGHT, 3: WIDTH}, None], atol=2e-5, rtol=1e-5)


def test_a_scale_factor_that_keeps_or_doubles_a_size():
    def model(*images):
        return [
            F.interpolate(x, scale_factor=(1.1, 2.1), mode=mode)
            for x in images
            for mode in ("nearest", "nearest-exact", "bilinear")
        ]

    check(model, random(1, 2, 9, 9), random(1, 2, 9, 70))


def test_windows_with_dynamic_sizes():
    def model(x, weight, cube):
        columns = F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=(1, 2))
        return (
            F.conv_transpose2d(x, weight, stride=(2, 3), padding=(1, 0), output_padding=(1, 2), groups=2),
            F.conv_transpose2d(x, weight, stride=2, dilation=(3, 2)),
            F.conv3d(x[:, None], cube, stride=(2, 1, 1), padding=1),
            F.fold(columns, x.shape[2:], (2, 3), dilation=(2, 1), padding=1, stride=(1, 2)),
            F.max_pool2d(x, 3, 2, 1, return_indices=True),
            F.adaptive_max_pool2d(x, (3, 4), return_indices=True),
            [F.pad(x, (2, -1, -2, 3), mode) for mode in ("reflect", "replicate", "circular")],
        )

    weights = random(4, 3, 3, 2), random(2, 1, 2, 3, 3)
    sizes = [(random(batch, 4, *size), *weights) for batch, *size in [(2, 8, 11), (1, 7, 9), (3, 12, 10)]]
    check(model, *sizes[0], also=sizes[1:], dynamic=[dict.fromkeys((0, 2, 3), Dim.DYNAMIC), None, None])


def test_special_values_stay_in_their_windows():
    def model(x, weight):
        return (
            F.max_pool2d(x, 3, 2, 1, return_indices=True),
            F.adaptive_max_pool2d(x, 3, return_indices=True),
            F.conv_transpose2d(x, weight, stride=2),
            F.interpolate(x, size=3, mode="bilinear", antialias=True),
        )

    x = random(1, 2, 7, 7).round()
    x[0, 0, :3, :3] = -math.inf
    x[0, 1, 0, :2] = math.nan
    check(model, x, random(2, 2, 3, 3))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.LSTM(5, 6, num_layers=2, bidirectional=True, proj_size=3, batch_first=True),
                nn.GRU(5, 4, bias=False, batch_first=True),
                nn.RNN(5, 4, nonlinearity="relu", batch_first=True),
            ]
        )
        self.cells = nn.ModuleList([nn.LSTMCell(5, 4), nn.GRUCell(5, 4), nn.RNNCell(5, 4)])

    def forward(self, x):
        return [layer(x) for layer in self.layers], [cell(x[:, 0]) for cell in self.cells]


def test_recurrent_layers():
    torch.manual_seed(0)
    check(Recurrent().eval(), random(2, 3, 5))


def test_a_sequence_of_dynamic_length(monkeypatch):
    # PyTorch remembers which decomposition an earlier export used.
    monkeypatch.setattr(torch.ops.aten.lstm.input, "_dispatch_cache", {})

    def model(x, h, c, *weights):
        return torch.lstm(x, (h, c), weights, False, 1, 0.0, False, False, False)

    others = random(1, 2, 4), random(1, 2, 4).cos(), random(16, 3), random(16, 4)
    lengths = [(random(length, 2, 3), *others) for length in (5, 1, 40)]
    with register_lstm_while_loop_decomposition():  # Without it, PyTorch fixes the length.
        check(model, *lengths[0], also=lengths[1:], dynamic=[{0: Dim("length")}, None, None, None, None])


def test_bags_of_dynamic_sizes():
    def model(table, indices, offsets):
        modes = ("sum", "mean", "max")
        return [F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=1) for mode in modes]

    table, indices = random(6, 3), torch.tensor([1, 2, 0, 5, 1, 2, 4])
    table[2, 0] = math.nan
    compiled = check(
        model,
        table,
        indices,
        torch.tensor([0, 3, 3]),
        dynamic=[None, {0: Dim("indices")}, {0: Dim("bags")}],
        also=[(table, indices[:4], torch.tensor([0, 1, 2, 4]))],
    )
    with pytest.raises(wootz.Error, match="offsets"):
        compiled(table, indices, torch.tensor([0, 9]))


@both_forms
def test_norms_in_training_update_their_statistics(decomposed):
    torch.manual_seed(0)
    norms = nn.Sequential(nn.BatchNorm1d(3), nn.InstanceNorm1d(3, track_running_stats=True))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.norms = norms

        def forward(self, x):
            return self.norms(x), [statistic + 0 for statistic in self.norms.buffers()]

    check(Model(), random(4, 3, 5), also=[(random(4, 3, 5).exp(),)], decomposed=decomposed)


def test_autocast():
    def model(x, weight):
        with torch.autocast("cpu"):
            y = F.linear(x, weight)
            with torch.autocast("cpu", enabled=False):
                exact = x @ weight
            results = y, exact, F.soft_margin_loss(y, x), F.pad(y, (1, 1), "reflect"), torch.cat([x, y])
            return results, torch.einsum("ij,jk", x, weight), x.double() @ weight.double()

    # Rounding x to 16 bits leaves whole numbers, so every product is exact, and one that skips it is far off.
    x = torch.tensor([[1.003, -1.0], [2.0, 3.0]])
    check(model, x, torch.tensor([[64.0, 64.0], [64.0, 1.0]]))


def test_recurrent_layers_are_refused_under_autocast():
    def model(x, weight):
        with torch.autocast("cpu"):
            return torch.rnn_tanh_cell(x, x, weight, weight)

    with pytest.raises(wootz.Error, match=r"rnn_tanh_cell.*under autocast"):
        wootz.compile(export(model, random(2, 2), random(2, 2)))
