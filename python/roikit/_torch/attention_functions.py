"""The functions of deformable attention in transformers and Ultralytics, and their replacements."""

from __future__ import annotations

import re
from operator import index
from typing import Any

import numpy as np
import torch

from .replacing import are_plain, run_counted
from .serving import Entry
from .tally import DeclinedError

NAME = "deformable_attention"
MODULES = re.compile(
    r"transformers(\.models|_modules)\..*\.modeling_\w+|ultralytics\.nn\.modules\.utils"
)
"""Each model family of transformers has a copy of its own, and so has code that a hub supplies."""

_ATTRIBUTES = ("dialect", "num_points_list", "method", "nan_from")


def _as_tensor(shapes: Any) -> Any:
    """`torch.tensor` would take longer than a GPU does for a decoder's whole layer."""
    return torch.from_numpy(np.array([(index(height), index(width)) for height, width in shapes]))


def _attend(
    value: Any,
    shapes: Any,
    locations: Any,
    weights: Any,
    points: Any = None,
    method: str = "default",
) -> Any:
    if not are_plain(value, locations, weights):
        return None
    if torch.is_autocast_enabled("cuda" if value.is_cuda else "cpu"):
        # There the original's result is in f32, whatever the type of `value`.
        value = value.to(torch.promote_types(value.dtype, weights.dtype))
    elif not value.dtype == locations.dtype == weights.dtype:
        raise DeclinedError("its tensors differ in type")
    if points or locations.dim() != weights.dim() + 1:  # an axis of levels is in the way
        locations, weights = locations.flatten(3, -2), weights.flatten(3)
    shapes = shapes.cpu() if isinstance(shapes, torch.Tensor) else _as_tensor(shapes)
    is_discrete = method == "discrete"
    if is_discrete:
        locations = locations.detach()
    # On CUDA, grid_sample takes a location that is not finite as off the map.
    nan_from = "weights" if is_discrete or value.is_cuda else "weights_and_locations"
    attributes = ("rtdetr", points and tuple(points), method, nan_from)
    inputs = [value, shapes, locations, weights]
    return run_counted(NAME, NAME, inputs, "DeformableAttention", _ATTRIBUTES, *attributes)


def _forward(
    _self: Any,
    value: Any,
    _shapes: Any,
    shapes: Any,
    _starts: Any,
    locations: Any,
    weights: Any,
    _step: Any,
) -> Any:
    return _attend(value, shapes, locations, weights)


def _probe(*points: int) -> tuple[Any, ...]:
    """Two levels, with some points off them. It leaves the random generator alone."""

    def waves(*shape: int) -> Any:
        count = torch.Size(shape).numel()
        return torch.arange(count, dtype=torch.float32, device="cpu").mul(1.7).sin().view(shape)

    rows = (2, 3, 2, *points)
    return waves(2, 26, 2, 4), [(4, 5), (2, 3)], waves(*rows, 2) * 0.7 + 0.5, waves(*rows)


def _probe_of_forward() -> tuple[Any, ...]:
    value, shapes, locations, weights = _probe(2, 2)
    as_tensors = [torch.tensor(numbers, device="cpu") for numbers in (shapes, [0, 20])]
    return None, value, as_tensors[0], shapes, as_tensors[1], locations, weights, 64


_PLAIN_PARAMETERS = "value value_spatial_shapes sampling_locations attention_weights"
ENTRIES = (
    Entry(
        NAME,
        "MultiScaleDeformableAttention.forward",
        "self value value_spatial_shapes value_spatial_shapes_list level_start_index"
        " sampling_locations attention_weights im2col_step",
        _forward,
        _probe_of_forward,
    ),
    Entry(
        NAME, "multi_scale_deformable_attention", _PLAIN_PARAMETERS, _attend, lambda: _probe(2, 2)
    ),
    Entry(
        NAME,
        "multi_scale_deformable_attention_v2",
        f"{_PLAIN_PARAMETERS} num_points_list method",
        _attend,
        lambda: (*_probe(4), [3, 1], "default"),
    ),
    Entry(
        NAME, "multi_scale_deformable_attn_pytorch", _PLAIN_PARAMETERS, _attend, lambda: _probe(4)
    ),
)
"""Their places lack the module."""
