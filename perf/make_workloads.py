#!/usr/bin/env python3
"""Writes the project's own workloads, with seeded boxes, into perf/workloads."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from peers.case import Array

FOLDER = Path(__file__).parent / "workloads"


def proposals(count: int, height: int, width: int) -> Array:
    """Rows of image, x1, y1, x2, y2. Like real ones they crowd around objects; most are small."""
    random = np.random.default_rng(count)
    picture = np.array([width, height])
    objects = random.uniform(0.15, 0.85, (12, 2)) * picture
    side = np.exp(random.uniform(np.log(24), np.log(0.6 * height), (count, 1)))
    size = side * np.exp(random.normal(0, 0.3, (count, 1)) * [1, -1])
    centre = random.choice(objects, count) + random.normal(0, 0.08, (count, 2)) * picture
    corners = [np.clip(centre + sign * size / 2, 0, picture - 1) for sign in (-1, 1)]
    return np.column_stack([np.zeros(count), *corners]).astype(np.float32)


def yolo_v8_output() -> Array:
    """Like a real one, it has a few objects that many boxes find, and a haze of low scores."""
    random = np.random.default_rng(8)
    objects = np.hstack([random.uniform(80, 560, (15, 2)), random.uniform(30, 250, (15, 2))])
    boxes = np.hstack([random.uniform(0, 640, (8400, 2)), random.uniform(10, 200, (8400, 2))])
    scores = np.exp(random.normal(-10.5, 1.7, (8400, 80)))
    scores[scores < 5e-4] = 0  # so that the file compresses
    places, found = random.permutation(8400)[:600], random.integers(0, 15, 600)
    boxes[places] = objects[found] + random.normal(0, 5, (600, 4))
    scores[places, found * 5] = random.uniform(0, 1, 600) ** 3
    return np.hstack([boxes, scores.clip(0, 1)]).T[None].astype(np.float16)


def write(name: str, about: str, operator: str, inputs: list[Any], **attributes: Any) -> None:
    """An input is an array, a file or the shape of a random array. `operator` is `Op/dialect`."""
    entries: list[Any] = []
    for index, item in enumerate(inputs):
        if isinstance(item, np.ndarray):
            entries.append(f"data/{name}.{index}.npy")
            np.save(FOLDER / entries[-1], item)
        elif isinstance(item, str):
            entries.append(item)
        else:
            entries.append({"normal": item})
    op, dialect = operator.split("/")
    file = {"about": about, "op": op, "dialect": dialect, "attributes": attributes}
    lines = [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in (file | {"inputs": entries}).items()]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    (FOLDER / "data").mkdir(parents=True, exist_ok=True)
    write(
        "fpn-box-head",
        "Faster R-CNN's box head at stride 8 of an 800x1344 picture",
        "RoiAlign/torchvision",
        [[1, 256, 100, 168], proposals(512, 800, 1344)],
        output_size=7,
        spatial_scale=0.125,
        sampling_ratio=2,
        aligned=True,
    )
    write(
        "fpn-mask-head",
        "Mask R-CNN's mask head at stride 16, with adaptive sampling",
        "RoiAlign/torchvision",
        [[1, 256, 50, 84], proposals(128, 800, 1344)],
        output_size=14,
        spatial_scale=0.0625,
        aligned=True,
    )
    write(
        "zf-roi-pool",
        "Faster R-CNN on ZFNet, for a 600x1000 picture",
        "RoiPool/onnx",
        [[1, 256, 39, 64], proposals(300, 600, 1000)],
        pooled_shape=[6, 6],
        spatial_scale=0.0625,
    )
    write(
        "rfcn-voc",
        "R-FCN's 21 class scores, for a 600x1000 picture",
        "PsRoiPool/torchvision",
        [[1, 21 * 49, 38, 63], proposals(300, 600, 1000)],
        output_size=7,
        spatial_scale=0.0625,
    )
    write(
        "deformable-rfcn-voc",
        "Deformable R-FCN's 21 class scores",
        "DeformablePsRoiPool/openvino",
        [[1, 21 * 49, 38, 63], proposals(300, 600, 1000), [300, 2, 7, 7]],
        output_dim=21,
        group_size=7,
        part_size=7,
        spatial_scale=0.0625,
        spatial_bins_x=4,
        spatial_bins_y=4,
        trans_std=0.1,
    )
    write(
        "ssd300-priors",
        "SSD300's first feature map",
        "PriorBox/openvino",
        [np.array([38, 38], np.int32), np.array([300, 300], np.int32)],
        min_size=[30.0],
        max_size=[60.0],
        aspect_ratio=[2.0],
        flip=True,
        step=8.0,
        offset=0.5,
        variance=[0.1, 0.1, 0.2, 0.2],
    )
    write(
        "yolo416-head",
        "YOLOv3 at 416 pixels, finest scale",
        "YoloBoxHead/paddle",
        [[1, 255, 52, 52]],
        anchors=[10, 13, 16, 30, 33, 23],
        class_num=80,
    )
    write_heads()


def write_heads() -> None:
    write(
        "fpn-pyramid",
        "Faster R-CNN's box head on all four levels of an 800x1344 picture",
        "MultiLevelRoiAlign/torchvision",
        [proposals(1000, 800, 1344), *([1, 256, 200 >> i, 336 >> i] for i in range(4))],
        output_size=7,
        sampling_ratio=2,
        scales=[0.25, 0.125, 0.0625, 0.03125],
    )
    write(
        "rpn-nms",
        "A proposal network's 4000 best boxes on an 800x1344 picture",
        "Nms/torchvision",
        [
            proposals(4000, 800, 1344)[:, 1:],
            np.random.default_rng(4).permutation(4000).astype(np.float32) / 4000,
        ],
        iou_threshold=0.7,
    )
    write(
        "yolov8-detect",
        "YOLOv8 at 640 pixels, at the threshold used to detect",
        "SelectDetections/ultralytics",
        [yolo_v8_output()],
        conf_thres=0.25,
    )
    write(
        "yolov8-validate",
        "YOLOv8 at 640 pixels, at the threshold used to measure accuracy",
        "SelectDetections/ultralytics",
        ["data/yolov8-detect.0.npy"],
        conf_thres=0.001,
        iou_thres=0.7,
        multi_label=True,
    )
    random = np.random.default_rng(5)
    corners = proposals(2000, 1024, 1024)[:, 1:]
    turned = np.hstack(
        [
            (corners[:, :2] + corners[:, 2:]) / 2,
            corners[:, 2:] - corners[:, :2],
            random.uniform(-1.5, 1.5, (2000, 1)),
        ]
    )
    scores = random.permutation(2000) / 2000
    write(
        "aerial-nms",
        "2000 rotated proposals on a 1024x1024 tile",
        "NmsRotated/openvino",
        [
            turned[None].astype(np.float32),
            scores[None, None].astype(np.float32),
            np.array([2000]),
            np.array([0.5], np.float32),
            np.array([0], np.float32),
        ],
    )


if __name__ == "__main__":
    main()
