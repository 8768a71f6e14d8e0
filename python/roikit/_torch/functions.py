"""roikit's functions on tensors that PyTorch is following: they go through `torch.ops.roikit`.

`torch.compile` traces all of this module but `_described`.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx.experimental.symbolic_shapes import guard_scalar

from .._arrays import Torch
from .._dialects import node_for
from . import plugin
from .operators import is_channels_last, run_eagerly, text_of

_torch = Torch()


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _described(op: str, dialect: str, given: tuple[Any, ...]) -> tuple[str, bool, bool]:
    """The attributes as text, whether boxes have their indices apart, and whether they have any."""
    node = node_for(op, dialect, dict(given))
    on_one_image = op == "MultiLevelRoiAlign" and len(node.output_names) > 1
    return text_of(node), "batch_indices" in node.input_names, not on_one_image


def _constant(name: str, value: Any) -> Any:
    """A node is made for an attribute's value, so a compiled graph must be too."""
    if isinstance(value, list | tuple):
        return tuple(_constant(name, entry) for entry in value)
    if isinstance(value, torch.Tensor) and torch.compiler.is_compiling():
        raise ValueError(f"{name} is a tensor that is being traced; must be a number")
    return guard_scalar(value) if isinstance(value, int | float | torch.SymInt) else value


def _describe(op: str, dialect: str, given: dict[str, Any]) -> tuple[str, bool, bool]:
    return _described(op, dialect, tuple((k, _constant(k, v)) for k, v in given.items()))  # type: ignore[no-any-return]


def has_tangent(x: Any) -> bool:
    return forward_ad.unpack_dual(x).tangent is not None


def _like(like: Any, name: str, given: Any) -> Any:
    """Boxes or indices, as a tensor."""
    if not isinstance(given, torch.Tensor):
        dtype = torch.float64 if like.dtype == torch.float64 else None
        return torch.as_tensor(given, dtype=dtype, device=like.device)
    if (given.requires_grad and torch.is_grad_enabled()) or has_tangent(given):
        raise ValueError(f"{name} requires a gradient, which pooling does not give it; detach it")
    return given


def _widened(parts: Sequence[Any]) -> list[Any]:
    """In one type that holds them all."""
    narrow = all(x.dtype in (torch.float32, torch.float16, torch.bfloat16) for x in parts)
    return [x.to(torch.float32 if narrow else torch.float64) for x in parts]


def index_first(like: Any, boxes: Any, indices: Any = None) -> Any:
    """Rows that start with their image's index."""
    if indices is not None:
        rows, index = _widened([_like(like, "boxes", boxes), _like(like, "batch_indices", indices)])
        if rows.dim() != 2 or index.shape != rows.shape[:1]:
            raise ValueError(
                f"boxes and batch_indices have shapes {list(rows.shape)} and {list(index.shape)};"
                " must have a row and an index for each box"
            )
        return torch.cat([index[:, None], rows], 1)
    if not isinstance(boxes, list | tuple) or not all(hasattr(x, "shape") for x in boxes):
        return _like(like, "boxes", boxes)
    if not boxes:
        raise ValueError("boxes is an empty list; must hold an array for each image")
    parts = _widened([_like(like, "boxes", part) for part in boxes])
    for i, part in enumerate(parts):
        if part.dim() != 2 or part.shape[1] != parts[0].shape[1]:
            raise ValueError(f"boxes[{i}] has shape {list(part.shape)}; must be rows of boxes")
    rows = [torch.nn.functional.pad(part, (1, 0), value=i) for i, part in enumerate(parts)]
    return rows[0] if len(rows) == 1 else torch.cat(rows)


def _index_apart(like: Any, boxes: Any, indices: Any) -> list[Any]:
    if indices is not None:
        return [_like(like, "boxes", boxes), _like(like, "batch_indices", indices)]
    [rows] = _widened([index_first(like, boxes)])
    # A NaN must not turn into an index that happens to be valid.
    return [rows[:, 1:], rows[:, 0].nan_to_num(-2e9).clamp(-2e9, 2e9).int()]


def pool(
    name: str,
    op: str,
    dialect: str,
    given: dict[str, Any],
    maps: Sequence[Any],
    boxes: Any,
    indices: Any,
    out_layout: str | None,
) -> Any:
    """`name` is the function's, and `op` its operator's."""
    x = maps[0]
    if any(has_tangent(one) for one in maps):
        raise ValueError("a map requires a gradient in forward mode; roikit has only the backward")
    if out_layout is not None and out_layout.lower() not in ("ncsp", "nchw", "nspc", "nhwc"):
        raise ValueError(f"out_layout is {out_layout}; with autograd it must be ncsp or nspc")
    last = is_channels_last(x) if out_layout is None else out_layout.lower() in ("nspc", "nhwc")
    votes = given.get("vote", False)
    text, are_apart, have_indices = _describe(op, dialect, {**given, "vote": None})
    if are_apart:
        rois = _index_apart(x, boxes, indices)
    else:
        rois = [index_first(x, boxes, indices) if have_indices else _like(x, "boxes", boxes)]
    if name == "roi_pool" and x.requires_grad and torch.is_grad_enabled():
        name = "roi_pool_with_argmax"
    inputs = [*rois, *maps] if op == "MultiLevelRoiAlign" else [x, *rois]
    outputs = run_operator(name, x, inputs, text, last)
    y = outputs[0].mean((2, 3), keepdim=True) if votes else outputs[0]
    return y if have_indices else (y, outputs[1].detach())


def select(name: str, op: str, given: dict[str, Any], inputs: Sequence[Any]) -> Any:
    """Runs an operator that gives indices, in torchvision's dialect."""
    like = inputs[0]
    tensors = [torch.as_tensor(x, device=like.device).detach() for x in inputs]
    return run_operator(name, like, tensors, _describe(op, "torchvision", given)[0])[0]


def attend(dialect: str, given: dict[str, Any], inputs: Sequence[Any]) -> Any:
    """Deformable attention."""
    value = inputs[0]
    # Without starts, shapes are read on the host.
    devices = ["cpu"] if len(inputs) == 4 else [value.device] * 2
    levels = [torch.as_tensor(x, device=on) for x, on in zip(inputs[1:-2], devices, strict=True)]
    points = [x if isinstance(x, torch.Tensor) else _like(value, "", x) for x in inputs[-2:]]
    if any(has_tangent(x) for x in (value, *points)):
        raise ValueError(
            "an input requires a gradient in forward mode; roikit has only the backward"
        )
    text = _describe("DeformableAttention", dialect, given)[0]
    return run_operator("deformable_attention", value, [value, *levels, *points], text)[0]


def run_operator(
    name: str, like: Any, inputs: list[Any], attributes: str, channels_last: bool = False
) -> Any:
    if torch.compiler.is_compiling() or _torch.is_recording():
        operator = getattr(torch.ops.roikit, name).default
    else:
        operator = functools.partial(run_eagerly, name)
    by_the_host = like.dtype == torch.float64 and like.is_cuda  # only the CPU has f64
    try:
        outputs = operator(
            [x.cpu() if by_the_host else x for x in inputs], attributes, channels_last
        )
    except RuntimeError as error:
        raise plugin.typed(error) from None
    return [y.to(like.device) for y in outputs] if by_the_host else outputs
