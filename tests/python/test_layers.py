"""What OpInfo does not reach of the layers: dynamic sizes, special values, recurrent layers and autocast."""

import math

import torch
import torch.nn.functional as F
from exports import check, random
from torch.export import Dim

BATCH, HEIGHT, WIDTH = Dim("batch", max=8), Dim("height", min=6, max=200), Dim("width", min=6, max=200)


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
