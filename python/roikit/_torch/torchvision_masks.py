"""torchvision's masks, keypoints and overlaps of boxes, and their replacements."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .probes import drawn, drawn_boxes
from .replacing import are_plain, node_of, require_no_gradient, run_node
from .serving import Entry, count_served
from .tally import DeclinedError

_MANY_NUMBERS = 4096
"""On a CPU roikit saves a dozen small calls in resizing, and the engine's loops are the faster."""


def _paste_masks(masks: Any, boxes: Any, size: Any, padding: int) -> Any:
    if not are_plain(masks, boxes) or not masks.is_floating_point():
        return None
    require_no_gradient(masks)
    if masks.dtype is not torch.float32:  # autocast may resize in f32
        masks = masks.to(torch.nn.functional.interpolate(masks[:0], 1, mode="bilinear").dtype)
    [pasted] = run_node(
        node_of("PasteMasks", "torchvision", {"padding": padding}), (masks, boxes), size
    )
    count_served("paste_masks_in_image")
    return pasted


def _keypoints(maps: Any, rois: Any) -> Any:
    if not are_plain(maps, rois):
        return None
    require_no_gradient(maps, rois)
    found = run_node(node_of("HeatmapKeypoints", "torchvision", {}), (maps, rois))
    count_served("heatmaps_to_keypoints")
    return tuple(found)


def _resized(name: str, format: str, found: Any, from_size: Any, to_size: Any) -> Any:
    if not are_plain(found) or found.dtype is not torch.float32:
        return None
    if found.is_cpu and found.numel() > _MANY_NUMBERS:
        return None
    if found.requires_grad and torch.is_grad_enabled():
        return None  # the stage that gave them has said so
    node = node_of("ScaleCoordinates", "torchvision", {"format": format})
    [resized] = run_node(node, (found,), from_size, to_size)
    count_served(name)
    return resized


def _resize_boxes(boxes: Any, *sizes: Any) -> Any:
    return _resized("resize_boxes", "xyxy", boxes, *sizes) if boxes.dim() == 2 else None


def _resize_keypoints(points: Any, *sizes: Any) -> Any:
    return _resized("resize_keypoints", "xyv", points, *sizes) if points.shape[2:] == (3,) else None


def _overlaps(name: str, op: str, given: dict[str, Any], first: Any, second: Any) -> Any:
    if not are_plain(first, second):
        return None
    require_no_gradient(first, second)
    if not first.dtype is second.dtype is torch.float32:
        raise DeclinedError(f"torchvision works out the overlaps in {first.dtype}")
    [overlaps] = run_node(node_of(op, "torchvision", given), (first, second))
    count_served(name)
    return overlaps


def _box_iou(first: Any, second: Any, fmt: str) -> Any:
    if fmt == "cxcywhr":
        return _overlaps("box_iou", "RotatedIou", {}, first, second)
    if fmt not in ("xyxy", "xywh", "cxcywh"):
        return None
    return _overlaps("box_iou", "PairwiseIou", {"fmt": fmt}, first, second)


def _kin_of_box_iou(name: str, metric: str, first: Any, second: Any, eps: Any = None) -> Any:
    return _overlaps(name, "PairwiseIou", {"metric": metric, "eps": eps}, first, second)


def _overlap_entry(name: str, replacement: Any, **more: Any) -> Entry:
    return Entry(
        name,
        f"torchvision.ops.boxes:{name}",
        " ".join(["boxes1 boxes2", *more]),
        replacement,
        lambda: (drawn_boxes(5, 40), drawn_boxes(7, 40), *more.values()),
    )


def _kin_entry(name: str, metric: str, **more: Any) -> Entry:
    return _overlap_entry(name, functools.partial(_kin_of_box_iou, name, metric), **more)


ENTRIES = [
    Entry(
        "paste_masks_in_image",
        "torchvision.models.detection.roi_heads:paste_masks_in_image",
        "masks boxes img_shape padding",
        _paste_masks,
        lambda: (drawn(4, 1, 6, 6), drawn_boxes(4, 30), (28, 35), 1),
    ),
    Entry(
        "heatmaps_to_keypoints",
        "torchvision.models.detection.roi_heads:heatmaps_to_keypoints",
        "maps rois",
        _keypoints,
        lambda: (drawn(3, 2, 6, 6), drawn_boxes(3, 30)),
    ),
    Entry(
        "resize_boxes",
        "torchvision.models.detection.transform:resize_boxes",
        "boxes original_size new_size",
        _resize_boxes,
        lambda: (drawn_boxes(3, 30), (20, 30), (45, 31)),
    ),
    Entry(
        "resize_keypoints",
        "torchvision.models.detection.transform:resize_keypoints",
        "keypoints original_size new_size",
        _resize_keypoints,
        lambda: (drawn(3, 2, 3) * 40, (20, 30), (45, 31)),
    ),
    _overlap_entry("box_iou", _box_iou, fmt="xyxy"),
    _kin_entry("generalized_box_iou", "giou"),
    _kin_entry("distance_box_iou", "diou", eps=1e-7),
    _kin_entry("complete_box_iou", "ciou", eps=1e-7),
]
