"""A case that states no tolerance is held to the promised ones."""

import numpy as np
import pytest
from peers.case import Case
from program import edit, output_of, roikit

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "f4")


def boxes(count, side):
    corner = RANDOM.uniform(0, side / 2, (count, 2))
    return np.float32(np.hstack([corner, corner + RANDOM.uniform(side / 9, side / 2, (count, 2))]))


def scores(*shape):
    return RANDOM.random(shape, "f4")


X, ROIS = normal(1, 36, 30, 30), np.pad(boxes(20, 30), [(0, 0), (1, 0)])
TURNED, SIZE = np.hstack([boxes(20, 20), normal(20, 1)]), np.int32([[3000, 4000]])
SIZES, BINS = [np.int32([9, 9]), np.int32([300, 300])], {"output_size": 3}
ANCHORS = {"anchors": [10, 13, 16, 30, 33, 23], "class_num": 7}
POOLING = {
    "RoiAlign": ("torchvision", BINS, [X, ROIS]),
    "RoiPool": ("torchvision", BINS, [X, ROIS]),
    "PsRoiAlign": ("torchvision", BINS, [X, ROIS]),
    "PsRoiPool": ("torchvision", BINS, [X, ROIS]),
    "RoiAlignRotated": (
        "mmcv",
        BINS | {"spatial_scale": 1, "sampling_ratio": 0},
        [X, np.pad(TURNED, [(0, 0), (1, 0)])],
    ),
    "MultiLevelRoiAlign": ("torchvision", BINS | {"sampling_ratio": 2, "scales": [1]}, [ROIS, X]),
    "DeformablePsRoiPool": (
        "openvino",
        {"output_dim": 4, "group_size": 3, "spatial_scale": 1, "spatial_bins_x": 3},
        [X, ROIS],
    ),
}
OTHERS = {
    "PriorBox": ("openvino", {"min_size": 30, "aspect_ratio": 3, "offset": 0.5}, SIZES),
    "PriorBoxClustered": ("openvino", {"width": [10], "height": [20], "offset": 0.5}, SIZES),
    "YoloBoxHead": ("paddle", ANCHORS, [4 * X]),
    "YoloBox": (
        "paddle",
        ANCHORS | {"conf_thresh": 0.1, "downsample_ratio": 1, "clip_bbox": False},
        [X, SIZE],
    ),
    "RegionYolo": (
        "openvino",
        {"coords": 4, "classes": 7, "num": 3, "do_softmax": True, "axis": 1, "end_axis": 3},
        [4 * X],
    ),
    "GenerateProposals": (
        "openvino",
        {"min_size": 0, "nms_threshold": 0.7, "pre_nms_count": 200, "post_nms_count": 99},
        [
            np.float32([[4000, 4000, 1]]),
            boxes(243, 4000).reshape(9, 9, 3, 4),
            normal(1, 12, 9, 9),
            scores(1, 3, 9, 9),
        ],
    ),
    "DetectionOutput": (
        "openvino",
        {
            "nms_threshold": 0.5,
            "keep_top_k": 50,
            "normalized": True,
            "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
        },
        [normal(1, 80), scores(1, 60), np.stack([boxes(20, 1).ravel(), scores(80)])[None]],
    ),
    "Nms": ("torchvision", {"iou_threshold": 0.5}, [boxes(20, 30), scores(20)]),
    "NmsRotated": (
        "openvino",
        {},
        [TURNED[None], scores(1, 2, 20), np.int64([9]), np.float32([0.5]), np.float32([0])],
    ),
    "SelectDetections": (
        "tensorrt",
        {
            "score_threshold": 0.3,
            "iou_threshold": 0.5,
            "max_output_boxes": 9,
            "score_activation": True,
        },
        [boxes(20, 4000)[None], normal(1, 20, 3)],
    ),
    "Concat": ("onnx", {"axis": 1}, [X, X]),
}


def with_the_references_outputs(folder, op, scale=1):
    dialect, attributes, inputs = (POOLING | OTHERS)[op]
    inputs = [array * np.float32(scale) if array is X else array for array in inputs]
    path = Case(op, dialect, attributes, inputs).save(folder)
    output_of(path, "--isa", "ref")
    edit(path, outputs=[f"out/{file.name}" for file in sorted(folder.glob("out/*"))])
    return path


def check(path):
    return roikit("check", path, "--device", "cpu")


@pytest.mark.parametrize(
    ("op", "scale"),
    [(op, scale) for op in POOLING for scale in (1e-6, 1, 1e6)] + [(op, 1) for op in OTHERS],
)
def test_the_references_outputs_pass(tmp_path, op, scale):
    done = check(with_the_references_outputs(tmp_path, op, scale))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_an_error_past_the_promise_fails_at_any_scale(tmp_path, scale):
    path = with_the_references_outputs(tmp_path, "RoiAlign", scale)
    np.save(tmp_path / "out/0.npy", np.load(tmp_path / "out/0.npy") + np.float32(3e-5 * scale))
    assert check(path).returncode == 1


@pytest.mark.parametrize("stated", [{"atol": 0}, {"rtol": 0}, {"atol": 0, "rtol": 0}])
def test_a_stated_zero_means_equal(tmp_path, stated):
    path = with_the_references_outputs(tmp_path, "RoiPool")
    np.save(tmp_path / "out/0.npy", np.nextafter(np.load(tmp_path / "out/0.npy"), np.float32(9)))
    assert check(path).returncode == 0
    edit(path, **stated)
    assert check(path).returncode == 1


def test_only_a_precision_that_cannot_hold_the_features_is_left_out(tmp_path):
    assert "skipped:" not in check(with_the_references_outputs(tmp_path, "RoiAlign", 1e4)).stdout
    path = with_the_references_outputs(tmp_path, "RoiAlign", 1e6)
    assert "which f16 cannot hold" in check(path).stdout
    assert roikit("check", path, "--precision", "f16").stdout.endswith("0 failed, 1 skipped\n")
