"""The head operators give the engines' answers on seeded random cases.

SelectDetections' `ultralytics` dialect is held against the real package. Its `tensorrt` dialect
meets no real engine: TensorRT has no CPU build, so our own torchvision code stands in for it. mmcv
and detectron2 have no builds on PyPI, and are not here.
"""

import numpy as np
import pytest
from drawing import Draw, assert_same_answer
from peers.case import Case
from peers.engines import ENGINES


def corners(d, *shape, extent=100.0):
    low = d.random.uniform(0, extent, (*shape, 2))
    return np.concatenate(
        [low, low + d.random.uniform(0.05, 0.5, (*shape, 2)) * extent], -1
    ).astype("f4")


def distinct(d, *shape):
    """Scores with no ties, whose order some engines leave open."""
    count = int(np.prod(shape))
    return (d.random.permutation(count).reshape(shape) / count).astype("f4")


def rotated(d, *shape):
    return d.random.uniform([0, 0, 3, 3, -4], [60, 60, 30, 30, 4], (*shape, 5)).astype("f4")


def limits(d):
    return [
        np.array([d.int(1, 60)]),
        np.float32([d.pick(0.1, 0.3, 0.5)]),
        np.float32([d.pick(0, 0.4)]),
    ]


def nms_onnx(d):
    count = d.int(1, 400)
    inputs = [
        corners(d, d.batch, count),
        distinct(d, d.batch, d.int(1, 4), count).round(2),
        *limits(d),
    ]
    return Case("Nms", "onnx", {"center_point_box": d.int(0, 1)}, inputs)


def nms_torchvision(d):
    count = d.int(1, 900)
    inputs = [corners(d, count).round(), distinct(d, count), d.random.integers(0, 5, count)]
    return Case(
        "Nms", "torchvision", {"iou_threshold": d.pick(0.3, 0.5, 0.7)}, inputs[: d.int(2, 3)]
    )


def nms_rotated_openvino(d):
    count = d.int(1, 300)
    attributes = {
        "clockwise": d.pick(True, False),
        "sort_result_descending": d.pick(True, False),
        "output_type": d.pick("i32", "i64"),
    }
    inputs = [rotated(d, d.batch, count), distinct(d, d.batch, d.int(1, 3), count), *limits(d)]
    return Case("NmsRotated", "openvino", attributes, inputs)


def roi_align_rotated_openvino(d):
    attributes = {
        "pooled_h": d.size[0],
        "pooled_w": d.size[1],
        "spatial_scale": 0.5,
        "sampling_ratio": d.int(0, 3),
        "clockwise_mode": d.pick(True, False),
    }
    images = d.random.integers(0, d.batch, d.boxes).astype("i4")
    return Case(
        "RoiAlignRotated", "openvino", attributes, [d.x(d.int(1, 30)), rotated(d, d.boxes), images]
    )


def pyramid(d, images):
    channels = d.int(1, 20)
    return [d.normal(images, channels, 512 >> shift, 640 >> shift) for shift in (3, 4, 5)]


def multi_level_torchvision(d):
    rois = np.column_stack(
        [np.sort(d.random.integers(0, d.batch, 30)), corners(d, 30, extent=d.pick(300, 900)) / 1.5]
    )
    attributes = {
        "output_size": d.size,
        "sampling_ratio": d.int(0, 2),
        "scales": [1 / 8, 1 / 16, 1 / 32],
        "canonical_level": d.int(4, 5),
    }
    return Case(
        "MultiLevelRoiAlign", "torchvision", attributes, [rois.astype("f4"), *pyramid(d, d.batch)]
    )


def multi_level_openvino(d):
    attributes = {
        "output_size": d.size[0],
        "sampling_ratio": d.int(0, 2),
        "pyramid_scales": [8, 16, 32],
        "aligned": d.pick(True, False),
    }
    return Case(
        "MultiLevelRoiAlign", "openvino", attributes, [corners(d, 30, extent=600), *pyramid(d, 1)]
    )


def yolo_box_paddle(d):
    anchors, classes, iou_aware = d.int(1, 3), d.int(1, 20), d.pick(True, False)
    attributes = {
        "anchors": d.random.integers(5, 90, 2 * anchors).tolist(),
        "class_num": classes,
        "conf_thresh": d.pick(0.01, 0.4, 0.8),
        "downsample_ratio": d.pick(8, 32),
        "clip_bbox": d.pick(True, False),
        "scale_x_y": d.pick(1.0, 1.2),
        "iou_aware": iou_aware,
        "iou_aware_factor": 0.25,
    }
    sizes = d.random.integers(50, 150, (d.batch, 2)).astype("i4")
    return Case("YoloBox", "paddle", attributes, [d.x(anchors * (5 + iou_aware + classes)), sizes])


def region_yolo_openvino(d):
    regions, classes, softmax = d.int(1, 4), d.int(1, 20), d.pick(True, False)
    attributes = {
        "coords": 4,
        "classes": classes,
        "num": regions if softmax else 9,
        "mask": list(range(regions)),
        "do_softmax": softmax,
        "axis": 1,
        "end_axis": 3,
    }
    return Case("RegionYolo", "openvino", attributes, [d.x(regions * (5 + classes))])


