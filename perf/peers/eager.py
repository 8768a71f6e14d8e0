"""Head operators in plain PyTorch and torchvision code: the yardsticks where no engine has one."""

from __future__ import annotations

import math
from collections import OrderedDict
from typing import Any

import numpy as np
import torch
from torchvision import ops


def nms(boxes: Any, scores: Any, idxs: Any = None, *, iou_threshold: float) -> Any:
    if idxs is None:
        return ops.nms(boxes, scores, iou_threshold)
    return ops.batched_nms(boxes, scores, idxs, iou_threshold)


def nms_by_class(boxes: Any, scores: Any, _most: Any, iou: Any, least: Any) -> Any:
    """The work of ONNX's operator on one image, but for its limit and its order."""
    classes, places = torch.nonzero(scores[0] > least, as_tuple=True)
    return ops.batched_nms(boxes[0, places], scores[0, classes, places], classes, float(iou))


def multi_level(rois: Any, *levels: Any, scales: list[float], **attributes: Any) -> Any:
    maps = OrderedDict((str(i), level) for i, level in enumerate(levels))
    pool = ops.MultiScaleRoIAlign(list(maps), **attributes)
    images = len(levels[0])
    boxes = [rois[:, 1:]] if images == 1 else [rois[rois[:, 0] == n, 1:] for n in range(images)]
    picture = tuple(round(side / scales[0]) for side in levels[0].shape[2:])
    return pool(maps, boxes, [picture] * images)


def yolo_box(x: Any, sizes: Any, **a: Any) -> tuple[Any, Any]:
    images, _, rows, columns = x.shape
    anchors = torch.tensor(a["anchors"], device=x.device).view(-1, 1, 1, 2)
    cells = x.view(images, len(anchors), -1, rows, columns).permute(0, 1, 3, 4, 2)
    down, across = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    picture, stretch = sizes.flip(1).view(-1, 1, 1, 1, 2), a.get("scale_x_y", 1)
    cell = picture / torch.tensor([columns, rows], device=x.device)
    offset = cells[..., :2].sigmoid() * stretch - (stretch - 1) / 2
    centre = (torch.stack([across, down], -1).to(x.device) + offset) * cell
    half = cells[..., 2:4].exp() * anchors * cell / (2 * a["downsample_ratio"])
    low, high = centre - half, centre + half
    if a.get("clip_bbox", True):
        low, high = low.clamp(min=0), high.minimum(picture - 1)
    conf = cells[..., 4:5].sigmoid()
    passed = conf >= a["conf_thresh"]
    boxes, scores = torch.cat([low, high], -1) * passed, cells[..., 5:].sigmoid() * (conf * passed)
    return boxes.reshape(images, -1, 4), scores.reshape(images, -1, a["class_num"])


def _select(boxes: Any, scores: Any, a: dict[str, Any]) -> list[Any]:
    least, most = float(np.float32(a["score_threshold"])), a["max_output_boxes"]
    if a.get("best_class_only"):
        best, classes = scores.max(1)
        (places,) = torch.nonzero(best >= least, as_tuple=True)
        classes = classes[places]
    else:
        places, classes = torch.nonzero(scores >= least, as_tuple=True)
    order = scores[places, classes].argsort(descending=True, stable=True)
    places, classes = places[order], classes[order]
    # Ranks stand in for the scores, so that ties keep their order.
    ranks = -torch.arange(len(order), dtype=torch.float64, device=boxes.device)
    groups = classes * (not a.get("class_agnostic"))
    first, second = boxes[places, classes].double().tensor_split(2, dim=1)
    corners = torch.cat([first.minimum(second), first.maximum(second)], 1)
    # torchvision keeps an IoU that equals its threshold.
    just_below = math.nextafter(float(np.float32(a["iou_threshold"])), -math.inf)
    kept = ops.batched_nms(corners, ranks, groups, just_below)[:most]
    places, classes = places[kept], classes[kept]
    spare, pad = most - len(places), torch.nn.functional.pad
    return [
        torch.tensor([len(places)], dtype=torch.int32),
        pad(boxes[places, classes], (0, 0, 0, spare)),
        pad(scores[places, classes], (0, spare)),
        pad(classes.int(), (0, spare), value=-1),
        pad(places.int(), (0, spare), value=-1),
    ]


def efficient_nms(boxes: Any, scores: Any, **a: Any) -> list[Any]:
    """Stands in for TensorRT's plugin: a score at the threshold stays, and an IoU at it goes."""
    scores = scores.sigmoid() if a.get("score_activation") else scores
    if a.get("background_class", -1) >= 0:
        scores = scores.index_fill(2, torch.tensor(a["background_class"]), -torch.inf)
    if a.get("box_coding"):
        boxes = ops.box_convert(boxes, "cxcywh", "xyxy")
    boxes = (boxes if boxes.dim() == 4 else boxes[:, :, None]).expand(*scores.shape, 4)
    images = [_select(one, its_scores, a) for one, its_scores in zip(boxes, scores, strict=True)]
    return [torch.stack(parts) for parts in zip(*images, strict=True)]
