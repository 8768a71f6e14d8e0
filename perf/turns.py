"""Times a PyTorch call with and without roikit. The two take turns, and each keeps its best."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import roikit.torch
import torch

Call = Callable[[], Any]

SECONDS = 2
"""For all turns, of which there are at least two."""


def seconds_of(call: Call, device: str, repeats: int) -> float:
    """For one call. A GPU's queue is left to fill, as it is in a model."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def best_in_a_turn(call: Call, device: str) -> float:
    """In milliseconds. A short call runs several times, so that the caches are its own."""
    first = seconds_of(call, device, 1)
    repeats = min(int(0.05 / first), 5)
    return 1e3 * min([first, *(seconds_of(call, device, 1) for _ in range(repeats))])


def best_times(call: Call, device: str) -> tuple[float, float]:
    alone = ours = math.inf
    end, turns = time.monotonic() + SECONDS, 0
    while turns < 2 or time.monotonic() < end:
        alone = min(alone, best_in_a_turn(call, device))
        with roikit.torch.enable():
            ours = min(ours, best_in_a_turn(call, device))
        turns += 1
    return alone, ours


def print_header(more: str = "") -> None:
    print(f"{'ms':<44}{'alone':>10}{'roikit':>10}{'ratio':>8}{more}")


def report(name: str, call: Call, device: str, more: Callable[[], str] = str) -> None:
    alone, ours = best_times(call, device)
    print(f"{name:<44}{alone:>10.3f}{ours:>10.3f}{alone / ours:>8.2f}{more()}", flush=True)
    for (what, why), _ in roikit.torch.stats(reset=True).fallbacks.items():
        print(f"  {what} was handed back: {why}")
