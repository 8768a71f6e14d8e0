#!/usr/bin/env python3
"""Times the steps around a detector's network, through torchvision's and Ultralytics' own calls.

usage: perf/post_processing.py [--device cuda] [--threads N]
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import roikit
import torch
from peers.detectors import CLASSES, ultralytics
from peers.logits import PICTURE, softmax_logits
from torchvision.models.detection import _utils, roi_heads
from torchvision.models.detection.ssd import SSD
from turns import Call, print_header, report

Work = Iterator[tuple[str, Call]]


def boxes_on(height: int, width: int, count: int) -> Any:
    """Their sides are from 3% to 60% of the picture's."""
    sides = 0.03 * 20 ** torch.rand(count, 1) * 2 ** (torch.rand(count, 2) - 0.5)
    corners = torch.rand(count, 2) * (1 - sides)
    return torch.cat([corners, corners + sides], 1) * torch.tensor([width, height] * 2)


def of_torchvision() -> Work:
    coder = _utils.BoxCoder((10, 10, 5, 5))
    maps = [torch.empty(1, 1, side, side) for side in (20, 10, 5, 3, 2, 1)]
    anchors = roikit.default_boxes((320, 320), maps, aspect_ratios=[[2, 3]] * 6, min_ratio=0.2)
    logits = softmax_logits((len(anchors), CLASSES), 0.001)[None]
    outputs = {"cls_logits": logits, "bbox_regression": torch.randn(1, len(anchors), 4) / 5}
    limits = {"topk_candidates": 300, "detections_per_img": 300}
    head = SimpleNamespace(box_coder=coder, score_thresh=0.001, nms_thresh=0.55, **limits)
    yield (
        "SSDlite's detections",
        partial(SSD.postprocess_detections, head, outputs, [anchors], [(320, 320)]),
    )
    head = SimpleNamespace(
        box_coder=coder, score_thresh=0.05, nms_thresh=0.5, detections_per_img=100
    )
    given = (
        softmax_logits((1000, CLASSES), 0.05),
        torch.randn(1000, 4 * CLASSES),
        [boxes_on(*PICTURE, 1000)],
    )
    yield (
        "An R-CNN's detections",
        partial(roi_heads.RoIHeads.postprocess_detections, head, *given, [PICTURE]),
    )
    boxes = boxes_on(*PICTURE, 100)
    yield (
        "Keypoints of 100 boxes",
        partial(roi_heads.heatmaps_to_keypoints, torch.randn(100, 17, 56, 56), boxes),
    )
    yield (
        "Pasting 100 masks",
        partial(roi_heads.paste_masks_in_image, torch.rand(100, 1, 28, 28), boxes, PICTURE),
    )


def prediction_with(candidates: int, classes: int, extras: int, threshold: float) -> Any:
    """Of 8,400 boxes, which crowd around 30 objects."""
    objects = boxes_on(640, 640, 30)[torch.arange(8400) % 30]
    centres, sizes = (objects[:, :2] + objects[:, 2:]) / 2, objects[:, 2:] - objects[:, :2]
    boxes = torch.cat([centres, sizes], 1) + sizes.repeat(1, 2) * torch.randn(8400, 4) / 10
    scores = torch.rand(8400 * classes) * threshold
    if candidates <= 8400:  # each is a box of its own, with its object's class
        passing = torch.randperm(8400)[:candidates]
        passing = passing * classes + passing % 30 % classes
    else:
        passing = torch.randperm(len(scores))[:candidates]
    scores[passing] = threshold + (1 - threshold) * torch.rand(candidates) ** 4 + 1e-6
    return torch.cat([boxes, scores.view(8400, -1), torch.rand(8400, extras)], 1).T.contiguous()[
        None
    ]


def of_ultralytics() -> Work:
    package = ultralytics()
    ops = importlib.import_module("ultralytics.utils.ops")
    suppress = partial(
        importlib.import_module("ultralytics.utils.nms").non_max_suppression, iou_thres=0.7
    )
    yield "YOLO's NMS, 300 candidates", partial(suppress, prediction_with(300, 80, 0, 0.25))
    yield (
        "  30,000, as in validation",
        partial(suppress, prediction_with(30000, 80, 0, 0.001), 0.001, multi_label=True),
    )
    yield (
        "  2,000 oriented ones",
        partial(suppress, prediction_with(2000, 15, 1, 0.25), nc=15, rotated=True),
    )
    protos = torch.nn.functional.interpolate(torch.randn(1, 32, 20, 20), 160, mode="bilinear")[0]
    for name, make, size in (
        ("30 masks at 640x640", partial(ops.process_mask, upsample=True), (640, 640)),
        ("30 native ones at 1080x1920", ops.process_mask_native, (1080, 1920)),
    ):
        yield name, partial(make, protos, torch.randn(30, 32), boxes_on(*size, 30), size)

    validator = object.__new__(package.models.yolo.segment.SegmentationValidator)
    vars(validator).update(
        niou=10, iouv=torch.linspace(0.5, 0.95, 10), class_map=[1], is_lvis=False
    )
    boxes, zeros = boxes_on(640, 640, 100), torch.zeros(100)
    masks = ops.process_mask_native(protos, torch.randn(100, 32), boxes, (640, 640))
    found = {"bboxes": boxes, "conf": zeros, "cls": zeros, "masks": masks}
    truths = {"bboxes": boxes[:8], "cls": zeros[:8], "masks": masks[:8].float(), "im_file": "1.jpg"}
    truths |= {"imgsz": (640, 640), "ori_shape": (500, 667), "ratio_pad": ((0.96, 0.9595), (0, 80))}

    def validate() -> None:
        validator.jdict = []
        validator._process_batch(found, truths)
        validator.pred_to_json(validator.scale_preds(found, truths), truths)

    yield "Validating 100 masks, with JSON", validate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--threads", type=int, default=1)
    flags = parser.parse_args()
    ultralytics()  # whose import sets the threads
    torch.manual_seed(0)
    torch.set_num_threads(flags.threads)
    torch.set_default_device(flags.device)
    print_header()
    with torch.inference_mode():
        for work in (of_torchvision(), of_ultralytics()):
            for name, call in work:
                report(name, call, flags.device)


if __name__ == "__main__":
    main()
