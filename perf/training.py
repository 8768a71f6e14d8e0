#!/usr/bin/env python3
"""Times training's calls through torchvision, with and without roikit, in one run.

usage: perf/training.py [--device cuda] [--threads N] [--step] [POOLING_WORKLOAD.json...]
"""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import roikit.torch
import torch
import torchvision
from peers.case import Case
from peers.drawn_shapes import drawn_shapes
from peers.translate import output_size_of
from torchvision import ops
from torchvision.models.detection.rpn import RegionProposalNetwork
from turns import Call, seconds_of

WORKLOADS = ("fpn-box-head", "fpn-mask-head", "zf-roi-pool", "rfcn-voc")


@contextlib.contextmanager
def determinism() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def best_time(call: Call, device: str) -> float:
    """In milliseconds."""
    seconds_of(call, device, 1)
    repeats = min(math.ceil(0.01 / seconds_of(call, device, 1)), 1000)
    rounds = 2 if repeats == 1 and device == "cpu" else 15
    return 1e3 * min(seconds_of(call, device, repeats) for _ in range(rounds))


def forward_and_backward(pool: Callable[[Any], Any], x: Any) -> Call:
    x = x.detach().requires_grad_()
    gradient = torch.randn_like(pool(x))

    def call() -> None:
        x.grad = None
        pool(x).backward(gradient)

    return call


def poolings(path: Path, device: str) -> Iterator[tuple[str, Call]]:
    case = Case.load(path)
    x, rois, *indices = (torch.from_numpy(array).to(device) for array in case.inputs)
    rois = torch.cat([*(index[:, None] for index in indices), rois], 1)
    size = output_size_of(case)
    given = {"boxes": rois, "output_size": size, "spatial_scale": case.attributes["spatial_scale"]}
    ratio = {"sampling_ratio": case.attributes.get("sampling_ratio", 2)}
    by_operator: dict[str, dict[str, Any]] = {
        "RoiAlign": {"roi_align": ratio | {"aligned": True}},
        "RoiPool": {"roi_pool": {}},
        "PsRoiPool": {"ps_roi_pool": {}, "ps_roi_align": ratio},
    }
    for name, more in by_operator[case.op].items():
        pool = partial(getattr(ops, name), **given, **more)
        yield f"{path.stem}, {name}", forward_and_backward(pool, x)
        if name == "roi_align":
            last = x.contiguous(memory_format=torch.channels_last)
            yield "  channels-last", forward_and_backward(pool, last)


def matching(device: str) -> Call:
    """As a region proposal network does it, for 60 truths and 205,000 anchors."""
    maps = [torch.empty(1, 1, 800 >> k, 1024 >> k) for k in range(2, 7)]
    anchors = roikit.anchors((800, 1024), maps, sizes=[32, 64, 128, 256, 512]).to(device)
    corners = torch.rand(60, 2) * 600
    truths = torch.cat([corners, corners + 10 + torch.rand(60, 2) * 200], 1).to(device)
    network = RegionProposalNetwork(None, None, 0.7, 0.3, 256, 0.5, {}, {}, 0.7)
    return partial(network.assign_targets_to_anchors, [anchors], [{"boxes": truths}])


def smallest_calls(device: str) -> Iterator[tuple[str, Call]]:
    x = torch.rand(1, 3, 8, 8, device=device)
    boxes = torch.tensor([[0.0, 0, 4, 4], [1, 1, 5, 5], [4, 4, 7, 7]], device=device)
    rois = torch.tensor([[0.0, 1, 1, 5, 5]], device=device)
    for name in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"):
        yield f"{name} of one box", partial(getattr(ops, name), x, rois, 1 if "ps" in name else 2)
    pool = partial(ops.roi_align, boxes=rois, output_size=2)
    yield "roi_align of one box, with its gradient", forward_and_backward(pool, x)
    yield "nms of three boxes", partial(ops.nms, boxes, boxes[:, 0].contiguous(), 0.5)


def training_step(device: str) -> Call:
    """Of Mask R-CNN on ResNet-50, for two pictures of 800 by 1,216 with 20 objects each."""
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(weights_backbone=None).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    pictures, targets = drawn_shapes(2, 800, 1216, 20, 0, device)

    def call() -> None:
        optimizer.zero_grad()
        torch.stack([*model(pictures, targets).values()]).sum().backward()
        optimizer.step()

    return call


def measure(call: Call, device: str) -> tuple[float, float]:
    """Milliseconds, and on a GPU the MiB that it takes at its peak."""
    if device == "cpu":
        return best_time(call, device), math.nan
    before = torch.cuda.memory_allocated()
    milliseconds = best_time(call, device)
    torch.cuda.reset_peak_memory_stats()
    call()
    return milliseconds, (torch.cuda.max_memory_allocated() - before) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [Path(__file__).parent / "workloads" / f"{name}.json" for name in WORKLOADS]
    parser.add_argument("workloads", nargs="*", type=Path, default=usual)
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--step", action="store_true", help="a whole step of Mask R-CNN too")
    flags = parser.parse_args()
    device = flags.device
    torch.manual_seed(0)
    torch.set_num_threads(flags.threads)
    calls = [call for path in flags.workloads for call in poolings(path, device)]
    calls += [("matching", matching(device)), *smallest_calls(device)]
    calls += [("a step of Mask R-CNN", training_step(device))] if flags.step else []
    # Once roikit has been on, torchvision's kernels are reached by a detour. So they go first.
    alone = [measure(call, device) for _, call in calls]
    print(f"{'':<42}{'torchvision ms':>15}{'roikit ms':>11}{'ratio':>7}", end="")
    print(f"{'deterministic':>15}{'MiB':>8}{'MiB':>8}" if device == "cuda" else "")
    for (name, call), (theirs, their_peak) in zip(calls, alone, strict=True):
        with roikit.torch.enable():
            ours, our_peak = measure(call, device)
            print(f"{name:<42}{theirs:>15.4f}{ours:>11.4f}{theirs / ours:>7.2f}", end="")
            if device == "cuda":
                with determinism():
                    strict = math.nan if "step" in name else best_time(call, device)
                print(f"{strict:>15.4f}{their_peak:>8.0f}{our_peak:>8.0f}", end="")
        print(flush=True)


if __name__ == "__main__":
    main()
