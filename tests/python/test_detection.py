"""torchvision's operators, against its own kernels."""

import math

import pytest
import torch
from exports import check, random
from torch.export import Dim
from torchvision import ops

import wootz

pytestmark = pytest.mark.filterwarnings("ignore:`create_unbacked_symint` is deprecated")


def boxes_and_scores(count, seed=0):
    """Whole coordinates and few scores, so that overlaps meet the thresholds exactly and scores tie."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.randint(0, 4 + count // 20, (count, 2), generator=generator)
    sides = torch.randint(0, 7, (count, 2), generator=generator)
    scores = torch.randint(0, 9, (count,), generator=generator)
    return torch.cat([corners, corners + sides], 1).float(), scores.float()


def regions(count, seed=0):
    """Of 2 images. Some are smaller than a pixel, and some lie partly or wholly outside."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.rand(count, 2, generator=generator) * 40 - 12
    sides = torch.rand(count, 2, generator=generator) ** 3 * 45
    return torch.cat([torch.randint(0, 2, (count, 1), generator=generator), corners, corners + sides], 1)


def test_nms():
    def function(boxes, scores):
        # The nearest float32 is above 0.2 and 1/3, and below 0.7.
        kept = [ops.nms(boxes, scores, threshold) for threshold in (0.5, 0.2, 1 / 3, 0.7)]
        return kept, boxes[kept[0][:5]]

    odd_boxes, odd_scores = boxes_and_scores(40, seed=1)
    odd_boxes[::7, 2], odd_boxes[3], odd_scores[::5], odd_scores[1] = (
        math.nan,
        -odd_boxes[3],
        math.nan,
        math.inf,
    )
    count = Dim("count", min=0)
    others = [(odd_boxes, odd_scores), *(boxes_and_scores(n, seed=n) for n in (0, 1, 2, 333))]
    check(function, *boxes_and_scores(50), dynamic=[{0: count}, {0: count}], also=others)


def test_nms_of_fixed_sizes_and_by_class():
    def function(boxes, scores, classes):
        wide = ops.nms(boxes.double(), scores.double(), 0.2)
        return ops.batched_nms(boxes, scores, classes, 0.4), wide, ops.nms(boxes[:0], scores[:0], 0.5)

    check(function, *boxes_and_scores(90), torch.arange(90) % 3)


@pytest.mark.parametrize("samples", [2, -1], ids=["fixed", "adaptive"])
def test_roi_align(samples):
    def function(images, rois):
        return [ops.roi_align(images, rois, (3, 2), 0.5, samples, aligned) for aligned in (False, True)]

    # Without an area, reversed, and with samples exactly one pixel beyond each edge.
    edges = torch.tensor([[0, 4, 4, 4, 4], [1, 9, 9, 2, 2], [1, -3, -3, 5, 9], [0, 19, 11, 27, 23]]).float()
    images = random(2, 5, 11, 13)
    others = [
        (images, edges),
        (images, regions(0)),
        (random(2, 5, 1, 3), regions(1)),
        (images, regions(60, 1)),
    ]
    sizes = [{2: Dim("height", min=1), 3: Dim("width", min=1)}, {0: Dim("count", min=0)}]
    model = check(function, images, regions(9), dynamic=sizes, also=others)
    with pytest.raises(wootz.Error, match="index"):
        model(images, torch.tensor([[2.0, 1, 1, 5, 5]]))
    if samples < 0:
        with pytest.raises(wootz.Error, match="no bin of roi_align is longer"):
            model(images, torch.tensor([[0, 1, 1, math.inf, 5]]))


def test_deform_conv2d():
    def function(x, offsets, mask, weight, bias):
        masked = ops.deform_conv2d(x, offsets, weight, bias, (2, 1), (1, 2), (1, 2), mask)
        return masked, ops.deform_conv2d(x, offsets[:, :12], weight, None, (2, 1), (1, 2), (1, 2))

    def inputs(batch):
        tables = 3 * random(batch, 24, 3, 6), random(batch, 12, 3, 6)
        return random(batch, 28, 5, 6), *tables, random(6, 14, 2, 3), random(6)

    batch = {0: Dim("batch", min=1)}
    check(function, *inputs(2), dynamic=[batch, batch, batch, None, None], also=[inputs(1)])


def test_a_detector_head():
    def function(images, boxes, scores):
        kept = boxes[ops.nms(boxes, scores, 0.3)]
        return ops.roi_align(images, [kept], 2), ops.roi_align(images, torch.empty(0, 5), 2)

    check(function, random(1, 3, 9, 9), *boxes_and_scores(30))
