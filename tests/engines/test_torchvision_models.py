"""torchvision's detectors and their steps, with and without the drop-in."""

import numpy as np
import pytest
import roikit
import torch
from peers.detectors import from_torchvision, picture
from pycocotools import mask as coco
from samples import corners, tensors
from serving import both, needs_a_gpu, on_devices, order_of, waits_in
from torchvision import ops
from torchvision.models.detection import roi_heads, transform

SHARED = ("anchors", "postprocess_detections")
R_CNN = (*SHARED, "proposals", "MultiScaleRoIAlign")
FEW = {"num_classes": 7, "rpn_post_nms_top_n_test": 60, "box_detections_per_img": 10}
MODELS = {
    "fasterrcnn_mobilenet_v3_large_fpn": ({"num_classes": 21}, R_CNN),
    "maskrcnn_resnet50_fpn": (FEW, (*R_CNN, "paste_masks_in_image")),
    "keypointrcnn_resnet50_fpn": (
        FEW | {"box_detections_per_img": 4},
        (*R_CNN, "heatmaps_to_keypoints"),
    ),
    "retinanet_resnet50_fpn": ({"num_classes": 21}, SHARED),
    "fcos_resnet50_fpn": ({"num_classes": 21, "score_thresh": 0.08}, SHARED),
    "ssdlite320_mobilenet_v3_large": ({"num_classes": 21}, SHARED),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def rows_of(found):
    return torch.column_stack([found["boxes"], found["labels"], found["scores"]])


@on_devices
@pytest.mark.parametrize("name", MODELS)
@torch.inference_mode()
def test_a_model_gives_the_same_detections(name, device, monkeypatch):
    # TF32 keeps 10 bits, so a layer would turn a pooled value's last bit into a thousandth.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    given, served = MODELS[name]
    model = from_torchvision(name, 160, 224, **given).to(device)
    batch = [picture(160, 224).to(device), picture(112, 128, 1).to(device)]
    for ours, theirs in zip(*both(lambda: model(batch), *served), strict=True):
        assert list(ours) == list(theirs)
        assert len(theirs["boxes"]) >= 4
        order = order_of(rows_of(ours), rows_of(theirs), theirs["scores"])
        torch.testing.assert_close(
            {k: v[order] for k, v in ours.items()}, theirs, rtol=1e-3, atol=2e-3
        )


@needs_a_gpu
@pytest.mark.parametrize("name", MODELS)
@torch.inference_mode()
def test_on_cuda_a_stage_waits_once_for_a_whole_batch(name, monkeypatch):
    given, served = MODELS[name]
    model = from_torchvision(name, 160, 224, **given).cuda()
    batch = [picture(160, 224, seed).cuda() for seed in range(3)]
    # The engine's own resizing of pictures waits for each image.
    resized = model.transform(batch)
    monkeypatch.setattr(model.transform, "forward", lambda *_: resized)
    # Under autocast FCOS has boxes in f16, whose resizing is left to the engine.
    with torch.autocast("cuda", enabled="fcos" not in name):
        assert waits_in(lambda: model(batch)) == (2 if "proposals" in served else 1)


@pytest.fixture(scope="module")
def ssd():
    return from_torchvision("ssdlite320_mobilenet_v3_large", 64, 64, num_classes=4)


@on_devices
@pytest.mark.parametrize(
    "name", ["fasterrcnn_mobilenet_v3_large_fpn", "ssdlite320_mobilenet_v3_large"]
)
def test_under_autocast_the_types_are_the_engines(name, device):
    model = from_torchvision(name, 64, 64, num_classes=4).to(device)
    with torch.autocast(device):
        [ours], [theirs] = both(lambda: model([picture(64, 64).to(device)]), *SHARED)
    assert {k: v.dtype for k, v in ours.items()} == {k: v.dtype for k, v in theirs.items()}


def test_no_detection_gives_empty_tensors(ssd, monkeypatch):
    monkeypatch.setattr(ssd, "score_thresh", 0.999)
    ours, theirs = both(lambda: ssd([picture(64, 64)]), *SHARED)
    assert len(theirs[0]["boxes"]) == 0
    torch.testing.assert_close(ours, theirs)


def test_a_users_own_suppression_still_runs(ssd, monkeypatch):
    monkeypatch.setattr(ops.boxes, "batched_nms", lambda *_: torch.tensor([3]))
    ours, theirs = both(lambda: ssd([picture(64, 64)]), fallbacks=SHARED)
    torch.testing.assert_close(ours, theirs)


def test_scores_keep_their_gradient(ssd):
    x = picture(64, 64).requires_grad_()
    [ours], _ = both(lambda: ssd([x]), "anchors", fallbacks=["postprocess_detections"])
    assert torch.autograd.grad(ours["scores"].sum(), x)[0].any()


def test_each_image_has_anchors_of_its_own(ssd):
    images = ssd.transform([picture(64, 64)] * 2)[0]
    ours, theirs = both(
        lambda: ssd.anchor_generator(images, [torch.ones(2, 1, 3, 3)] * 6), "anchors"
    )
    ours[0].zero_()
    torch.testing.assert_close(ours[1], theirs[1])


@on_devices
@pytest.mark.parametrize("padding", [0, 1, 2])
def test_masks_are_pasted_alike(padding, device):
    [boxes] = tensors(corners(40, 90), device=device)
    boxes[:3, 2:] = boxes[:3, :2] + torch.tensor([[0], [0.3], [1]], device=device)
    masks = torch.rand(40, 1, 14, 14, device=device)
    call = roi_heads.paste_masks_in_image
    ours, theirs = both(lambda: call(masks, boxes.clamp(0), (70, 100), padding), call.__name__)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5)


