#!/usr/bin/env python3
"""Times each engine with and without roikit's drop-in, and what a call from Python adds.

The two take turns in one process, at equal threads, and each keeps its best time. A time includes
allocating the output. It needs the package installed, or build/python on PYTHONPATH.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import timeit
from pathlib import Path

import numpy as np
import roikit
import roikit.torch
import torch
from compare import best_ms
from peers import case, engines
from peers.case import Case, Runner
from peers.translate import for_peers


def report(what: str, alone: float, helped: float) -> None:
    print(
        f"  {what:<28}{alone:10.3f} ms alone{helped:10.3f} ms with roikit{alone / helped:7.1f}x",
        flush=True,
    )


def with_roikit(peer: Case, threads: int) -> Runner:
    if peer.dialect == "onnx":
        return engines.onnx(peer, threads, roikit.onnxruntime.InferenceSession)
    if peer.dialect == "openvino":
        return engines.openvino(peer, threads, roikit.openvino.compile_model)
    return engines.torchvision(peer, threads)


def compare_engines(workload: Case, threads: int) -> None:
    for peer in for_peers(workload):
        if peer.op in (engines.SIGMOID, "YoloBox", "SelectDetections"):
            continue
        alone, helped = engines.ENGINES[peer.dialect](peer, threads), with_roikit(peer, threads)
        times, want = [], [np.array(y) for y in alone()]
        for _ in range(2):
            first = best_ms(alone)
            with roikit.torch.enable():
                times.append((first, best_ms(helped)))
                found = helped()
        for ours, theirs in zip(found, want, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-4)
        report(engines.PACKAGES[peer.dialect], *np.min(times, 0))


def call_overhead() -> None:
    x, rois = np.ones((1, 16, 8, 8), np.float32), np.array([[0, 1, 1, 5, 5]], np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Case("RoiAlign", "torchvision", {"output_size": 2}, [x, rois]).save(Path(folder))
        flags = "--layout", "ncsp", "--precision", "f32", "--device", "cpu", "--threads", "1"
        native = 1e3 * min(
            row["ms"] for row in json.loads(case.roikit("bench", path, "--json", *flags))
        )
    for name, inputs in (("NumPy", (x, rois)), ("PyTorch", (torch.tensor(x), torch.tensor(rois)))):
        scope = {"roi_align": roikit.roi_align, "x": inputs[0], "rois": inputs[1]}
        us = 1e3 * min(
            timeit.repeat("roi_align(x, rois, 2)", number=1000, repeat=30, globals=scope)
        )
        print(f"  {name:<28}{us:10.2f} us, of which {us - native:.2f} are not the C++ call")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    own = Path(__file__).parent / "workloads" / "fpn-box-head.json"
    parser.add_argument("workloads", nargs="*", type=Path, default=[own])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    print("The smallest call")
    call_overhead()
    for threads in arguments.threads:
        for path in arguments.workloads:
            print(f"{path.stem}, threads: {threads}")
            compare_engines(Case.load(path), threads)


if __name__ == "__main__":
    main()
