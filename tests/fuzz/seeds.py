"""Writes each fuzzer's first inputs, and a dictionary, into a folder.

usage: seeds.py FOLDER
"""

import json
import re
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
X, WIDE = [1, 18, 6, 7], [2, 18, 3, 4]
POOLED = {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "sampling_ratio": 0}
GROUPS = {
    "output_dim": 2,
    "group_size": 3,
    "spatial_scale": 1,
    "spatial_bins_x": 3,
    "spatial_bins_y": 3,
}
YOLO = {"anchors": [1, 2, 3, 4], "class_num": 4}
LIMITS = ["limit.npy", "half.npy", "half.npy"]
FILES = {
    "rois.npy": np.float32([[0, 1, 1, 4, 5], [0, -1, 2, 9, 3]]),
    "indices.npy": np.int64([0, 0]),
    "sizes.npy": np.int32([5, 7]),
    "images.npy": np.int32([[50, 70], [9, 9]]),
    "limit.npy": np.int64([3]),
    "half.npy": np.float32([0.5]),
    "fortran.npy": np.ones((2, 3, 4), ">f8", "F"),
    "narrow.npy": np.ones((3, 1), "f2"),
    "bytes.npy": np.arange(5, dtype="u1"),
}
CASES = [
    ("RoiAlign", "onnx", {"mode": "max", "output_height": 2}, [X, [2, 4], "indices.npy"]),
    ("RoiAlign", "openvino", POOLED | {"mode": "avg"}, [X, [2, 4], "indices.npy"]),
    ("RoiAlignRotated", "openvino", POOLED, [X, [2, 5], "indices.npy"]),
    ("RoiPool", "torchvision", {"output_size": [2, 3]}, [X, "rois.npy"]),
    ("PsRoiAlign", "torchvision", {"output_size": 3, "sampling_ratio": 2}, [X, "rois.npy"]),
    ("PsRoiPool", "openvino", GROUPS | {"mode": "bilinear"}, [X, "rois.npy"]),
    ("DeformablePsRoiPool", "openvino", GROUPS | {"part_size": 2}, [X, "rois.npy", [2, 2, 2, 2]]),
    (
        "MultiLevelRoiAlign",
        "openvino",
        {"output_size": 2, "sampling_ratio": 0, "pyramid_scales": [1, 2]},
        [[2, 4], X, X],
    ),
    (
        "PriorBox",
        "openvino",
        {"min_size": [9], "max_size": [20], "aspect_ratio": [2]},
        ["sizes.npy"] * 2,
    ),
    (
        "PriorBox",
        "openvino",
        {"fixed_size": [9], "density": [2], "fixed_ratio": [2]},
        ["sizes.npy"] * 2,
    ),
    (
        "PriorBox",
        "opencv",
        {"width": [9], "height": [3], "variance": 0.1, "offset_h": [0, 1], "offset_w": [0, 1]},
        ["sizes.npy"] * 2,
    ),
    ("PriorBoxClustered", "openvino", {"width": [9], "height": [3], "step": 4}, ["sizes.npy"] * 2),
    ("YoloBoxHead", "paddle", YOLO, [WIDE]),
    ("YoloBox", "paddle", YOLO | {"conf_thresh": 0.5, "downsample_ratio": 8}, [WIDE, "images.npy"]),
    (
        "RegionYolo",
        "openvino",
        {"coords": 4, "classes": 4, "num": 2, "axis": 1, "end_axis": 3, "do_softmax": True},
        [WIDE],
    ),
    ("Nms", "onnx", {"center_point_box": 1}, [[1, 9, 4], [1, 2, 9], *LIMITS]),
    ("Nms", "torchvision", {"iou_threshold": 0.5}, [[2, 4], [2], "indices.npy"]),
    ("NmsRotated", "openvino", {"clockwise": False}, [[1, 9, 5], [1, 2, 9], *LIMITS]),
    (
        "DetectionOutput",
        "openvino",
        {"nms_threshold": 0.5, "keep_top_k": [5], "top_k": 3},
        [[1, 24], [1, 18], [1, 2, 30]],
    ),
    (
        "GenerateProposals",
        "openvino",
        {"min_size": 0, "nms_threshold": 0.3, "pre_nms_count": 9, "post_nms_count": 5},
        [[1, 3], [3, 4, 2, 4], [1, 8, 3, 4], [1, 2, 3, 4]],
    ),
    ("SelectDetections", "ultralytics", {"max_det": 5, "multi_label": True}, [[1, 7, 20]]),
    (
        "SelectDetections",
        "tensorrt",
        {"score_threshold": 0, "iou_threshold": 0.5, "max_output_boxes": 4},
        [[1, 9, 4], [1, 9, 2]],
    ),
    ("Concat", "onnx", {"axis": -1}, [X, X]),
]
EDGES = [
    "0",
    "-1",
    "4096",
    "65536",
    "1048576",
    "16777216",
    "2147483647",
    "4294967296",
    "1e38",
    "1e-45",
    "4503599627370496",
]


