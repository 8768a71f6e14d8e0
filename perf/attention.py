#!/usr/bin/env python3
"""Times deformable attention through transformers, with and without roikit, in one run.

On a CPU it adds the package torch-ms-deform-attn, if that is installed.

usage: perf/attention.py [--device cuda] [--threads N] [--precision NAME] [--model]
"""

from __future__ import annotations

import argparse
import importlib.util
import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import roikit.torch
import torch
from peers.detectors import deformable_detr
from transformers.models.deformable_detr import modeling_deformable_detr
from turns import Call, best_in_a_turn, best_times

SHAPES = [(100, 152), (50, 76), (25, 38), (13, 19)]
"""Of a picture of 800 by 1,216."""
HEADS, CHANNELS, POINTS = 8, 32, 4
SPREAD = 2
"""The standard deviation of a point from its query, in pixels of its level."""


def places_of_pixels() -> Any:
    def centres(count: int) -> Any:
        return (torch.arange(count) + 0.5) / count

    return torch.cat([torch.cartesian_prod(centres(h), centres(w)).flip(1) for h, w in SHAPES])


def inputs_for(places: Any, images: int, are_near: bool) -> list[Any]:
    rows = (images, len(places), HEADS, len(SHAPES), POINTS)
    offsets = SPREAD * torch.randn(*rows, 2) / torch.tensor(SHAPES).flip(1)[:, None]
    locations = places.view(-1, 1, 1, 1, 2) + offsets if are_near else torch.rand(*rows, 2)
    value = torch.randn(images, sum(h * w for h, w in SHAPES), HEADS, CHANNELS)
    return [value, locations, torch.randn(rows).flatten(3).softmax(3).view(rows)]


def passes(attend: Callable[..., Any], inputs: list[Any], with_backward: bool) -> Call:
    if not with_backward:
        return partial(attend, *inputs)
    leaves = [x.detach().requires_grad_() for x in inputs]
    gradient = torch.randn_like(attend(*inputs))
    return lambda: torch.autograd.grad(attend(*leaves), leaves, gradient)


def through_transformers(value: Any, locations: Any, weights: Any) -> Any:
    forward = modeling_deformable_detr.MultiScaleDeformableAttention.forward
    return forward(None, value, None, SHAPES, None, locations, weights, 64)


def through_the_peer(value: Any, locations: Any, weights: Any) -> Any:
    from torch_ms_deform_attn import ms_deform_attn

    shapes = torch.tensor(SHAPES)
    starts = shapes.prod(1).cumsum(0) - shapes.prod(1)
    return ms_deform_attn(value, shapes, starts, locations, weights)


def whole_model(device: str) -> Call:
    model, picture = deformable_detr().to(device), torch.randn(1, 3, 800, 1216, device=device)
    return lambda: model(picture).pred_boxes


def report(name: str, call: Call, peer: Call | None, device: str) -> None:
    alone, ours = best_times(call, device)
    of_peer = min(best_in_a_turn(peer, device) for _ in range(3)) if peer else math.nan
    ratios = f"{alone / ours:>9.1f}{of_peer / ours:>7.1f}"
    print(f"{name:<44}{alone:>11.3f}{of_peer:>9.3f}{ours:>9.3f}{ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--precision", default="float32", choices=("float32", "bfloat16", "float16")
    )
    parser.add_argument("--model", action="store_true", help="a whole Deformable DETR too")
    flags = parser.parse_args()
    device, dtype = flags.device, getattr(torch, flags.precision)
    torch.manual_seed(0)
    torch.set_num_threads(flags.threads)
    has_peer = device == "cpu" and importlib.util.find_spec("torch_ms_deform_attn") is not None
    print(f"{'ms':<44}{'PyTorch':>11}{'peer':>9}{'roikit':>9}{'PyTorch':>9}{'peer':>7}")
    layers = {"encoder": places_of_pixels(), "decoder": torch.rand(300, 2)}
    for layer, are_near, with_backward in itertools.product(layers, (True, False), (False, True)):
        inputs = [x.to(device, dtype) for x in inputs_for(layers[layer], 1, are_near)]
        name = f"{layer}, {'near' if are_near else 'uniform'} points"
        peer = passes(through_the_peer, inputs, with_backward) if has_peer else None
        call = passes(through_transformers, inputs, with_backward)
        report(name + ", with backward" * with_backward, call, peer, device)
    if flags.model:
        call = whole_model(device)
        wanted = call()
        with roikit.torch.enable():
            torch.testing.assert_close(call(), wanted, rtol=1e-3, atol=1e-3)
        report("Deformable DETR", call, None, device)


if __name__ == "__main__":
    main()
