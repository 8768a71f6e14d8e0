"""Restates a workload in the dialect of each engine that has its operator.

Engines differ in small ways, so a restated case is the same amount of work, not the same answer.
"""

from __future__ import annotations

import numpy as np

from .case import Case
from .engines import PACKAGES, SIGMOID


def output_size_of(case: Case) -> list[int]:
    a = case.attributes
    for height, width in (
        ("pooled_h", "pooled_w"),
        ("pooledHeight", "pooledWidth"),
        ("output_height", "output_width"),
    ):
        if height in a or width in a:
            return [a.get(height, 1), a.get(width, 1)]
    size = a.get("output_size", a.get("pooled_shape", a.get("group_size", 1)))
    return [int(side) for side in np.broadcast_to(size, 2)]


def _roi_align(case: Case) -> list[Case]:
    a, (height, width) = case.attributes, output_size_of(case)
    x, rois = case.inputs[:2]
    if case.dialect == "torchvision":
        rois, indices = np.ascontiguousarray(rois[:, 1:]), rois[:, 0]
        shifted = bool(a.get("aligned", False))
    elif case.dialect == "openvino":
        indices, shifted = case.inputs[2], a.get("aligned_mode", "asymmetric") != "asymmetric"
    else:
        indices = case.inputs[2]
        shifted = a.get("coordinate_transformation_mode", 1) in (1, "half_pixel")
    mode = "max" if a.get("mode") in (0, "max") else "avg"
    common = {
        "spatial_scale": float(a.get("spatial_scale", 1)),
        "sampling_ratio": max(a.get("sampling_ratio", 0), 0),
    }
    onnx = {
        "output_height": height,
        "output_width": width,
        "mode": mode,
        "coordinate_transformation_mode": "half_pixel" if shifted else "output_half_pixel",
    }
    openvino = {
        "pooled_h": height,
        "pooled_w": width,
        "mode": mode,
        "aligned_mode": "half_pixel_for_nn" if shifted else "asymmetric",
    }
    cases = [
        Case(case.op, "onnx", common | onnx, [x, rois, indices.astype(np.int64)]),
        Case(case.op, "openvino", common | openvino, [x, rois, indices.astype(np.int32)]),
    ]
    if mode == "avg":
        joined = np.column_stack([indices, rois]).astype(np.float32)
        torchvision = {"output_size": [height, width], "aligned": shifted}
        cases.append(Case(case.op, "torchvision", common | torchvision, [x, joined]))
    return cases


def _roi_pool(case: Case) -> list[Case]:
    size, a = output_size_of(case), case.attributes
    scale = {"spatial_scale": float(a.get("spatial_scale", a.get("spatialScale", 1)))}
    inputs = [case.inputs[0], case.inputs[1].reshape(-1, 5)]
    return [
        Case(case.op, "onnx", scale | {"pooled_shape": size}, inputs),
        Case(case.op, "openvino", scale | {"pooled_h": size[0], "pooled_w": size[1]}, inputs),
        Case(case.op, "torchvision", scale | {"output_size": size}, inputs),
    ]


def _ps_roi_pool(case: Case) -> list[Case]:
    height, width = output_size_of(case)
    scale = {"spatial_scale": float(case.attributes.get("spatial_scale", 1))}
    cases = [Case(case.op, "torchvision", scale | {"output_size": [height, width]}, case.inputs)]
    if height == width:
        openvino = {"output_dim": case.inputs[0].shape[1] // height**2, "group_size": height}
        cases.append(Case(case.op, "openvino", scale | openvino | {"mode": "average"}, case.inputs))
    return cases


def _nms(case: Case) -> list[Case]:
    if case.dialect == "onnx":
        return [case, Case(case.op, "openvino", case.attributes, case.inputs)]
    if len(case.inputs) > 2:
        return [case]
    boxes, scores = case.inputs
    settings = np.array([[case.attributes["iou_threshold"]], [-np.inf]], np.float32)
    inputs = [boxes[None], scores[None, None], np.array([len(scores)]), *settings]
    return [case, *(Case(case.op, dialect, {}, inputs) for dialect in ("onnx", "openvino"))]


def _multi_level(case: Case) -> list[Case]:
    if case.dialect != "torchvision" or len(case.inputs[1]) > 1:
        return [case]
    a = case.attributes
    attributes = {
        "output_size": output_size_of(case)[0],
        "sampling_ratio": max(a["sampling_ratio"], 0),
        "pyramid_scales": [round(1 / scale) for scale in a["scales"]],
    }
    inputs = [np.ascontiguousarray(case.inputs[0][:, 1:]), *case.inputs[1:]]
    return [case, Case(case.op, "openvino", attributes, inputs)]


def for_peers(case: Case) -> list[Case]:
    if case.op == "Nms":
        return _nms(case)
    if case.op == "MultiLevelRoiAlign":
        return _multi_level(case)
    if case.op in ("YoloBox", "SelectDetections"):
        return [Case(case.op, "torchvision", case.attributes, case.inputs)]
    if case.op == "RoiAlign":
        return _roi_align(case)
    if case.op == "RoiPool" and case.attributes.get("method") != "bilinear":
        return _roi_pool(case)
    if case.op == "PsRoiPool" and case.attributes.get("mode") != "bilinear":
        return _ps_roi_pool(case)
    if case.op == "YoloBoxHead":
        return [Case(SIGMOID, dialect, {}, case.inputs) for dialect in PACKAGES]
    return [case] if case.dialect in PACKAGES else []
