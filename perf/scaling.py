#!/usr/bin/env python3
"""Shows how each workload's time and peak memory grow with ten times the boxes, or the map's area.

Each size runs in a process of its own, on one thread, in ncsp. Memory counts the inputs, the
outputs and all that the call takes. It needs the package installed, or build/python on PYTHONPATH.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import re
from pathlib import Path

import numpy as np
import roikit
from compare import best_ms
from peers.case import Array, Case

GROWTHS = ("", "boxes", "area")
TIMES = 10
SIDE = math.sqrt(TIMES)


def tiled(array: Array, axis: int) -> Array:
    return np.concatenate([array] * TIMES, axis)


def more_boxes(case: Case) -> list[Array] | None:
    inputs = list(case.inputs)
    if case.op == "MultiLevelRoiAlign":
        return [tiled(inputs[0], 0), *inputs[1:]]
    if "Roi" in case.op:
        return [inputs[0], *(tiled(array, 0) for array in inputs[1:])]
    if case.op.startswith("Nms"):
        # The copies lie side by side, so that ten times as many are kept.
        boxes = inputs[0]
        step = 2 * np.ptp(boxes) * np.array([1, 0, boxes.shape[-1] == 4, 0, 0], np.float32)
        shifted = np.concatenate([boxes + i * step[: boxes.shape[-1]] for i in range(TIMES)], -2)
        if len(inputs) > 2:  # groups, or a limit
            inputs[2] = tiled(inputs[2], 0) if boxes.ndim == 2 else inputs[2] * TIMES
        return [shifted, tiled(inputs[1], -1), *inputs[2:]]
    if case.op == "DetectionOutput":
        return [tiled(array, -1) for array in inputs]
    if case.op == "SelectDetections":
        return [tiled(array, int(np.argmax(array.shape))) for array in inputs]
    return None


def more_area(case: Case) -> list[Array] | None:
    def grown(x: Array) -> Array:
        return np.resize(x, (*x.shape[:2], *(round(side * SIDE) for side in x.shape[2:])))

    inputs = list(case.inputs)
    if case.op == "MultiLevelRoiAlign":
        return [
            inputs[0] * np.array([1, *[SIDE] * 4][-inputs[0].shape[1] :], np.float32),
            *map(grown, inputs[1:]),
        ]
    if "Roi" in case.op:
        # Boxes cover the same share of the map as before.
        rois = inputs[1].copy()
        indexed = len(inputs) == 2 or inputs[2].dtype.kind == "f"
        if "bilinear" not in case.attributes.values():
            rois[:, indexed : indexed + 4] *= SIDE
        return [grown(inputs[0]), rois, *inputs[2:]]
    if case.op.startswith("PriorBox"):
        return [(array * SIDE).round().astype(array.dtype) for array in inputs]
    if case.op == "GenerateProposals":
        return [inputs[0], tiled(inputs[1], 0), *(tiled(array, 2) for array in inputs[2:])]
    return [tiled(inputs[0], 2), *inputs[1:]] if "Yolo" in case.op else None


def kibibytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(path: Path, growth: str) -> tuple[float, float]:
    """Milliseconds and megabytes; zeros if the operator cannot grow in that way."""
    case = Case.load(path)
    inputs = {"boxes": more_boxes, "area": more_area}[growth](case) if growth else case.inputs
    if inputs is None:
        return 0, 0
    roikit.set_num_threads(1)
    node = roikit.Node(case.op, case.dialect, case.attributes)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = kibibytes("VmRSS")
    outputs = node(*inputs)
    ms = best_ms(lambda: node(*inputs, out=outputs), 0.5)
    return ms, (1024 * (kibibytes("VmHWM") - before) + sum(a.nbytes for a in inputs)) / 1e6


def report(path: Path, rounds: int) -> None:
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        # The sizes take turns, and each keeps its best.
        turns = [[pool.apply(measure, (path, growth)) for growth in GROWTHS] for _ in range(rounds)]
    base, *grown = np.min(turns, 0)
    cells = [f"{ms:13.1f}x{size:7.1f}x" if ms else " " * 22 for ms, size in grown / base]
    print(f"{path.stem:<24}{base[0]:10.3f}{base[1]:8.1f}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    own = Path(__file__).parent / "workloads"
    parser.add_argument("workloads", nargs="*", type=Path, default=[own], help="files or folders")
    parser.add_argument("--rounds", type=int, default=2, help="turns that each size takes")
    arguments = parser.parse_args()
    grown = "".join(f"{growth + ': time':>14}{'memory':>8}" for growth in GROWTHS[1:])
    print(f"{'ms':>34}{'MB':>8}{grown}")
    for given in arguments.workloads:
        for path in sorted(given.glob("*.json")) if given.is_dir() else [given]:
            report(path, max(arguments.rounds, 1))


if __name__ == "__main__":
    main()
