"""The mmcv and detectron2 dialects against those libraries. `scripts/test research` runs it."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
import roikit
import torch
from samples import corners, features, scores


@pytest.fixture(scope="module")
def engine():
    command = [os.environ["ROIKIT_RESEARCH_PYTHON"], "-I", Path(__file__).with_name("engine.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def plain(x):
            return {"values": x.tolist(), "type": x.dtype.name} if isinstance(x, np.ndarray) else x

        def call(name, *arguments, gradient=None, **keywords):
            pickle.dump(
                (name, list(map(plain, arguments)), keywords, plain(gradient)), process.stdin
            )
            process.stdin.flush()
            return [np.array(y) for y in pickle.load(process.stdout)]

        yield call


def turned(count, full_turn, seed=0):
    least, most = [5, 5, 2, 2, -full_turn], [40, 35, 25, 25, full_turn]
    return np.random.default_rng(seed).uniform(least, most, (count, 5)).astype("f4")


def assert_close(ours, theirs, atol=1e-4):
    for own, wanted in zip(ours if isinstance(ours, tuple) else [ours], theirs, strict=True):
        assert own.shape == wanted.shape
        np.testing.assert_allclose(own, wanted, atol=atol, rtol=1e-5)


@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(
    "given", [None, *({"aligned": a, "clockwise": c} for a in (False, True) for c in (False, True))]
)
def test_rotated_pooling_and_its_gradient(engine, given, ratio):
    x = features(2, 5, 20, 24)
    rois = np.column_stack([np.arange(14) % 2, turned(14, 6.3 if given else 360)]).astype("f4")
    name = "mmcv.ops:roi_align_rotated" if given else "detectron2.layers:roi_align_rotated"
    arguments = (x, rois, (3, 4), 0.5, ratio, *(given or {}).values())
    leaf = torch.tensor(x, requires_grad=True)
    dialect = "mmcv" if given else "detectron2"
    y = roikit.roi_align_rotated(
        leaf, torch.tensor(rois), (3, 4), 0.5, ratio, dialect=dialect, **given or {}
    )
    assert_close(y.detach().numpy(), engine(name, *arguments))
    y.backward(y)
    assert_close(leaf.grad.numpy(), engine(name, *arguments, gradient=y.detach().numpy()))


def test_deformable_attention(engine):
    value, shapes = features(2, 26, 3, 8), np.array([[4, 5], [2, 3]])
    points = scores(2, 7, 3, 2, 4, 2) * 1.4 - 0.2, scores(2, 7, 3, 2, 4)
    theirs = engine(
        "mmcv.ops.multi_scale_deform_attn:multi_scale_deformable_attn_pytorch",
        value,
        shapes,
        *points,
    )
    assert_close(roikit.deformable_attention(value, shapes, [0, 20], *points), theirs)


@pytest.mark.parametrize("given", [{}, {"mode": "iof"}, {"aligned": True}, {"clockwise": False}])
def test_mmcvs_rotated_iou(engine, given):
    boxes = turned(50, 6.3), turned(50, 6.3, 1)
    assert_close(
        roikit.rotated_iou(*boxes, dialect="mmcv", **given),
        engine("mmcv.ops:box_iou_rotated", *boxes, **given),
    )


def test_detectron2s_rotated_iou(engine):
    boxes = turned(50, 360), turned(40, 360, 1)
    theirs = engine("detectron2.layers.rotated_boxes:pairwise_iou_rotated", *boxes)
    assert_close(roikit.rotated_iou(*boxes, dialect="detectron2"), theirs)


@pytest.mark.parametrize("clockwise", [False, True])
def test_mmcvs_rotated_suppression(engine, clockwise):
    given = turned(200, 6.3), scores(200), 0.3
    theirs = engine("mmcv.ops:nms_rotated", *given, clockwise=clockwise)
    assert_close(roikit.nms_rotated(*given, dialect="mmcv", clockwise=clockwise), theirs)


def test_detectron2s_rotated_suppression(engine):
    given, groups = (turned(200, 360), scores(200)), np.arange(200) % 3
    theirs = engine("detectron2.layers:nms_rotated", *given, 0.3)
    assert_close(roikit.nms_rotated(*given, 0.3, dialect="detectron2"), theirs)
    theirs = engine("detectron2.layers:batched_nms_rotated", *given, groups, 0.3)
    assert_close(roikit.nms_rotated(*given, 0.3, groups, dialect="detectron2"), theirs)


@pytest.mark.parametrize(
    "given",
    [{}, {"method": "gaussian", "offset": 1}, {"method": "naive", "offset": 1}, {"min_score": 2.0}],
)
def test_soft_nms(engine, given):
    inputs = corners(300, 60), scores(300)
    assert_close(roikit.soft_nms(*inputs, **given), engine("mmcv.ops:soft_nms", *inputs, **given))


@pytest.mark.parametrize("threshold", [0.5, -1])
def test_pasting(engine, threshold):
    given = scores(15, 14, 14), corners(15, 80), (70, 90)
    [theirs] = engine("detectron2.layers:paste_masks_in_image", *given, threshold)
    ours = roikit.paste_masks(*given, dialect="detectron2", threshold=threshold)
    # On the CPU the engine stops a pixel past the box, where a mask has not quite faded.
    differ = np.abs(ours.astype(int) - theirs) > (threshold < 0)
    assert not (differ & ((theirs != 0) | (threshold > 0))).any()
    assert differ.mean() < 1e-3
