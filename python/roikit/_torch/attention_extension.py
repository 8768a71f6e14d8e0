"""Stands for `MultiScaleDeformableAttention`, which Deformable DETR's own code compiles."""

from __future__ import annotations

from typing import Any

import torch

from . import tally
from .functions import run_operator
from .operators import with_determinism

NAME = "MultiScaleDeformableAttention"


def _run(operator: str, inputs: list[Any]) -> Any:
    with torch.no_grad():
        outputs = run_operator(operator, inputs[0], inputs, with_determinism("dialect=mmcv"))
    tally.count(operator)
    return outputs


def ms_deform_attn_forward(
    value: Any,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_loc: Any,
    attn_weight: Any,
    im2col_step: int,
) -> Any:
    inputs = [value, spatial_shapes, level_start_index, sampling_loc, attn_weight]
    return _run("deformable_attention", inputs)[0]


def ms_deform_attn_backward(
    value: Any,
    spatial_shapes: Any,
    level_start_index: Any,
    sampling_loc: Any,
    attn_weight: Any,
    grad_output: Any,
    im2col_step: int,
) -> Any:
    """The gradients of `value`, `sampling_loc` and `attn_weight`."""
    inputs = [grad_output, value, spatial_shapes, level_start_index, sampling_loc, attn_weight]
    return _run("deformable_attention_backward", inputs)