def detection_output_openvino(d):
    priors, classes, shared = d.int(1, 300), d.int(2, 6), d.pick(True, True, False)
    attributes = {
        "nms_threshold": 0.45,
        "keep_top_k": [d.pick(20, 200)],
        "top_k": d.pick(-1, 30),
        "confidence_threshold": d.pick(0.1, 0.7),
        "normalized": True,
        "share_location": shared,
        "clip_before_nms": d.pick(True, False),
        "clip_after_nms": d.pick(True, False),
        "code_type": "caffe.PriorBoxParameter." + d.pick("CORNER", "CENTER_SIZE"),
    }
    rows = np.stack([corners(d, priors, extent=0.7).ravel(), np.full(4 * priors, 0.02, "f4")])
    loc = d.normal(d.batch, 4 * priors * (1 if shared else classes))
    return Case(
        "DetectionOutput",
        "openvino",
        attributes,
        [loc, distinct(d, d.batch, priors * classes), rows[None]],
    )


def generate_proposals_openvino(d):
    grid = (3, d.height, d.width)
    attributes = {
        "min_size": d.pick(0.0, 6.0),
        "nms_threshold": 0.6,
        "pre_nms_count": d.int(20, 900),
        "post_nms_count": d.int(5, 300),
        "normalized": d.pick(True, False),
    }
    info = np.tile(np.float32([110, 130, 1]), (d.batch, 1))
    deltas = d.normal(d.batch, 12, *grid[1:]) / 4
    return Case(
        "GenerateProposals",
        "openvino",
        attributes,
        [info, corners(d, *grid[1:], 3), deltas, distinct(d, d.batch, *grid)],
    )


def select_detections_tensorrt(d):
    count, classes, logits = d.int(1, 300), d.int(2, 6), d.pick(True, False)
    attributes = {
        "score_threshold": 0.625,
        "iou_threshold": 0.5,
        "max_output_boxes": d.int(1, 200),
        "background_class": d.int(-1, 1),
        "score_activation": logits,
        "class_agnostic": d.pick(True, False),
        "box_coding": d.int(0, 1),
        "best_class_only": d.pick(True, False),
    }
    return Case(
        "SelectDetections",
        "tensorrt",
        attributes,
        [corners(d, d.batch, count), distinct(d, d.batch, count, classes)],
    )


def select_detections_ultralytics(d):
    count = d.int(30, 400)
    rows = np.concatenate(
        [corners(d, d.batch, count), distinct(d, d.batch, count, d.int(2, 9))], -1
    )
    attributes = {
        "multi_label": d.pick(True, False),
        "agnostic": d.pick(True, False),
        "max_det": d.int(1, 200),
        "max_nms": d.pick(50, 30000),
    }
    if d.pick(True, False):
        return Case("SelectDetections", "ultralytics", attributes | {"format": "yolov5"}, [rows])
    return Case("SelectDetections", "ultralytics", attributes, [rows.transpose(0, 2, 1).copy()])


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize(
    "make",
    [
        nms_onnx,
        nms_torchvision,
        nms_rotated_openvino,
        roi_align_rotated_openvino,
        multi_level_torchvision,
        multi_level_openvino,
        yolo_box_paddle,
        region_yolo_openvino,
        detection_output_openvino,
        generate_proposals_openvino,
        select_detections_tensorrt,
        select_detections_ultralytics,
    ],
)
def test_same_answer_as_the_engine(make, seed):
    assert_same_answer(make(Draw(seed)), ["ncsp", "nspc"][seed % 2], atol=2e-4)


def test_the_tensorrt_stand_in_keeps_an_equal_score_and_drops_an_equal_iou():
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0], [5, 5, 6, 6]]])
    scores = np.float32([[[0.9], [0.8], [0.7], [0.3]]])
    attributes = {"score_threshold": 0.3, "iou_threshold": 0.5, "max_output_boxes": 3}
    case = Case("SelectDetections", "tensorrt", attributes, [boxes, scores])
    assert ENGINES["tensorrt"](case, 1)()[4].tolist() == [[0, 3, -1]]


def test_the_ultralytics_peer_passes_on_nc_classes_and_end_to_end_rows():
    def answer(prediction, **attributes):
        case = Case("SelectDetections", "ultralytics", attributes | {"max_det": 2}, [prediction])
        return [output.tolist() for output in ENGINES["ultralytics"](case, 1)()]

    head = np.zeros((2, 7, 6), "f4")
    head[1, :, 1], head[1, :, 4] = [5, 5, 2, 2, 0.75, 0, 8], [9, 9, 2, 2, 0, 0.5, -3]
    count, _, _, classes, indices, extras = answer(head, nc=2, classes=[1])
    assert (count, classes[1], indices[1]) == ([[0], [1]], [1, -1], [4, -1])
    assert extras == [[[0], [0]], [[-3], [0]]]
    rows = np.float32([[[1, 1, 2, 2, 0.125, 7], [30, 40, 90, 120, 0.75, 3]]])
    assert answer(rows, format="end2end") == [
        [[1]],
        [[[30, 40, 90, 120], [0] * 4]],
        [[0.75, 0]],
        [[3, -1]],
        [[1, -1]],
    ]