def graph_of(op, dialect, attributes, inputs):
    sources = [
        {"name": f"x{i}", "file" if isinstance(x, str) else "normal": x}
        for i, x in enumerate(inputs)
    ]
    node = {
        "name": "a",
        "op": op,
        "dialect": dialect,
        "attributes": attributes,
        "inputs": [source["name"] for source in sources],
    }
    join = {
        "name": "b",
        "op": "Concat",
        "dialect": "onnx",
        "attributes": {"axis": 0},
        "inputs": ["a", "a"],
    }
    outputs = [{"name": "a", "layout": "free", "type": "bf16"}, {"name": "y", "from": "b"}]
    return {
        "inputs": sources[:1],
        "constants": sources[1:],
        "nodes": [node, join],
        "outputs": outputs,
    }


def line_of(given):
    array = FILES[given] if isinstance(given, str) else np.empty(given, "f4")
    return " ".join(
        map(str, [{"float32": 1, "int32": 4, "int64": 5}[array.dtype.name], *array.shape])
    )


def with_edges(text):
    """Each number in turn, and then all like it, at each edge. Mutation alone seldom gets there."""
    number = r"(?<=[ \[])-?[\d.]+\b"
    for edge in EDGES:
        for found in re.finditer(number, text):
            yield text[: found.start()] + edge + text[found.end() :]
        for value in sorted(set(re.findall(number, text))):
            yield re.sub(rf"(?<=[ \[]){re.escape(value)}(?![\d.])", edge, text)


def main(folder):
    for fuzzer in ("npy", "case", "graph", "attributes", "boxes"):
        (folder / fuzzer).mkdir(parents=True, exist_ok=True)
    for name, array in FILES.items():
        np.save(folder / name, array)
        np.save(folder / "npy" / name, array)
    for i, (op, dialect, attributes, inputs) in enumerate(CASES):
        named = [x if isinstance(x, str) else {"normal": x} for x in inputs]
        case = {"op": op, "dialect": dialect, "attributes": attributes, "inputs": named}
        lines = [op, dialect, json.dumps(attributes), *map(line_of, inputs)]
        texts = {
            "case": json.dumps(case),
            "graph": json.dumps(graph_of(*CASES[i])),
            "attributes": "\n".join(lines),
        }
        for fuzzer, text in texts.items():
            for j, variant in enumerate([text, *with_edges(text)]):
                (folder / fuzzer / f"{i}-{j}").write_text(variant)
    for i in range(100):
        (folder / "boxes" / str(i)).write_bytes(np.random.default_rng(i).bytes(1500))
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    words = sorted({*re.findall(r"`(\w+)`", manual), *FILES})
    entries = [f'"\\"{word}\\""' for word in words] + [f'"{edge}"' for edge in EDGES]
    (folder / "words").write_text("\n".join(entries) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
