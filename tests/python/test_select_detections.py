"""The forms of a YOLO model's output, beside the real Ultralytics, and TensorRT's rules."""

import numpy as np
import pytest
import roikit
import torch
from peers import yolo
from samples import assert_close, corners, features, scores

FORMATS = "ambiguous.*yolov5.*yolov8.*yolov8_transposed.*end2end"


def head(classes, boxes, extras=0, images=2):
    """As YOLOv8 gives it."""
    places = corners(images * boxes, 200).reshape(images, boxes, 4).transpose(0, 2, 1) + 10
    parts = [places, scores(images, classes, boxes) ** 4, features(images, 40, boxes)[:, :extras]]
    return np.concatenate([parts[0], parts[1], parts[2] * 3], 1)


def rows_of(prediction):
    return prediction.transpose(0, 2, 1).copy()


def end_to_end_rows():
    rows = np.zeros((1, 300, 6), "f4")
    rows[0, :2] = [[30, 40, 90, 120, 0.7, 3], [150, 60, 210, 90, 0.6, 21]]
    return rows


def assert_as_ultralytics(found, prediction, **attributes):
    want = yolo.select_detections(torch.tensor(prediction), **attributes)
    assert found[0].all()
    for ours, theirs in zip(found, want, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize(
    "prediction",
    [end_to_end_rows(), end_to_end_rows()[:, :5], rows_of(head(80, 200)), head(80, 30)],
    ids=["end to end", "few rows end to end", "transposed", "more classes than boxes"],
)
def test_an_ambiguous_shape_is_refused_with_the_formats(prediction):
    with pytest.raises(ValueError, match=FORMATS):
        roikit.select_detections(prediction)


@pytest.mark.parametrize("said", [{"format": "end2end"}, {"end2end": True}, {"nc": 80}])
def test_end_to_end_rows_come_back_as_they_are(said):
    count, boxes, values, classes, *_ = roikit.select_detections(end_to_end_rows(), **said)
    assert count.tolist() == [[2]]
    assert boxes[0, :2].tolist() == [[30, 40, 90, 120], [150, 60, 210, 90]]
    assert_close(values[0, :2], np.float32([0.7, 0.6]))
    assert classes[0, :3].tolist() == [3, 21, -1]


@pytest.mark.parametrize("more", [{}, {"classes": [0, 2]}, {"max_det": 7}, {"conf_thres": 0.6}])
def test_end_to_end_rows_are_cut_as_ultralytics_does(more):
    rows = rows_of(head(2, 50))
    rows[..., 4], rows[..., 5] = -np.sort(-scores(2, 50)), np.arange(50) % 4
    found = roikit.select_detections(rows, end2end=True, **more)
    assert_as_ultralytics(found, rows, format="end2end", **more)


@pytest.mark.parametrize(("classes", "boxes"), [(80, 200), (80, 30), (1, 100), (20, 24)])
def test_a_format_settles_the_shape(classes, boxes):
    prediction = head(classes, boxes)
    assert_as_ultralytics(roikit.select_detections(prediction, format="yolov8"), prediction)
    found = roikit.select_detections(rows_of(prediction), format="yolov8_transposed")
    assert_as_ultralytics(found, prediction)
    rows = rows_of(head(classes + 1, boxes))
    assert_as_ultralytics(roikit.select_detections(rows, format="yolov5"), rows, format="yolov5")


def test_nc_settles_the_shape():
    few, many, v5 = head(80, 30), head(80, 200), rows_of(head(81, 200))
    assert_as_ultralytics(roikit.select_detections(few, nc=80), few, nc=80)
    assert_as_ultralytics(roikit.select_detections(rows_of(many), nc=80), many, nc=80)
    assert_as_ultralytics(roikit.select_detections(v5, nc=80), v5, nc=80, format="yolov5")


@pytest.mark.parametrize("more", [{}, {"multi_label": True}, {"agnostic": True, "max_det": 9}])
@pytest.mark.parametrize(("classes", "extras"), [(80, 32), (1, 39)], ids=["masks", "pose"])
def test_extra_columns_are_carried(classes, extras, more):
    prediction, said = head(classes, 300, extras), {"nc": classes, **more}
    assert_as_ultralytics(roikit.select_detections(prediction, **said), prediction, **said)
    found = roikit.select_detections(rows_of(prediction), format="yolov8_transposed", **said)
    assert_as_ultralytics(found, prediction, **said)
    rows, said = rows_of(head(classes + 1, 300, extras)), {"format": "yolov5", **said}
    assert_as_ultralytics(roikit.select_detections(rows, **said), rows, **said)


@pytest.mark.parametrize("more", [{}, {"multi_label": True}, {"agnostic": True}, {"max_nms": 5}])
@pytest.mark.parametrize("wanted", [[2], [0, 3, 70]])
def test_classes_are_dropped_after_the_best_is_chosen(wanted, more):
    prediction = head(5, 300)
    found = roikit.select_detections(prediction, classes=wanted, **more)
    assert_as_ultralytics(found, prediction, classes=wanted, **more)


def test_classes_may_be_one_number_a_range_none_or_empty():
    prediction = head(5, 300)
    found = roikit.select_detections(prediction, classes=range(2))
    assert_as_ultralytics(found, prediction, classes=[0, 1])
    assert_as_ultralytics(roikit.select_detections(prediction, classes=0), prediction, classes=[0])
    assert_as_ultralytics(roikit.select_detections(prediction, classes=None), prediction)
    assert not roikit.select_detections(prediction, classes=[])[0].any()


@pytest.mark.parametrize("convert", [np.asarray, np.float16, torch.tensor])
def test_a_segmentation_head_needs_nc(convert):
    with pytest.raises(ValueError, match=r"channel.*nc"):
        roikit.select_detections(convert(head(80, 300, 32)))


@pytest.mark.parametrize("form", ["yolov8", "yolov8_transposed", "yolov5"])
def test_one_score_beyond_the_slack_of_quantised_models_is_named(form):
    def select(value):
        prediction = head(9, 100)
        # YOLOv5's class scores are read only where the objectness, in channel 4, passes.
        prediction[1, [4, 11], 99] = 0.9, value
        given = prediction if form == "yolov8" else rows_of(prediction)
        return roikit.select_detections(given, format=form)

    for value in (1.02, -0.02):
        assert select(value)[0].all()
    for value in (1.5, -0.5, np.inf):
        with pytest.raises(ValueError, match=r"channel 11\b.*nc"):
            select(value)


def test_a_graph_checks_the_scores_too():
    prediction, node = head(80, 300, 32), roikit.Node("SelectDetections", "ultralytics")
    graph = roikit.Graph().input("x", prediction.shape).node("best", node, "x")
    with pytest.raises(ValueError, match=r"channel.*nc"):
        graph.output("boxes", "best.boxes").compile()(prediction)


def test_one_extra_column_must_be_explained():
    prediction = head(15, 100, 1)
    with pytest.raises(ValueError, match="rotated"):
        roikit.select_detections(prediction, nc=15)
    found = roikit.select_detections(prediction, nc=15, rotated=False)
    assert_as_ultralytics(found, prediction, nc=15)


def kept_in_tensorrt(boxes, values):
    rules = {"score_threshold": 0.25, "iou_threshold": 0.5, "max_output_boxes": 4}
    count, *_, indices = roikit.select_detections(
        np.float32([boxes]), np.float32([values]), **rules
    )
    return indices[0, : count.item()].tolist()


def test_tensorrt_keeps_an_equal_score_and_drops_an_equal_iou():
    assert kept_in_tensorrt([[0, 0, 2, 2]], [[0.25]]) == [0]
    assert kept_in_tensorrt([[0, 0, 2, 2], [0, 0, 2, 1]], [[0.9], [0.8]]) == [0]


def test_tensorrt_takes_corners_in_any_order():
    for other in ([2, 2, 0, 0], [0, 2, 2, 0]):
        assert kept_in_tensorrt([[0, 0, 2, 2], other], [[0.9], [0.8]]) == [0]


def test_tensorrt_takes_a_box_for_each_class():
    near, far, values = [0, 0, 2, 2], [5, 5, 7, 7], [[0.9, 0.7], [0.8, 0.6]]
    assert kept_in_tensorrt([[near], [near]], values) == [0, 0]
    assert kept_in_tensorrt([[near, near], [near, far]], values) == [0, 0, 1]
