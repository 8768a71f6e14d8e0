"""Values for the probes. They leave the random generator alone, and ignore the default device."""

from __future__ import annotations

from typing import Any

import torch


def drawn(*shape: int) -> Any:
    """In [0, 1). The same shape gives the same values."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu")


def drawn_boxes(count: int, extent: float) -> Any:
    corners = drawn(count, 2, 2).square() * extent / 2 + 1
    return corners.cumsum(1).flatten(1)
