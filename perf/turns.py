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
ONE_LAYER, LAYERS = 0.003, 6
"""A GPU call of under so many seconds runs so often in a row, with one wait, as in a model."""


def seconds_of(call: Call, device: str, repeats: int) -> float:
    """For one call."""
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
    in_a_row = LAYERS if device == "cuda" and first < ONE_LAYER else 1
    return 1e3 * min([first, *(seconds_of(call, device, in_a_row) for _ in range(repeats))])


def best_times(call: Call, device: str, *others: Call, seconds: float = SECONDS) -> list[float]:
    """Of the call alone, of the call with roikit, and of any others."""
    best = [math.inf] * (2 + len(others))
    end, turns = time.monotonic() + seconds, 0
    while turns < 2 or time.monotonic() < end:
        alone = best_in_a_turn(call, device)
        with roikit.torch.enable():
            ours = best_in_a_turn(call, device)
        times = [alone, ours, *(best_in_a_turn(other, device) for other in others)]
        best = list(map(min, best, times))
        turns += 1
    return best


def print_header(more: str = "") -> None:
    print(f"{'ms':<44}{'alone':>10}{'roikit':>10}{'ratio':>8}{more}")


def report(name: str, call: Call, device: str, *others: Call, seconds: float = SECONDS) -> None:
    alone, ours, *rest = best_times(call, device, *others, seconds=seconds)
    more = "".join(f"{one:>10.3f}" for one in rest)
    print(f"{name:<44}{alone:>10.3f}{ours:>10.3f}{alone / ours:>8.2f}{more}", flush=True)
    for (what, why), _ in roikit.torch.stats(reset=True).fallbacks.items():
        print(f"  {what} was handed back: {why}")
