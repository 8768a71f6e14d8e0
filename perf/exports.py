#!/usr/bin/env python3
"""Times whole exported detectors in ONNX Runtime and OpenVINO, with and without roikit.

It fails if a model's results differ. `--profile` adds the operators that take the most time with
roikit. Exports that lie in `--folder` are used again.

usage: perf/exports.py [--threads N...] [--engine NAME] [--folder DIR] [--profile] [NAME...]
"""

from __future__ import annotations

import argparse
import collections
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import roikit.onnxruntime
import roikit.openvino
from peers import detectors
from peers.exports import Through, export, export_yolo
from roikit._comparison import best_times

Run = Callable[[], list[Any]]

SIZES = {
    "fasterrcnn_mobilenet_v3_large_fpn": (800, 1216),
    "maskrcnn_resnet50_fpn": (800, 1216),
    "ssdlite320_mobilenet_v3_large": (320, 320),
    "yolo11n-obb": (640, 640),
    "deformable_detr": (800, 1216),
}


def write(name: str, picture: Any, whole: Path, network: Path) -> None:
    """The second file is for a model whose network is one piece."""
    if "yolo" in name:
        for path, nms in ((network, False), (whole, True)):
            export_yolo(detectors.from_ultralytics(name), path, nms=nms, imgsz=SIZES[name])
    elif "detr" in name:
        outputs = Through(detectors.deformable_detr(), lambda model, x: model(x)[:2])
        export(outputs, (picture,), whole, dynamo=True)
    else:
        model = detectors.from_torchvision(name, *SIZES[name])
        if "ssd" in name:
            layers = Through(model, lambda own, x: own.head(list(own.backbone(x).values())))
            export(layers, (picture,), network)
        export(model, (picture,), whole)


def in_onnxruntime(path: Path, threads: int, with_roikit: bool, profile: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Or else a session's idle threads take time from the one whose turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_profiling, options.profile_file_prefix = profile, str(path)
    return (roikit.onnxruntime if with_roikit else onnxruntime).InferenceSession(path, options)


def in_openvino(path: Path, threads: int, with_roikit: bool, profile: bool = False) -> Any:
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    load = roikit.openvino.compile_model if with_roikit else roikit.openvino.compile_stock
    return load(path, config | {"PERF_COUNT": profile}).create_infer_request()


ENGINES = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}


def runner(loaded: Any, picture: Any) -> Run:
    if isinstance(loaded, onnxruntime.InferenceSession):
        return lambda: list(loaded.run(None, {loaded.get_inputs()[0].name: picture}))
    return lambda: list(loaded.infer([picture], share_outputs=True).values())


def print_profile(loaded: Any, picture: Any) -> None:
    """Of the second run."""
    spent: dict[str, float] = collections.defaultdict(float)
    for _ in range(2):
        runner(loaded, picture)()
    if isinstance(loaded, onnxruntime.InferenceSession):
        events = json.loads(Path(loaded.end_profiling()).read_text())
        start = max(one["ts"] for one in events if one["name"] == "model_run")
        for one in events:
            if one["name"].endswith("_kernel_time") and one["ts"] >= start:
                spent[one["args"]["op_name"]] += one["dur"] / 1e3
    else:
        for one in loaded.profiling_info:
            spent[one.node_type] += one.real_time.total_seconds() * 1e3
    largest = sorted(spent.items(), key=lambda pair: -pair[1])[:10]
    print("  " + ", ".join(f"{kind} {ms:.1f}" for kind, ms in largest))


def require_same(ours: list[Any], theirs: list[Any]) -> None:
    """Detections whose scores all but tie may change places, so a few values may differ."""
    for own, wanted in zip(ours, theirs, strict=True):
        if own.shape != wanted.shape or np.isclose(own, wanted, 1e-3, 1e-3).mean() < 0.95:
            raise SystemExit(f"an output differs:\n{own}\n{wanted}")


def measure(name: str, folder: Path, flags: argparse.Namespace) -> None:
    whole, network = folder / f"{name}.onnx", folder / f"{name}-network.onnx"
    picture = detectors.picture(*SIZES[name])[None]
    if not whole.exists():
        write(name, picture, whole, network)
    for engine in [flags.engine] if flags.engine else ENGINES:
        for threads in flags.threads:
            load, label = ENGINES[engine], f"{name:<36}{engine:<12}{threads:>8}"
            runs = [runner(load(whole, threads, True), picture.numpy())]
            try:
                runs.append(runner(load(whole, threads, False), picture.numpy()))
            except RuntimeError:
                print(f"{label}{'fails':>10}{best_times(runs)[0]:>10.1f}", flush=True)
                continue
            require_same(runs[0](), runs[1]())
            if network.exists():
                runs.append(runner(load(network, threads, False), picture.numpy()))
            ours, stock, *floor = best_times(runs)
            rest = "".join(f"{own:>10.1f}{ours / own:>8.2f}" for own in floor)
            print(f"{label}{stock:>10.1f}{ours:>10.1f}{stock / ours:>8.2f}{rest}", flush=True)
        if flags.profile:
            print_profile(ENGINES[engine](whole, flags.threads[0], True, True), picture.numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SIZES))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--engine", choices=ENGINES)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--profile", action="store_true")
    flags = parser.parse_args()
    print(
        f"{'ms':<48}{'threads':>8}{'stock':>10}{'roikit':>10}{'ratio':>8}{'network':>10}{'over':>8}"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in flags.names:
            measure(name, (flags.folder or Path(folder)).resolve(), flags)


if __name__ == "__main__":
    main()
