"""Turns the nodes of an ONNX model into workloads for `roikit bench`."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import _onnx
from ._onnx import onnx


def _sizes(found: _onnx.Found, port: int, usual: list[int]) -> list[int]:
    """An input's shape, with the usual size wherever the model leaves one free."""
    value = found.values.get(found.proto.input[port])
    if isinstance(value, onnx.TensorProto):
        sizes = list(value.dims)
    else:
        sizes = [] if value is None else [d.dim_value for d in value.type.tensor_type.shape.dim]
    if len(sizes) != len(usual):
        return usual
    return [size if size > 0 else other for size, other in zip(sizes, usual, strict=True)]


def _corners(count: int, height: float, width: float) -> Any:
    random, picture = np.random.default_rng(0), np.array([width, height])
    centres = random.uniform(0.1, 0.9, (count, 2)) * picture
    halves = (
        picture.min()
        * 0.015
        * 20 ** random.random((count, 1))
        * random.uniform(0.7, 1.4, (count, 2))
    )
    return np.hstack([(centres - halves).clip(0), (centres + halves).clip(max=picture)]).astype(
        "f4"
    )


def _pooling_inputs(found: _onnx.Found, shape: list[int] | None, rois: int) -> list[Any]:
    scale = found.attributes.get("spatial_scale", 1)
    # Those of a picture of 800 by 1216, if the scale tells the map's size.
    sides = [max(round(side * (scale if scale < 1 else 1 / 16)), 1) for side in (800, 1216)]
    x = _sizes(found, 0, shape or [1, 256, *sides])
    apart = found.proto.op_type == "RoiAlign"
    count = _sizes(found, 1, [rois, 4 if apart else 5])[0]
    corners, images = (
        _corners(count, x[2] / scale, x[3] / scale),
        np.arange(count) * x[0] // max(count, 1),
    )
    boxes = [corners, images] if apart else [np.column_stack([images, corners])]
    return [{"normal": x}, *boxes]


def _nms_inputs(found: _onnx.Found, rois: int) -> list[Any]:
    known = _sizes(found, 0, [1, rois, 4])
    images, classes, count = _sizes(found, 1, [known[0], 1, known[1]])
    boxes = _corners(images * count, 800, 1216)
    if found.attributes.get("center_point_box"):
        boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    scores = 0.001 / (np.random.default_rng(1).random((images, classes, count), np.float32) + 0.001)
    inputs = [boxes.reshape(images, count, 4), scores]
    for name, usual in zip(found.proto.input[2:], (count, 0.5, 0.0), strict=False):
        value = found.values.get(name)
        inside = isinstance(value, onnx.TensorProto) and not value.external_data
        inputs.append(
            onnx.numpy_helper.to_array(value) if inside else np.array(usual if name else usual * 0)
        )
    return inputs


def write_workloads(model: Path, folder: Path, shape: list[int] | None, rois: int) -> list[Path]:
    """Writes one for each node, but for those that would be the same as an earlier one."""
    paths: list[Path] = []
    seen = set()
    for found in filter(_onnx.Found.has_operator, _onnx.find(_onnx.load(model))):
        try:
            op = found.node().op
        except (ValueError, TypeError) as error:
            print(f"roikit: {found.name} is left out: {error}", file=sys.stderr)
            continue
        inputs = _nms_inputs(found, rois) if op == "Nms" else _pooling_inputs(found, shape, rois)
        sizes = [
            x["normal"] if isinstance(x, dict) else x.tolist() if x.size == 1 else x.shape
            for x in inputs
        ]
        if (key := repr((op, sorted(found.attributes.items()), sizes))) in seen:
            continue
        seen.add(key)
        own = folder / str(len(paths))
        own.mkdir()
        for i, x in enumerate(inputs):
            if not isinstance(x, dict):
                np.save(own / f"{i}.npy", x)
                inputs[i] = f"{i}.npy"
        what = "x".join(map(str, sizes[1] if op == "Nms" else sizes[0]))
        boxes = "" if op == "Nms" else f", {sizes[1][0]} boxes"
        name = re.sub(r"[^\w.-]+", "_", found.name).strip("_")[:100]
        paths.append(own / f"{name} ({found.proto.op_type} {what}{boxes}).json")
        case = {"op": op, "dialect": "onnx", "attributes": found.attributes, "inputs": inputs}
        paths[-1].write_text(json.dumps(case))
    if not paths:
        raise ValueError(f"{model} has no {', '.join(_onnx.OPERATORS)} that roikit can run")
    return paths
