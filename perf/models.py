#!/usr/bin/env python3
"""Times whole detectors with and without roikit, beside the time of their networks' layers alone.

On a GPU they run under autocast.

usage: perf/models.py [--device cuda] [--threads N] [--batch N] [NAME...]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peers.detectors import from_torchvision, from_ultralytics, picture, ultralytics
from turns import Call, print_header, report

MODELS = (
    "ssdlite320_mobilenet_v3_large",
    "yolo11n-seg",
    "fasterrcnn_resnet50_fpn",
    "maskrcnn_resnet50_fpn",
    "keypointrcnn_resnet50_fpn",
    "retinanet_resnet50_fpn",
)
SECONDS = 5
"""For each model's turns. A shared host is slow for seconds at a time."""
NETWORK = ("backbone", "head", "_head", "_predictor")
"""How the names of the modules that hold torchvision's weights end."""


def layers_alone(layers: list[Any], whole: Call) -> Call:
    """Runs the layers again on what one run of the whole model gave them."""
    calls: list[Call] = []

    def note(layer: Any, inputs: Any) -> None:
        calls.append(partial(layer.forward, *inputs))

    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    whole()
    for hook in hooks:
        hook.remove()
    return lambda: [call() for call in calls]


def of_torchvision(name: str, batch: int, device: str) -> tuple[Call, Call]:
    size = (320, 320) if "ssd" in name else (800, 1216)
    model = from_torchvision(name, *size).to(device)
    whole = partial(model, [picture(*size, seed).to(device) for seed in range(batch)])
    parts = {key: one for key, one in model.named_modules() if key.endswith(NETWORK)}
    outermost = [one for key, one in parts.items() if key.rpartition(".")[0] not in parts]
    return whole, layers_alone(outermost, whole)


def of_ultralytics(name: str, batch: int, device: str) -> tuple[Call, Call]:
    yolo = from_ultralytics(name)
    images = [
        (picture(640, 640, seed).permute(1, 2, 0).flip(2) * 255).byte().numpy()
        for seed in range(batch)
    ]
    whole = partial(yolo.predict, images, device=device)
    whole()
    return whole, layers_alone([yolo.predictor.model], whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=1)
    flags = parser.parse_args()
    ultralytics()
    print_header(f"{'network':>10}")
    for name in flags.names:
        make: Callable[..., Any] = of_ultralytics if "yolo" in name else of_torchvision
        with torch.no_grad(), torch.autocast("cuda", enabled=flags.device == "cuda"):
            whole, network = make(name, flags.batch, flags.device)
            torch.set_num_threads(flags.threads)  # Ultralytics' predictor sets its own

            report(name, whole, flags.device, network, seconds=SECONDS)


if __name__ == "__main__":
    main()
