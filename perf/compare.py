#!/usr/bin/env python3
"""Times roikit beside ONNX Runtime, OpenVINO and torchvision, and checks that the answers agree.

All run in f32 on the same workload at equal threads, taking turns, and each keeps its best time.
"""

from __future__ import annotations

import argparse
import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from peers.case import Array, Case, Runner, roikit, run_roikit
from peers.engines import ENGINES, PACKAGES, SIGMOID
from peers.translate import for_peers


def best_ms(run: Runner, seconds: float = 0.4) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def agrees(workload: Case, peer: Case, answers: list[Array], layout: str) -> bool:
    """Whether roikit gives the peer's answer when it speaks the peer's dialect."""
    case = peer
    if peer.op == SIGMOID:
        case, x = workload, workload.inputs[0]
        field = np.arange(x.shape[1]) % (5 + workload.attributes["class_num"])
        answers = [np.where(np.isin(field, (2, 3))[:, None, None], np.exp(x), answers[0])]
    return all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=2e-4)
        for ours, theirs in zip(run_roikit(case, "--layout", layout), answers, strict=True)
    )


def compare(path: Path, threads: int, rounds: int) -> dict[str, Any]:
    workload = Case.load(path)
    runners = [(peer, ENGINES[peer.dialect](peer, threads)) for peer in for_peers(workload)]
    flags = ("--json", "--precision", "f32", "--device", "cpu", "--threads", threads)
    rows: list[dict[str, Any]] = []
    peers: dict[str, float] = {}
    for _ in range(rounds):
        rows += json.loads(roikit("bench", path, *flags))
        for peer, run in runners:
            name = PACKAGES[peer.dialect]
            peers[name] = min(peers.get(name, np.inf), best_ms(run))
    rows.sort(key=lambda row: row["ms"])
    layouts = {row["layout"]: row["ms"] for row in reversed(rows)}
    best = rows[0]["layout"]
    return {
        "workload": path.stem,
        "threads": rows[0]["threads"],
        "implementation": rows[0]["implementation"],
        "floor_ms": min(row["floor_ms"] for row in rows),
        "roikit_ms": layouts,
        "best_layout": best,
        "peer_ms": peers,
        "agrees": all(
            agrees(workload, peer, run(), layout)
            for peer, run in runners
            for layout in {"ncsp", best}
        ),
    }


def print_result(result: dict[str, Any]) -> None:
    ours, peers = result["roikit_ms"], result["peer_ms"]
    verdict = "answers agree" if result["agrees"] else "ANSWERS DIFFER"
    print(f"{result['workload']}: {verdict if peers else 'no peer has this operator'}")
    for name, ms in sorted(peers.items(), key=lambda item: item[1]):
        print(f"  {name + ' ' + version(name):<28}{ms:10.3f} ms")
    for layout, ms in sorted(ours.items(), key=lambda item: item[1]):
        ratio = f"{min(peers.values()) / ms:8.1f}x the fastest peer" if peers else ""
        print(f"  {'roikit ' + layout:<28}{ms:10.3f} ms{ratio}")
    print(f"  {'memory floor':<28}{result['floor_ms']:10.3f} ms", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    own = Path(__file__).parent / "workloads"
    parser.add_argument("workloads", nargs="*", type=Path, default=[own], help="files or folders")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2, help="turns that each side takes")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    arguments = parser.parse_args()
    if arguments.threads < 1 or arguments.rounds < 1:
        parser.error("--threads and --rounds must be at least 1")

    results = []
    for given in arguments.workloads:
        for path in sorted(given.glob("*.json")) if given.is_dir() else [given]:
            try:
                results.append(compare(path, arguments.threads, arguments.rounds))
            except (OSError, RuntimeError, ValueError, KeyError, ImportError) as error:
                print(f"compare.py: {path}: {error}", file=sys.stderr)
                return 2
            if not arguments.json:
                print_result(results[-1])
    if arguments.json:
        print(json.dumps(results, indent=2))
    return 0 if all(result["agrees"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
