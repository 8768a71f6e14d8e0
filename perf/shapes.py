#!/usr/bin/env python3
"""Looks for cliffs: times the pooling operators on drawn shapes, beside the fastest peer.

For each shape it shows roikit's planar time as a ratio to the peer's, and how much slower the f32
descriptor that is listed first is than the fastest. It needs the package installed, or build/python
on PYTHONPATH.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import math
import random
from typing import NamedTuple

import numpy as np
import roikit
from compare import best_ms
from make_workloads import proposals
from peers.case import Case
from peers.engines import ENGINES
from peers.translate import for_peers

STRIDE = 4
MOST_ELEMENTS = 4e7
"""Of a map, and a quarter of it of an output, so that the peers finish in time."""


class Shape(NamedTuple):
    op: str
    boxes: int
    channels: int
    map: tuple[int, int]
    bins: int

    def planes(self) -> int:
        return self.channels * (self.bins**2 if self.op == "PsRoiPool" else 1)

    def fits(self) -> bool:
        pooled = self.boxes * self.channels * self.bins**2
        return max(self.planes() * math.prod(self.map), 4 * pooled) <= MOST_ELEMENTS

    def case(self) -> Case:
        x = np.random.default_rng(0).standard_normal((1, self.planes(), *self.map), np.float32)
        rois = proposals(self.boxes, 800, 1216) * np.array([0, *self.map[::-1] * 2], np.float32)
        rois[:, 1:] *= STRIDE / np.array([1216, 800] * 2, np.float32)
        attributes = {"output_size": [self.bins] * 2, "spatial_scale": 1 / STRIDE}
        more = {"sampling_ratio": 2, "aligned": True} if self.op == "RoiAlign" else {}
        return Case(self.op, "torchvision", attributes | more, [x, rois])


def measure(shape: Shape, threads: int) -> tuple[float, float, float, str]:
    """The peer's time and roikit's; the first descriptor's over the fastest's; their layouts."""
    case = shape.case()
    x, rois = case.inputs
    roikit.set_num_threads(threads)
    node = roikit.Node(case.op, case.dialect, case.attributes)
    listed = [d for d in node.descriptors(x, rois, precision="f32") if d.layout == d.out_layout]
    calls = {}
    for descriptor in (d for d in listed if d.implementation == listed[0].implementation):
        primitive, own = node.create(descriptor), roikit.reorder(x, descriptor.layout)
        calls[descriptor.layout] = functools.partial(primitive, own, rois, out=primitive(own, rois))
    # The layouts take turns.
    rounds = [[best_ms(call, 0.01) for call in calls.values()] for _ in range(3)]
    times = dict(zip(calls, np.min(rounds, 0), strict=True))
    ours = best_ms(lambda: [node(x, rois)], 0.03)
    theirs = min(best_ms(ENGINES[p.dialect](p, threads), 0.02) for p in for_peers(case))
    first, fastest = listed[0].layout, min(times, key=lambda layout: times[layout])
    return theirs, ours, times[first] / times[fastest], f"{first}, {fastest}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=100, help="how many to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    maps = [(7, 7), (25, 38), (50, 76), (200, 304), (400, 608)]
    sizes = (
        ["RoiAlign", "RoiPool", "PsRoiPool"],
        [1, 10, 100, 1000, 10000],
        [3, 21, 64, 256, 2048],
        maps,
        [1, 2, 7, 14, 28],
    )
    shapes = [shape for one in itertools.product(*sizes) if (shape := Shape(*one)).fits()]
    random.Random(arguments.seed).shuffle(shapes)
    shapes, slower, near = sorted(shapes[: arguments.shapes]), 0, 0
    print(
        f"{'operator, boxes, channels, map, bins':<44}   peer ms  roikit ms   ratio  first/fastest"
    )
    for shape in shapes:
        theirs, ours, regret, layouts = measure(shape, arguments.threads)
        slower, near = slower + (ours > theirs), near + (regret <= 1.15)
        name = ", ".join(map(str, shape))
        print(
            f"{name:<44}{theirs:10.3f}{ours:11.3f}{theirs / ours:8.1f}  {regret:.2f} ({layouts})",
            flush=True,
        )
    print(f"Of {len(shapes)}: {slower} slower than a peer, {near} list one within 15% first")


if __name__ == "__main__":
    main()
