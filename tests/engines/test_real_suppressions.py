"""SoftNms, suppression by the smaller box, and a DETR's detections, against their engines."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import roikit
import torch
import transformers
from peers.stages import openvino_operation
from samples import corners, scores
from supervision import Detections, OverlapMetric


@pytest.mark.parametrize(("method", "given"), [(1, {"nms_threshold": 0.2}), (2, {"sigma": 0.4})])
def test_soft_nms_is_opencvs(method, given):
    boxes, confidences = corners(200, 100).astype("i4"), scores(200)
    boxes[:, 2:] -= boxes[:, :2]
    boxes[:5, 2] = 0
    arguments = {"nms_threshold": 0.3} | given
    decayed, kept = cv2.dnn.softNMSBoxes(
        boxes.tolist(), confidences.tolist(), 0.05, method=method, top_k=60, **arguments
    )
    rows, indices = roikit.soft_nms(
        boxes, confidences, dialect="opencv", score_threshold=0.05, method=method, top_k=60, **given
    )
    assert indices.tolist() == kept.tolist()
    np.testing.assert_allclose(rows, np.column_stack([boxes[kept], decayed]), rtol=1e-5)


@pytest.mark.parametrize(("threshold", "sigma"), [(None, 0.3), (0.4, 0)])
@pytest.mark.parametrize("by_score", [False, True])
def test_soft_nms_is_openvinos(threshold, sigma, by_score):
    inputs = [corners(240, 100).reshape(2, -1, 4), scores(2, 3, 120)]
    settings = [np.array(40), *(np.array(x, "f4") for x in (threshold or 0.4, 0.1, sigma))]
    given = {"box_encoding": "corner", "sort_result_descending": by_score, "output_type": "i64"}
    theirs = openvino_operation("NonMaxSuppression", 9, given, inputs + settings)()
    given |= {"max_output_boxes_per_class": 40, "score_threshold": 0.1, "soft_nms_sigma": sigma}
    for ours, wanted in zip(
        roikit.soft_nms(*inputs, threshold, dialect="openvino", **given), theirs, strict=True
    ):
        np.testing.assert_allclose(ours, wanted, rtol=1e-5)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"iou_threshold": 0.3, "method": "Gaussian"}, "iou_threshold is 0.3; it has no effect"),
        ({"sigma": 0.3}, "sigma is 0.3; it has no effect"),
        ({"iou_threshold": 0.3, "dialect": "opencv", "score_threshold": 0}, "nms_threshold"),
        ({"dialect": "opencv", "score_threshold": 0}, "boxes holds .* whole numbers"),
        ({"iou_threshold": 0.3, "dialect": "openvino", "soft_nms_sigma": 1}, "just one"),
    ],
)
def test_soft_nms_refuses_what_would_have_no_effect(given, words):
    with pytest.raises(ValueError, match=words):
        roikit.soft_nms(corners(3), scores(3), **given)


def test_suppression_by_the_smaller_box_is_supervisions():
    boxes, confidences, classes = corners(300, 500), scores(300), np.arange(300) % 3
    found = Detections(boxes, confidence=confidences, class_id=classes, tracker_id=np.arange(300))
    wanted = found.with_nms(0.7, overlap_metric=OverlapMetric.IOS).tracker_id
    kept = roikit.batched_nms(boxes, confidences, classes, 0.7, match_metric="ios")
    assert sorted(kept) == sorted(wanted)
    assert len(kept) < len(roikit.batched_nms(boxes, confidences, classes, 0.7))


@pytest.mark.parametrize(
    ("model", "name"),
    [("deformable_detr", "DeformableDetr"), ("rt_detr", "RTDetr"), ("detr", "Detr")],
)
def test_top_detections_are_those_of_transformers(model, name):
    torch.manual_seed(0)
    outputs = SimpleNamespace(
        logits=torch.randn(2, 150, 9) * 2 - 1, pred_boxes=torch.rand(2, 150, 4)
    )
    sizes = [(480, 640), (300, 200)]
    processor = getattr(transformers, f"{name}ImageProcessor")()
    theirs = processor.post_process_object_detection(outputs, threshold=0.6, target_sizes=sizes)
    counts, *rows = roikit.top_detections(
        outputs.logits, outputs.pred_boxes, sizes, model=model, threshold=0.6
    )
    for image, wanted in enumerate(theirs):
        boxes, best, labels, _ = (x[image, : counts[image]] for x in rows)
        assert len(boxes) > 20
        torch.testing.assert_close(
            {"scores": best, "labels": labels.long(), "boxes": boxes}, wanted
        )
