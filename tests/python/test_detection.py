"""torchvision's operators, against its own kernels."""

import math

import pytest
import torch
from exports import check
from torch.export import Dim
from torchvision import ops

pytestmark = pytest.mark.filterwarnings("ignore:`create_unbacked_symint` is deprecated")


def boxes_and_scores(count, seed=0):
    """Whole coordinates and few scores, so that overlaps meet the thresholds exactly and scores tie."""
    generator = torch.Generator().manual_seed(seed)
    corners = torch.randint(0, 4 + count // 20, (count, 2), generator=generator)
    sides = torch.randint(0, 7, (count, 2), generator=generator)
    scores = torch.randint(0, 9, (count,), generator=generator)
    return torch.cat([corners, corners + sides], 1).float(), scores.float()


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
