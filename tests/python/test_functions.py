"""Each function against its engine."""

import inspect

import numpy as np
import pytest
import roikit
import torchvision
from peers.case import Case, run_roikit
from peers.engines import ENGINES
from samples import assert_close, corners, features, rois, scores, tensors

X, ROIS = features(), rois()
APART = [X, ROIS[:, 1:].copy(), ROIS[:, 0].astype(np.int64)]


def engine(op, dialect, attributes, *inputs):
    return ENGINES[dialect](Case(op, dialect, attributes, list(inputs)), 1)()


@pytest.mark.parametrize(
    "name", ["roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool", "nms", "batched_nms"]
)
def test_arguments_have_torchvisions_names(name):
    theirs = list(inspect.signature(getattr(torchvision.ops, name)).parameters)
    assert list(inspect.signature(getattr(roikit, name)).parameters)[: len(theirs)] == theirs


@pytest.mark.parametrize("name", ["roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"])
def test_pooling_takes_boxes_in_every_form(name):
    want = getattr(torchvision.ops, name)(*tensors(X, ROIS), (3, 2), 0.5)
    ours = getattr(roikit, name)
    assert_close(ours(X, ROIS, [3, 2], 0.5), want)
    assert_close(ours(X, [ROIS[ROIS[:, 0] == i, 1:] for i in range(2)], (3, 2), 0.5), want)
    assert_close(ours(X, APART[1], np.array([3, 2]), np.float32(0.5), batch_indices=APART[2]), want)


def test_an_image_may_have_no_boxes():
    x, boxes = features(3, 4, 20, 24), [corners(2), corners(0), corners(1)]
    want = torchvision.ops.roi_align(*tensors(x), tensors(*boxes), 2)
    assert_close(roikit.roi_align(x, boxes, 2), want)
    assert roikit.roi_align(x, np.zeros((0, 5), np.float32), 2).shape == (0, 4, 2, 2)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("dialect", ["onnx", "openvino", "tensorrt"])
def test_torchvisions_arguments_mean_the_same_in_other_dialects(dialect, aligned):
    want = torchvision.ops.roi_align(*tensors(X, ROIS), (3, 2), 0.5, 2, aligned)
    assert_close(roikit.roi_align(X, ROIS, (3, 2), 0.5, 2, aligned, dialect=dialect), want)


def test_a_dialect_keeps_its_own_attributes_and_defaults():
    own = {"output_height": 3, "output_width": 2, "mode": "max"}
    ours = roikit.roi_align(X, APART[1], batch_indices=APART[2], dialect="onnx", **own)
    assert_close(ours, engine("RoiAlign", "onnx", own, *APART)[0])


@pytest.mark.parametrize("dialect", ["onnx", "mnn"])
def test_roi_pool_in_other_dialects(dialect):
    want = torchvision.ops.roi_pool(*tensors(X, ROIS), (3, 2), 0.5)
    assert_close(roikit.roi_pool(X, ROIS, (3, 2), 0.5, dialect=dialect), want)


def test_position_sensitive_pooling_in_openvino():
    own = {"output_dim": 2, "group_size": 3, "spatial_scale": 0.5}
    want = engine(
        "PsRoiPool",
        "openvino",
        own | {"mode": "average", "spatial_bins_x": 1, "spatial_bins_y": 1},
        X,
        ROIS,
    )
    assert_close(roikit.ps_roi_pool(X, ROIS, 3, 0.5, dialect="openvino", output_dim=2), want[0])
    offsets, more = features(9, 2, 3, 3), {"part_size": 3, "trans_std": 0.1}
    want = engine("DeformablePsRoiPool", "openvino", own | more, X, ROIS, offsets)
    assert_close(
        roikit.deformable_ps_roi_pool(X, ROIS, offsets, 3, 0.5, output_dim=2, **more), want[0]
    )


def test_an_unturned_box_pools_as_an_upright_one():
    centres = np.column_stack(
        [ROIS[:, 0], (ROIS[:, 1:3] + ROIS[:, 3:]) / 2, ROIS[:, 3:] - ROIS[:, 1:3], 0 * ROIS[:, 0]]
    )
    for dialect in ("mmcv", "openvino", "detectron2"):
        ours = roikit.roi_align_rotated(X, centres, 3, 0.5, 2, dialect=dialect)
        assert_close(ours, roikit.roi_align(X, ROIS, 3, 0.5, 2, True))


def test_multi_level_roi_align():
    levels, boxes = (
        [features(2, 5, 64 >> i, 64 >> i) for i in range(3)],
        [corners(30, 256), corners(5, 512)],
    )
    module = torchvision.ops.MultiScaleRoIAlign(["0", "1", "2"], 3, 2)
    want = module(dict(zip("012", tensors(*levels), strict=True)), tensors(*boxes), [(256, 256)])
    assert_close(roikit.multi_level_roi_align(levels, boxes, 3, [1 / 4, 1 / 8, 1 / 16], 2), want)


def test_suppression():
    boxes, values, groups = corners(200), scores(200), np.arange(200) % 3
    assert_close(roikit.nms(boxes, values, 0.4), torchvision.ops.nms(*tensors(boxes, values), 0.4))
    want = torchvision.ops.boxes._batched_nms_vanilla(*tensors(boxes, values, groups), 0.4)
    assert_close(roikit.batched_nms(boxes, values, groups.astype(np.uint8), 0.4), want)
    limits = np.array([7]), np.float32([0.4]), np.float32([0.3])
    want = engine("Nms", "onnx", {}, boxes[None], scores(1, 3, 200), *limits)[0]
    ours = roikit.nms(
        boxes[None],
        scores(1, 3, 200),
        0.4,
        dialect="onnx",
        max_output_boxes_per_class=7,
        score_threshold=0.3,
    )
    assert_close(ours, want)


