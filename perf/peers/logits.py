"""Drawn logits, of which about as many pass a threshold as of a trained model's."""

from __future__ import annotations

import math

import torch

PICTURE = (800, 1216)


def logits(shape: tuple[int, ...], bar: float, share: float) -> torch.Tensor:
    """Normal values, of which that share is above the bar."""
    return torch.randn(shape) + bar - float(torch.special.ndtri(torch.tensor(1 - share)))


def softmax_logits(shape: tuple[int, ...], threshold: float) -> torch.Tensor:
    """Along axis 1, with the background first. About 1% of the others' scores pass."""
    values = logits(shape, math.log(threshold), 0.01)
    values[:, 0] = 0
    values[:, 1:] += values.logsumexp(1).mean()
    return values
