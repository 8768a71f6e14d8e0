"""Ultralytics' predictors and validator with and without the drop-in, and `decode_yolo`."""

import functools
import importlib

import numpy as np
import pytest
import roikit
import torch
from peers.detectors import from_ultralytics, picture, ultralytics
from samples import corners, tensors
from serving import assert_same_flags, both, on_devices, order_of

ultralytics()
nms, ops = (importlib.import_module(f"ultralytics.utils.{name}") for name in ("nms", "ops"))
SIDE = 256
TASKS = {
    "detect": "yolo11n",
    "segment": "yolo11n-seg",
    "pose": "yolo11n-pose",
    "obb": "yolo11n-obb",
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@functools.cache
def model_for(name):
    return from_ultralytics(name, SIDE)


def photograph(height, width):
    return (picture(height, width).permute(1, 2, 0) * 255).byte().numpy()


def predicted(name, image, **given):
    return model_for(name).predict(image, imgsz=SIDE, iou=0.45, rect=False, **given)[0]


def rows_of(result):
    return (result.boxes if result.obb is None else result.obb).data


@on_devices
@pytest.mark.parametrize(
    ("task", "given", "served"),
    [
        ("detect", {"classes": list(range(0, 80, 2)), "conf": 0.1}, []),
        ("segment", {}, ["process_mask"]),
        ("segment", {"retina_masks": True}, ["process_mask_native"]),
        ("pose", {}, []),
        ("obb", {"agnostic_nms": True}, []),
    ],
)
def test_a_prediction_is_the_same(task, given, served, device):
    model_for(TASKS[task]).predictor = None  # which would keep an earlier call's arguments
    call = functools.partial(predicted, TASKS[task], photograph(300, 333), device=device, **given)
    ours, theirs = both(call, "non_max_suppression", *served)
    assert len(theirs) >= 5
    order = order_of(rows_of(ours), rows_of(theirs), rows_of(theirs)[:, -2])
    torch.testing.assert_close(rows_of(ours)[order], rows_of(theirs))
    if task == "segment":
        assert_same_flags(ours.masks.data[order], theirs.masks.data)
    if task == "pose":
        torch.testing.assert_close(ours.keypoints.data[order], theirs.keypoints.data)


@on_devices
@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("given", [{}, {"multi_label": True, "max_nms": 500}, {"conf_thres": 1.0}])
def test_suppression_gives_the_same_rows_and_indices(rotated, given, device):
    prediction = torch.rand(2, 10, 700, device=device)
    prediction[:, :4] = prediction[:, :4] * 60 + 10
    prediction[:, 4] *= 3  # which is no score, but the engine takes it
    if "conf_thres" in given:
        prediction[1, 4] = 0

    def call():
        return nms.non_max_suppression(
            prediction.clone(), nc=5, rotated=rotated, return_idxs=True, **given
        )

    torch.testing.assert_close(*both(call, "non_max_suppression"))


@on_devices
@pytest.mark.parametrize("size", [(96, 128), (100, 131), (333, 200), (41, 500), (7, 9)])
def test_masks_are_the_same_at_any_size(size, device):
    [boxes] = tensors(corners(12, 1) * np.float32(size[::-1] * 2), device=device)
    given = (torch.randn(8, 24, 32, device=device), torch.randn(12, 8, device=device), boxes, size)
    for upsample in (False, True):
        assert_same_flags(
            *both(functools.partial(ops.process_mask, *given, upsample), "process_mask")
        )
    assert_same_flags(*both(lambda: ops.process_mask_native(*given), "process_mask_native"))


@on_devices
def test_a_segmentations_validation_is_the_same(device):
    validator = object.__new__(ultralytics().models.yolo.segment.SegmentationValidator)
    vars(validator).update(
        niou=10, iouv=torch.linspace(0.5, 0.95, 10), class_map=[7], is_lvis=False
    )
    [boxes] = tensors(corners(20, 128), device=device)
    given = (torch.randn(8, 32, 32, device=device), torch.randn(20, 8, device=device), boxes)
    masks, zeros = ops.process_mask_native(*given, (128, 128)), torch.zeros(20, device=device)
    found = {"bboxes": boxes, "conf": zeros + 0.5, "cls": zeros, "masks": masks}
    truths = {"bboxes": boxes[:6], "cls": zeros[:6], "masks": masks[:6].roll(1, 2).float()}
    truths |= {
        "imgsz": (128, 128),
        "ori_shape": (200, 256),
        "ratio_pad": ((0.5, 0.5), (0, 14)),
        "im_file": "3.jpg",
    }

    def call():
        validator.jdict = []
        matches = validator._process_batch(found, truths)["tp_m"]
        assert validator.pred_to_json(validator.scale_preds(found, truths), truths) is None
        return matches.tolist(), validator.jdict

    ours, theirs = both(
        call, "scale_masks", "run_lengths", *(["mask_iou"] if device == "cpu" else [])
    )
    assert np.any(theirs[0])
    assert ours == theirs


def raw_outputs(name, image):
    """What an exported model gives."""
    letterbox = importlib.import_module("ultralytics.data.augment").LetterBox((SIDE, SIDE))
    x = torch.from_numpy(letterbox(image=image)[..., ::-1].copy()).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        outputs = model_for(name).predictor.model.model(x)[0]
    return [y.numpy() for y in (outputs if isinstance(outputs, tuple) else [outputs])]


@pytest.mark.parametrize("task", TASKS)
def test_decode_yolo_gives_the_predictors_results(task):
    image = photograph(300, 420)
    model_for(TASKS[task]).predictor = None
    theirs = predicted(TASKS[task], image, retina_masks=True)
    [ours] = roikit.decode_yolo(
        raw_outputs(TASKS[task], image), task, (SIDE, SIDE), image.shape[:2]
    )
    rows = np.column_stack(ours[:3]).astype("f4")
    if task == "segment":  # the predictor drops a box whose mask is empty
        rows, masks = (x[ours.masks.any((1, 2))] for x in (rows, ours.masks))
        assert_same_flags(masks, theirs.masks.data)
    assert len(rows) >= 5
    np.testing.assert_allclose(rows, rows_of(theirs), atol=0.01)
    if task == "pose":
        np.testing.assert_allclose(ours.keypoints, theirs.keypoints.data, atol=0.01)


def test_decode_yolo_takes_end_to_end_rows_and_names_what_does_not_fit():
    rows = np.zeros((2, 300, 7), "f4")
    rows[1, 0] = [32, 32, 10, 6, 0.9, 3, 0.5]
    none, one = roikit.decode_yolo(rows, "OBB", (64, 64), [(64, 64), (64, 128)], end2end=True)
    assert (len(none.boxes), one.boxes.tolist(), one.classes.tolist()) == (
        0,
        [[64, 32, 20, 12, 0.5]],
        [3],
    )
    for outputs, task, words in (
        (rows, "obb", "end2end"),
        (rows, "segment", "prototypes"),
        (np.zeros((1, 30, 99), "f4"), "pose", "51 further columns"),
    ):
        with pytest.raises(ValueError, match=words):
            roikit.decode_yolo(outputs, task, (64, 64), (64, 64))


@pytest.mark.parametrize("agnostic", [False, True])
def test_top_detections_are_an_end_to_end_heads(agnostic):
    head = importlib.import_module("ultralytics.nn.modules.head").Detect(nc=6, ch=(8,))
    head.max_det, head.agnostic_nms = 50, agnostic
    prediction = torch.rand(2, 400, 12)
    given = {"nc": 6, "max_det": 50, "agnostic_nms": agnostic, "conf_thres": -1, "rows": True}
    torch.testing.assert_close(
        roikit.top_detections(prediction, **given)[1], head.postprocess(prediction)
    )
