"""Head operators in plain PyTorch and torchvision code: the yardsticks where no engine has one."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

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


def _select(boxes: Any, scores: Any, rules: dict[str, Any]) -> list[Any]:
    if rules["best"]:
        best, classes = scores.max(1)
        (places,) = torch.nonzero(best > rules["least"], as_tuple=True)
        classes = classes[places]
    else:
        places, classes = torch.nonzero(scores > rules["least"], as_tuple=True)
    order = scores[places, classes].argsort(descending=True, stable=True)[: rules["candidates"]]
    places, classes = places[order], classes[order]
    # Ranks stand in for the scores, so that ties keep their order.
    ranks = -torch.arange(len(order), dtype=torch.float32, device=boxes.device)
    groups = classes * (not rules["agnostic"])
    kept = ops.batched_nms(boxes[places].double(), ranks.double(), groups, rules["iou"])
    places, classes = places[kept[: rules["most"]]], classes[kept[: rules["most"]]]
    spare, pad = rules["most"] - len(places), torch.nn.functional.pad
    return [
        torch.tensor([len(places)], dtype=torch.int32),
        pad(boxes[places], (0, 0, 0, spare)),
        pad(scores[places, classes], (0, spare)),
        pad(classes.int(), (0, spare), value=-1),
        pad(places.int(), (0, spare), value=-1),
    ]


def select_detections(*inputs: Any, **a: Any) -> list[Any]:
    if len(inputs) == 2:
        boxes, scores = inputs
        scores = scores.sigmoid() if a.get("score_activation") else scores
        if a.get("background_class", -1) >= 0:
            scores = scores.index_fill(2, torch.tensor(a["background_class"]), -torch.inf)
    elif inputs[0].shape[1] < inputs[0].shape[2]:
        boxes, scores = inputs[0].transpose(1, 2).tensor_split([4], dim=2)
    else:
        boxes, objectness, scores = inputs[0].tensor_split([4, 5], dim=2)
        scores = scores * objectness
    if a.get("box_coding", len(inputs) == 1):
        boxes = ops.box_convert(boxes, "cxcywh", "xyxy")
    rules = {
        "least": a.get("score_threshold", a.get("conf_thres", 0.25)),
        "iou": a.get("iou_threshold", a.get("iou_thres", 0.45)),
        "best": a.get("best_class_only", not a.get("multi_label", len(inputs) == 2)),
        "agnostic": a.get("class_agnostic", a.get("agnostic", False)),
        "most": a.get("max_output_boxes", a.get("max_det", 300)),
        "candidates": a.get("max_nms", 30000 if len(inputs) == 1 else None),
    }
    images = [_select(*image, rules) for image in zip(boxes, scores, strict=True)]
    return [torch.stack(parts) for parts in zip(*images, strict=True)]
