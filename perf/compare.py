#!/usr/bin/env python3
"""Times roikit beside ONNX Runtime, OpenVINO and torchvision, and checks that the answers agree.

All run on the same workload at equal threads, taking turns, and each keeps its best time.
With --device cuda the peer is torchvision, in its faster layout, timed with CUDA events.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import numpy as np
from chart import chart
from peers.case import Array, Case, Runner, roikit, run_roikit
from peers.engines import ENGINES, PACKAGES, SIGMOID
from peers.gpu import gpu_ms
from peers.translate import for_peers


def best_ms(run: Runner, seconds: float = 0.4) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def agrees(workload: Case, peer: Case, answers: list[Array], *flags: str) -> bool:
    """Whether roikit gives the peer's answer when it speaks the peer's dialect."""
    case = peer
    if peer.op in ("YoloBox", "SelectDetections"):
        case = workload
    if (peer.op, peer.dialect) == ("Nms", "openvino"):
        case = Case(peer.op, "onnx", peer.attributes, peer.inputs)
    if peer.op == SIGMOID:
        case, x = workload, workload.inputs[0]
        field = np.arange(x.shape[1]) % (5 + workload.attributes["class_num"])
        answers = [np.where(np.isin(field, (2, 3))[:, None, None], np.exp(x), answers[0])]
    if (peer.op, peer.dialect) == ("RoiAlign", "openvino"):
        # It divides by 0 samples for a box with no area, where the other engines give zeros.
        answers = [np.where(np.isnan(y).all((1, 2, 3), keepdims=True), 0, y) for y in answers]
    rtol, atol = (5e-3, 5e-3) if "f16" in flags else (1e-4, 2e-4)
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=rtol, atol=atol)
        for ours, theirs in zip(run_roikit(case, *flags), answers, strict=True)
    )


def compare(path: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    workload, on_gpu = Case.load(path), arguments.device == "cuda"
    cases = [c for c in for_peers(workload) if not on_gpu or c.dialect == "torchvision"]
    if on_gpu and (workload.op, workload.dialect) == ("Nms", "onnx"):
        cases = [workload]
    runners = [(peer, ENGINES[peer.dialect](peer, arguments.threads)) for peer in cases]
    flags = ("--precision", arguments.precision, "--device", arguments.device)
    rows: list[dict[str, Any]] = []
    peers: dict[str, float] = {}
    for _ in range(arguments.rounds):
        rows += json.loads(roikit("bench", path, "--json", "--threads", arguments.threads, *flags))
        for peer, run in runners:
            name = "torchvision" if on_gpu else PACKAGES[peer.dialect]
            if workload.dialect == "ultralytics":
                name = "ultralytics"
            ms = gpu_ms(peer, arguments.precision) if on_gpu else best_ms(run)
            peers[name] = min(peers.get(name, np.inf), ms)
    rows.sort(key=lambda row: row["ms"])
    layouts = {row["layout"]: row["ms"] for row in reversed(rows)}
    best = rows[0]["layout"]
    # A GPU too must give the CPU engine's answer: its own kernels round coordinates otherwise.
    answers = [(peer, run()) for peer, run in runners]
    if workload.dialect == "ultralytics":  # timed in f32, as it is used, but exact only in f64
        answers = [(peer, ENGINES["ultralytics"](peer, arguments.threads)()) for peer in cases]
    return {
        "workload": path.stem,
        "threads": rows[0]["threads"],
        "precision": arguments.precision,
        "implementation": rows[0]["implementation"],
        "floor_ms": min(row["floor_ms"] for row in rows),
        "roikit_ms": layouts,
        "best_layout": best,
        "peer_ms": peers,
        "agrees": all(
            agrees(workload, peer, answer, "--layout", layout, *flags)
            for peer, answer in answers
            for layout in {"ncsp", best}
        ),
    }


def print_result(result: dict[str, Any]) -> None:
    ours, peers = result["roikit_ms"], result["peer_ms"]
    verdict = "answers agree" if result["agrees"] else "ANSWERS DIFFER"
    print(f"{result['workload']}: {verdict if peers else 'no peer has this operator'}")
    for name, ms in sorted(peers.items(), key=lambda item: item[1]):
        # Ultralytics comes in several distributions, under names of their own.
        release = version(packages_distributions().get(name, [name])[0])
        print(f"  {name + ' ' + release:<28}{ms:10.4f} ms")
    for layout, ms in sorted(ours.items(), key=lambda item: item[1]):
        ratio = f"{min(peers.values()) / ms:8.1f}x the fastest peer" if peers else ""
        print(f"  {'roikit ' + layout:<28}{ms:10.4f} ms{ratio}")
    print(f"  {'memory floor':<28}{result['floor_ms']:10.4f} ms", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    own = Path(__file__).parent / "workloads"
    parser.add_argument("workloads", nargs="*", type=Path, default=[own], help="files or folders")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["f32", "f16"], default="f32", help="f16 needs cuda")
    parser.add_argument("--rounds", type=int, default=2, help="turns that each side takes")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument("--chart", type=Path, help="also draw the ratios into this SVG file")
    arguments = parser.parse_args()
    if arguments.threads < 1 or arguments.rounds < 1:
        parser.error("--threads and --rounds must be at least 1")
    if arguments.precision != "f32" and arguments.device == "cpu":
        parser.error("the peers are timed in f32 on the CPU; f16 needs --device cuda")

    results = []
    for given in arguments.workloads:
        for path in sorted(given.glob("*.json")) if given.is_dir() else [given]:
            try:
                results.append(compare(path, arguments))
            except (OSError, RuntimeError, ValueError, KeyError, ImportError) as error:
                print(f"compare.py: {path}: {error}", file=sys.stderr)
                return 2
            if not arguments.json:
                print_result(results[-1])
    if arguments.chart:
        arguments.chart.write_text(chart(results), encoding="utf-8")
    if arguments.json:
        print(json.dumps(results, indent=2))
    return 0 if all(result["agrees"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
