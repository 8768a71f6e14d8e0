"""Times each stage beside its engine, on one thread, through Python's functions.

usage: PYTHONPATH=build/python python perf/stages.py
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import roikit
import roikit.openvino
import torch
from peers import stages as peers
from peers.logits import PICTURE, logits, softmax_logits

CLASSES = 91
ROUNDS = 7


def grids(*strides: int) -> list[tuple[int, int]]:
    return [(-(-PICTURE[0] // stride), -(-PICTURE[1] // stride)) for stride in strides]


def report(name: str, theirs: Callable[[], Any], ours: Callable[[], Any]) -> None:
    best = [math.inf, math.inf]
    for _ in range(ROUNDS):
        for i, call in ((0, theirs), *[(1, ours)] * 3):
            start = time.perf_counter()
            call()
            best[i] = min(best[i], 1e3 * (time.perf_counter() - start))
    print(f"{name:<44}{best[0]:>10.3f}{best[1]:>11.3f}{best[0] / best[1]:>8.1f}", flush=True)


def proposal() -> None:
    [grid] = grids(16)
    attributes = {"base_size": 16, "feat_stride": 16, "min_size": 16, "nms_thresh": 0.7}
    attributes |= {"pre_nms_topn": 6000, "post_nms_topn": 300}
    given: dict[str, Any] = attributes | {"ratio": [0.5, 1.0, 2.0], "scale": [8.0, 16.0, 32.0]}
    objects = logits((1, 9, *grid), 0, 0.01).sigmoid()
    inputs = [torch.cat([1 - objects, objects], 1).numpy(), (torch.randn(1, 36, *grid) / 5).numpy()]
    inputs.append(np.array([*PICTURE, 1], "f4"))
    theirs = peers.openvino_operation("Proposal", 4, given, inputs)
    report("Proposal", theirs, partial(roikit.proposal, *inputs, **given))
    drop_in = peers.openvino_operation("Proposal", 4, given, inputs, roikit.openvino.compile_model)
    report("Proposal, in OpenVINO", theirs, drop_in)


def two_stages() -> None:
    scores = [logits((1, 3, *grid), 0, 0.01) for grid in grids(4, 8, 16, 32, 64)]
    deltas = [torch.randn(1, 12, *x.shape[2:]) / 5 for x in scores]
    given = (
        scores,
        deltas,
        [PICTURE],
        roikit.anchors(PICTURE, scores, sizes=[32, 64, 128, 256, 512]),
    )
    report("The RPN", partial(peers.proposals, *given), partial(roikit.proposal, *given))
    boxes = roikit.proposal(*given)[0]
    second = (
        softmax_logits((1000, CLASSES), 0.05),
        torch.randn(1000, 4 * CLASSES),
        [boxes],
        [PICTURE],
    )
    report(
        "RoiDetections",
        partial(peers.roi_detections, *second),
        partial(roikit.roi_detections, *second),
    )


def one_stage(model: str, scores: list[torch.Tensor], size: tuple[int, int], anchors: Any) -> None:
    deltas = [torch.randn(1, x.shape[1] // CLASSES * 4, *x.shape[2:]) / 5 for x in scores]
    theirs = partial(peers.dense_detections, scores, deltas, [size], anchors, model=model)
    for form, convert in (
        ("planar", lambda x: x),
        ("nspc bf16", lambda x: x.to(torch.bfloat16, memory_format=torch.channels_last)),
    ):
        own_scores, own_deltas = (list(map(convert, levels)) for levels in (scores, deltas))
        ours = partial(
            roikit.dense_detections, own_scores, own_deltas, [size], anchors, model=model
        )
        report(f"{model}, {form}", theirs, ours)
        if model == "retinanet" and form == "planar":
            report("  beside one read of the class maps", lambda: [x.sum() for x in scores], ours)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    roikit.set_num_threads(1)
    print(f"{'stage':<44}{'engine ms':>10}{'roikit ms':>11}{'ratio':>8}")
    proposal()
    two_stages()
    sides = (20, 10, 5, 3, 2, 1)
    scores = [softmax_logits((6, CLASSES, n, n), 0.001).view(1, -1, n, n) for n in sides]
    ratios: dict[str, Any] = {"aspect_ratios": [[2, 3]] * 6, "min_ratio": 0.2, "max_ratio": 0.95}
    one_stage("ssdlite", scores, (320, 320), roikit.default_boxes((320, 320), scores, **ratios))
    bar = math.log(0.05 / 0.95)
    scores = [logits((1, 9 * CLASSES, *grid), bar, 0.001) for grid in grids(8, 16, 32, 64, 128)]
    sizes = [[int(x * 2 ** (k / 3)) for k in range(3)] for x in (32, 64, 128, 256, 512)]
    one_stage("retinanet", scores, PICTURE, roikit.anchors(PICTURE, scores, sizes=sizes))


if __name__ == "__main__":
    main()
