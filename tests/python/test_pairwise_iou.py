"""PairwiseIou against torchvision's four functions."""

import pytest
import roikit
import torch
from torchvision import ops

ORACLES = {
    "iou": ops.box_iou,
    "giou": ops.generalized_box_iou,
    "diou": ops.distance_box_iou,
    "ciou": ops.complete_box_iou,
}
NAN, INF = float("nan"), float("inf")
AWKWARD = [
    [5, 5, 5, 5],
    [9, 9, 2, 2],
    [0, 0, 4, 0],
    [NAN, 0, 4, 4],
    [0, 0, INF, 4],
    [-INF, 0, INF, 4],
]


def boxes(count, dtype, seed):
    drawn = torch.rand(2, count, 4, generator=torch.Generator().manual_seed(seed), dtype=dtype) * 50
    drawn[..., 2:] += drawn[..., :2]
    drawn[0, : len(AWKWARD)] = torch.tensor(AWKWARD)
    return drawn


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("metric", ORACLES)
def test_gives_torchvisions_values(metric, dtype):
    first, second = boxes(40, dtype, 1), boxes(700, dtype, 2)
    # atan is the one step that two libraries may round apart.
    slack = 4 * torch.finfo(dtype).eps if metric == "ciou" else 0
    got, want = roikit.pairwise_iou(first, second, metric), ORACLES[metric](first, second)
    torch.testing.assert_close(got, want, rtol=0, atol=slack, equal_nan=True)


@pytest.mark.parametrize("fmt", ["xywh", "cxcywh"])
def test_takes_torchvisions_formats(fmt):
    first, second = boxes(40, torch.float32, 1), boxes(70, torch.float32, 2)
    got, want = roikit.pairwise_iou(first, second, fmt=fmt), ops.box_iou(first, second, fmt)
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)


def test_takes_integer_boxes():
    whole = boxes(40, torch.float32, 1)[1].long()
    got = roikit.pairwise_iou(whole, whole)
    torch.testing.assert_close(got, ops.box_iou(whole, whole), equal_nan=True)
