"""f64 input gets f64 arithmetic, and copies are exact."""

import numpy as np
import pytest
import roikit
import torch
from calls import CALLS
from samples import corners, features, rois, scores
from torchvision import ops

FAR = 4_000_000.3


def test_nms_on_map_coordinates():
    twice = np.array([[700000, 6100000.2, 700001, 6100000.6]] * 2)
    assert roikit.nms(twice, np.array([0.9, 0.8]), 0.5).tolist() == [0]
    assert roikit.nms(twice, np.array([0.5, 0.5 + 1e-10]), 0.5).tolist() == [1]


def test_nms_of_many_boxes_keeps_what_torchvision_keeps():
    boxes = torch.from_numpy(corners(3000).astype("f8") * 1e-3 + FAR)
    ranks = torch.from_numpy(scores(3000).astype("f8"))
    groups = torch.arange(3000) % 3
    assert roikit.nms(boxes, ranks, 0.3).tolist() == ops.nms(boxes, ranks, 0.3).tolist()
    want = ops.boxes._batched_nms_vanilla(boxes, ranks, groups, 0.3)
    assert roikit.batched_nms(boxes, ranks, groups, 0.3).tolist() == want.tolist()


def test_nms_keeps_a_large_grid():
    # A quadratic search would take minutes.
    low = np.indices((600, 600), dtype="f8").reshape(2, -1).T + FAR
    kept = roikit.nms(np.hstack([low, low + 0.9]), np.ones(len(low)), 0.5)
    assert np.array_equal(kept, np.arange(len(low)))


@pytest.mark.parametrize("name", ["roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"])
def test_pooling_has_torchvisions_digits(name):
    x, boxes = (
        torch.from_numpy(features().astype("f8") + FAR),
        torch.from_numpy(rois() / np.array([1, 0.3, 0.3, 0.3, 0.3])),
    )
    got, want = (getattr(library, name)(x, boxes, 3, 0.3) for library in (roikit, ops))
    torch.testing.assert_close(got, want, rtol=1e-14, atol=0)


def test_copies_are_exact():
    x = features().astype("f8") + FAR
    assert np.array_equal(roikit.concat([x, x], 1), np.concatenate([x, x], 1))
    assert np.array_equal(roikit.reorder(x, "nspc"), x)
    assert np.array_equal(roikit.reorder(roikit.reorder(x, "nChw8c"), channels=x.shape[1]), x)
    large = np.array([2**63 + 1, 2**64 - 1], np.uint64)
    np.testing.assert_array_equal(roikit.concat([large, large]), np.tile(large, 2), strict=True)


@pytest.mark.parametrize(
    "name", [name for name in CALLS if "Graph" not in name and name != "Primitive"]
)
def test_every_function_agrees_with_its_f32_answer(name):
    call, arrays = CALLS[name]
    wide = call(*(x.astype("f8") if x.dtype == "f4" else x for x in arrays))
    for got, want in zip(
        *(y if isinstance(y, tuple) else (y,) for y in (wide, call(*arrays))), strict=True
    ):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)
        if "prior_box" not in name and want.dtype == "f4":
            assert got.dtype == "f8"
