"""Deformable attention as a function."""

from __future__ import annotations

from typing import Any

from ._arrays import Array, is_followed_by_torch, library_of
from ._dialects import node_for
from ._nodes import run_as_the_engine


def deformable_attention(
    value: Array, shapes: Array, *inputs: Array, dialect: str | None = None, **attributes: Any
) -> Array:
    """For each query and head, the weighted sum of some bilinear samples from a pyramid.

    `value [N, S, M, D]` holds the levels one after another, and `shapes [L, 2]` their heights and
    widths. In `mmcv` and `tensorrt`, `inputs` are `starts [L]`, `locations [N, Q, M, L, P, 2]` and
    `weights [N, Q, M, L, P]`. In `rtdetr` they are `locations [N, Q, M, K, 2]` and
    `weights [N, Q, M, K]`. Their number chooses between `mmcv` and `rtdetr`.

    It returns `[N, Q, M * D]`, which PyTorch can differentiate by all three real inputs.
    """
    if len(inputs) not in (2, 3):
        raise TypeError(
            f"{len(inputs)} inputs follow shapes; they must be [starts,] locations and weights"
        )
    dialect = dialect or ("mmcv" if len(inputs) == 3 else "rtdetr")
    if is_followed_by_torch((value, *inputs[-2:])):
        from ._torch import functions

        return functions.attend(dialect, attributes, (value, shapes, *inputs))
    node, library = node_for("DeformableAttention", dialect, attributes), library_of(value)
    levels = (shapes, *inputs[:-2])
    # Without starts, shapes are read on the host.
    if len(levels) == 2 and library.is_on_cuda(value):
        levels = tuple(library.to_device_of(value, x) for x in levels)
    return run_as_the_engine(node, (value, *levels, *inputs[-2:]))