def test_rotated_suppression_has_no_limits_by_default():
    boxes = np.float32([[[0, 0, 8, 2, 0.5], [0, 0, 8, 2, 0.55], [0, 0, 8, 2, 2]]])
    rows, _, count = roikit.nms_rotated(boxes, np.float32([[[-1, -2, -3]]]), 0.5)
    assert (rows[:, 2].tolist(), count.tolist()) == ([0, 2], [2])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("field", range(5))
def test_a_rotated_box_that_is_not_finite_meets_no_other(field, value):
    roikit.nms(corners(1000), scores(1000), 0.5)  # leaves its numbers in the scratch
    boxes = np.float32([[[10, 10, 4, 4, 0], [50, 50, 2, 2, 0]]])
    boxes[0, 1, field] = value
    for values in ([0.9, 0.8], [0.8, 0.9]):
        assert roikit.nms_rotated(boxes, np.float32([[values]]), 0.1)[2].tolist() == [2]


SIZES = [np.array([3, 4]), np.array([100, 200])]
YOLO = {"anchors": [10, 13, 16, 30], "class_num": 4}
PRIORS = np.stack([corners(6, 1).ravel(), np.full(24, 0.1, np.float32)])[None]
OTHERS = [
    ("prior_box", "PriorBox", "opencv", {"min_size": [20], "variance": 0.1}, SIZES),
    ("prior_box_clustered", "PriorBoxClustered", "openvino", {"width": [9], "height": [5]}, SIZES),
    ("yolo_box_head", "YoloBoxHead", "paddle", YOLO, [X]),
    (
        "yolo_box",
        "YoloBox",
        "paddle",
        YOLO | {"conf_thresh": 0.5, "downsample_ratio": 8},
        [X, np.int32([[160, 192]] * 2)],
    ),
    (
        "region_yolo",
        "RegionYolo",
        "openvino",
        {"coords": 4, "classes": 4, "num": 2, "axis": 1, "end_axis": 3, "do_softmax": True},
        [X],
    ),
    ("select_detections", "SelectDetections", "ultralytics", {"max_det": 5}, [scores(1, 7, 40)]),
    (
        "detection_output",
        "DetectionOutput",
        "openvino",
        {"nms_threshold": 0.5, "keep_top_k": [5], "normalized": True},
        [features(1, 24), scores(1, 18), PRIORS],
    ),
    (
        "generate_proposals",
        "GenerateProposals",
        "openvino",
        {"min_size": 0, "nms_threshold": 0.3, "pre_nms_count": 20, "post_nms_count": 20},
        [
            np.float32([[20, 20, 1]]),
            corners(24).reshape(3, 4, 2, 4),
            features(1, 8, 3, 4),
            scores(1, 2, 3, 4),
        ],
    ),
]


@pytest.mark.parametrize(
    ("name", "op", "dialect", "attributes", "inputs"), OTHERS, ids=[o[0] for o in OTHERS]
)
def test_the_other_functions_give_what_the_program_does(name, op, dialect, attributes, inputs):
    ours = getattr(roikit, name)(*inputs, dialect=dialect, **attributes)
    theirs = run_roikit(Case(op, dialect, attributes, inputs))
    for a, b in zip(ours if isinstance(ours, tuple) else [ours], theirs, strict=True):
        assert_close(a, b)


def test_every_operator_has_a_documented_function():
    names = {name.replace("_", ""): getattr(roikit, name) for name in roikit.__all__}
    assert all(names[op.lower()].__doc__ for op in roikit.operators() if "Backward" not in op)
    assert_close(roikit.concat([X, X[:, :3]], 1), np.concatenate([X, X[:, :3]], 1))


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, r"rois has shape \[9, 4\]", lambda: roikit.roi_align(X, APART[1], 2)),
        (ValueError, "output_size is 0", lambda: roikit.roi_align(X, ROIS, 0)),
        (ValueError, "torchvision", lambda: roikit.roi_align(X, ROIS, 2, dialect="torchvison")),
        (ValueError, "aligned", lambda: roikit.roi_align(X, ROIS, 2, alinged=True)),
        (ValueError, "index", lambda: roikit.roi_align(X[:1], ROIS, 2)),
        (
            ValueError,
            "index|indices",
            lambda: roikit.roi_align(X, ROIS * np.nan, 2, dialect="onnx"),
        ),
        (
            ValueError,
            "both given",
            lambda: roikit.roi_align(X, ROIS, 2, dialect="onnx", output_height=3),
        ),
        (ValueError, r"boxes\[1\] has shape", lambda: roikit.roi_align(X, [APART[1], ROIS], 2)),
        (ValueError, "empty list", lambda: roikit.roi_align(X, [], 2)),
        (
            ValueError,
            "score_threshold",
            lambda: roikit.nms(corners(2), scores(2), 0.5, score_threshold=0.1),
        ),
        (TypeError, "x has type int64", lambda: roikit.roi_align(X.astype(int), ROIS, 2)),
        (TypeError, "complex64", lambda: roikit.roi_align(X.astype("c8"), ROIS, 2)),
        (TypeError, "NoneType", lambda: roikit.roi_align(X, None, 2)),
        (TypeError, "spatial_scale", lambda: roikit.roi_align(X, ROIS, 2, "half")),
        (TypeError, "output_size", lambda: roikit.roi_align(X, ROIS, {2})),
    ],
)
def test_errors_name_the_input(error, words, call):
    with pytest.raises(error, match=words):
        call()