@on_devices
@pytest.mark.parametrize("count", [0, 1, 50])
@pytest.mark.parametrize(("name", "row"), [("resize_boxes", [4]), ("resize_keypoints", [17, 3])])
def test_coordinates_are_resized_to_the_same_bits(name, row, count, device):
    found = torch.randn(count, *row, device=device) * 900
    ours, theirs = both(lambda: getattr(transform, name)(found, (800, 1199), [427, 640]), name)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_cropped_masks_and_run_lengths_hold_the_full_ones():
    masks, boxes = np.random.default_rng(0).random((30, 9, 9), np.float32), corners(30, 400)
    boxes[0], masks[0] = [-99, -99, 900, 900], 1
    given = (masks, boxes, (352, 400))
    full = roikit.paste_masks(*given, threshold=0.5)[:, 0]
    cropped, windows = roikit.paste_masks(*given, threshold=0.5, output="cropped")
    encoded = roikit.paste_masks(*given, output="rle")
    for whole, part, (x1, y1, x2, y2), own in zip(full, cropped, windows, encoded, strict=True):
        assert np.array_equal(whole[y1:y2, x1:x2], part)
        assert whole.sum() == part.sum()
        theirs = coco.encode(np.asfortranarray(whole, np.uint8))
        assert own == {"size": [352, 400], "counts": theirs["counts"].decode()}


@on_devices
def test_keypoints_are_found_alike(device):
    [boxes] = tensors(corners(12, 300), device=device)
    boxes[0, 2:] = boxes[0, :2] - 1
    maps = torch.randn(12, 5, 56, 56, device=device)
    call = roi_heads.heatmaps_to_keypoints
    torch.testing.assert_close(
        *both(lambda: call(maps, boxes), call.__name__), rtol=1e-4, atol=1e-4
    )


@on_devices
@pytest.mark.parametrize(
    "name", ["box_iou", "generalized_box_iou", "distance_box_iou", "complete_box_iou"]
)
def test_overlaps_are_served_unless_they_need_a_gradient(name, device):
    first, second = tensors(corners(9), corners(30, seed=2), device=device)
    call = getattr(ops, name)
    torch.testing.assert_close(*both(lambda: call(first, second), name))
    first.requires_grad_()
    inner = ["box_iou"] if name[0] in "dc" else []  # which the engine then calls
    assert both(lambda: call(first, second), fallbacks=[name, *inner])[0].requires_grad


def rotated_boxes(device):
    return torch.rand(60, 5, device=device) * torch.tensor([60, 60, 40, 40, 360], device=device)


@on_devices
@pytest.mark.skipif(not hasattr(torch.ops.torchvision, "box_iou_rotated"), reason="it has none")
def test_rotated_overlaps_are_the_engines(device):
    boxes = rotated_boxes(device)
    ours, theirs = both(lambda: ops.box_iou(boxes[:20], boxes[20:], fmt="cxcywhr"), "box_iou")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)


@on_devices
def test_rotated_overlaps_are_right_where_edges_coincide(device):
    boxes = rotated_boxes(device)
    half_a_turn = torch.tensor([0, 0, 0, 0, 180], device=device)
    for twins in (boxes, boxes + half_a_turn, boxes.nextafter(boxes + 1)):
        assert roikit.rotated_iou(boxes, twins, dialect="torchvision").diag().min() > 0.9995
