"""Calls Ultralytics' own suppression, and gives its answer in the form of SelectDetections."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np
import torch

from .detectors import ultralytics

END_TO_END_COLUMNS = 6
"""A box, a score and a class. The package takes any tensor whose last axis has this size for such
rows."""


def _channels_first(prediction: Any, form: str, nc: int | None) -> Any:
    """The YOLOv8 tensor that has the same boxes and scores, since the package reads no other."""
    if form == "yolov5":
        last = 5 + nc if nc else prediction.shape[2]
        boxes, objectness, scores, extras = prediction.tensor_split([4, 5, last], dim=2)
        products = (scores.float() * objectness.float()).to(prediction.dtype)
        prediction = torch.cat([boxes, products, extras], 2).transpose(1, 2)
    elif form not in ("auto", "yolov8"):
        raise ValueError(f"format is {form!r}; must be auto, yolov8, yolov5 or end2end")
    if prediction.shape[2] == END_TO_END_COLUMNS:
        prediction = torch.nn.functional.pad(prediction, (0, 1))  # a box that scores 0
    return prediction


def select_detections(prediction: Any, **attributes: Any) -> list[Any]:
    """Count, boxes, scores, classes and indices; with `nc`, the extra columns too."""
    form, most = attributes.pop("format", "auto"), attributes.get("max_det", 300)
    if form != "end2end":
        prediction = _channels_first(prediction, form, attributes.get("nc"))
    for name, default in (("conf_thres", 0.25), ("iou_thres", 0.45)):
        attributes[name] = float(np.float32(attributes.get(name, default)))
    ultralytics()
    found, places = importlib.import_module("ultralytics.utils.nms").non_max_suppression(
        prediction, **attributes, end2end=form == "end2end", return_idxs=True, max_time_img=np.inf
    )

    def padded(parts: list[Any], filler: int) -> Any:
        whole = parts[0].new_full((len(parts), most, *parts[0].shape[1:]), filler)
        for image, part in zip(whole, parts, strict=True):
            image[: len(part)] = part
        return whole

    rows = padded([image.float() for image in found], 0)
    outputs = [
        torch.tensor([[len(image)] for image in found], dtype=torch.int32),
        rows[..., :4],
        rows[..., 4],
        padded([image[:, 5].int() for image in found], -1),
        padded([image.reshape(-1).int() for image in places], -1),
    ]
    return [*outputs, rows[..., END_TO_END_COLUMNS:]] if "nc" in attributes else outputs
