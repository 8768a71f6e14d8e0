"""Defines `torch.ops.roikit`: the plugin's kernels, with their shape, autograd and autocast rules.

An operator takes its node's inputs as a list, and its attributes as text:

>>> [y] = torch.ops.roikit.roi_align([x, rois], "output_size=7 spatial_scale=0.25")
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .._nodes import Node
from . import plugin


class Pooling(NamedTuple):
    op: str
    backward: str
    only_for_backward: str = ""
    """Further attributes."""


POOLINGS = {
    "roi_align": Pooling("RoiAlign", "roi_align_backward"),
    "multi_level_roi_align": Pooling("MultiLevelRoiAlign", "multi_level_roi_align_backward"),
    "roi_align_rotated": Pooling("RoiAlignRotated", "roi_align_rotated_backward"),
    "roi_pool": Pooling("RoiPool", "roi_pool_backward"),
    "roi_pool_with_argmax": Pooling("RoiPool", "roi_pool_backward"),
    "ps_roi_align": Pooling("PsRoiAlign", "ps_roi_align_backward"),
    "ps_roi_pool": Pooling("PsRoiPool", "ps_roi_pool_backward"),
    "ps_roi_pool_like_torchvision": Pooling(
        "PsRoiPool", "ps_roi_pool_backward", " gradient=torchvision"
    ),
}

_library = torch.library.Library("roikit", "DEF")


def text_of(node: Node) -> str:
    """A node's attributes as the operators take them."""
    values = {
        name: "".join(value.split()) if isinstance(value, str) else ",".join(map(repr, value))
        for name, value in node._attributes.items()
    }
    return " ".join(f"{k}={v}" for k, v in {"dialect": node.dialect, **values}.items())


@functools.lru_cache(maxsize=256)
def _node(op: str, attributes: str) -> Node:
    given = dict(pair.partition("=")[::2] for pair in attributes.split())
    return Node(op, given.pop("dialect", "torchvision"), given)


def is_channels_last(x: Any) -> bool:
    """A map that is contiguous in both forms counts as planar."""
    return not x.is_contiguous() and bool(x.is_contiguous(memory_format=torch.channels_last))


def _empty_map(like: Any, shape: Any, channels_last: bool) -> Any:
    if not channels_last:
        return like.new_empty(shape)
    images, channels, height, width = shape
    return like.new_empty((images, height, width, channels)).permute(0, 3, 1, 2).detach()


def _split(op: str, inputs: list[Any]) -> tuple[list[Any], list[Any]]:
    """The feature maps, and the boxes with their indices."""
    return (inputs[1:], inputs[:1]) if op == "MultiLevelRoiAlign" else (inputs[:1], inputs[1:])


def _pooled(name: str, inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    op = POOLINGS[name].op
    maps, boxes = _split(op, inputs)
    # The node is asked about one box on one pixel, so that no other size is pinned to its value.
    shapes = [
        [1, int(x.shape[1]), 1, 1]
        if x.dim() == 4 and any(x is one for one in maps)
        else [1, *map(int, x.shape[1:])]
        for x in inputs
    ]
    rows = boxes[0].shape[0]
    y, *copies = ([rows, *shape[1:]] for shape in _node(op, attributes)._core.output_shapes(shapes))
    outputs = [_empty_map(maps[0], y, channels_last), *map(boxes[0].new_empty, copies)]
    if name == "roi_pool_with_argmax":
        outputs.append(maps[0].new_empty(y, dtype=torch.int32))
    return outputs


def _gradients(inputs: list[Any], attributes: str, channels_last: bool, shapes: list[int]) -> Any:
    return [
        _empty_map(inputs[0], shapes[i : i + 4], channels_last) for i in range(0, len(shapes), 4)
    ]


def _remember(name: str, ctx: Any, inputs: tuple[Any, ...], output: list[Any]) -> None:
    tensors, attributes = inputs[0], inputs[1]
    pooling = POOLINGS[name]
    maps, boxes = _split(pooling.op, tensors)
    if any(x.requires_grad for x in boxes):
        raise ValueError("boxes requires a gradient, which pooling does not give it; detach it")
    ctx.attributes = attributes + pooling.only_for_backward
    _node(f"{pooling.op}Backward", ctx.attributes)  # refuses a mode that has no gradient
    ctx.shapes = [size for x in maps for size in x.shape]
    # The groups of a position-sensitive map are fast to write only as planes.
    ctx.channels_last = is_channels_last(maps[0]) and not pooling.op.startswith("Ps")
    ctx.boxes = len(boxes)
    if name == "roi_pool":
        output = torch.ops.roikit.roi_pool_with_argmax([x.detach() for x in tensors], attributes)
    ctx.save_for_backward(*boxes, *(output[1:] if pooling.op == "RoiPool" else ()))


def _backward(name: str, ctx: Any, gradients: list[Any]) -> tuple[Any, ...]:
    pooling = POOLINGS[name]
    maps = getattr(torch.ops.roikit, pooling.backward).default(
        [gradients[0], *ctx.saved_tensors], ctx.attributes, ctx.channels_last, ctx.shapes
    )
    nothing = [None] * ctx.boxes
    inputs = nothing + maps if pooling.op == "MultiLevelRoiAlign" else maps + nothing
    return inputs, *[None] * (len(ctx.needs_input_grad) - 1)


def _run_untracked(name: str, *arguments: Any) -> Any:
    """Passes over the autograd rule, which takes 10 µs to find that there is nothing to do."""
    with torch._C._AutoDispatchBelowAutograd():
        return getattr(torch.ops.roikit, name).default(*arguments)


class _InEagerMode(torch.autograd.Function):  # type: ignore[misc]
    """The same rule. The registered one spends over 100 µs on unpacking its lists."""

    @staticmethod
    def forward(ctx: Any, name: str, attributes: str, channels_last: bool, *inputs: Any) -> Any:
        outputs = _run_untracked(name, inputs, attributes, channels_last)
        ctx.name = name
        ctx.set_materialize_grads(False)  # or `argmax` would get a tensor of zeros
        _remember(name, ctx, (inputs, attributes), outputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        if gradients[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        return None, None, None, *_backward(ctx.name, ctx, list(gradients))[0]


def with_determinism(attributes: str) -> str:
    """For the gradient of deformable attention, which on a GPU has a faster way without."""
    is_asked = torch.are_deterministic_algorithms_enabled()
    return f"{attributes} deterministic=1" if is_asked else attributes


def _attention_backward(attributes: str, inputs: tuple[Any, ...], gradient: Any) -> list[Any]:
    value, *others = torch.ops.roikit.deformable_attention_backward.default(
        [gradient, *inputs], with_determinism(attributes)
    )
    return [value, *[None] * (len(inputs) - 3), *others]


def _remember_attention(ctx: Any, inputs: tuple[Any, ...], output: list[Any]) -> None:
    ctx.attributes = inputs[1]
    ctx.save_for_backward(*inputs[0])


def _attention_rule(ctx: Any, gradients: list[Any]) -> tuple[Any, ...]:
    inputs = _attention_backward(ctx.attributes, ctx.saved_tensors, gradients[0])
    return inputs, *[None] * (len(ctx.needs_input_grad) - 1)


class _AttentionInEagerMode(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, attributes: str, *inputs: Any) -> Any:
        _remember_attention(ctx, (inputs, attributes), [])
        return _run_untracked("deformable_attention", inputs, attributes)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        return None, *_attention_backward(ctx.attributes, ctx.saved_tensors, gradient)


def run_eagerly(name: str, inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    """Calls an operator, where nothing is recording the call."""
    if torch.is_grad_enabled() and any(x.requires_grad for x in inputs):
        if name in POOLINGS:
            return _InEagerMode.apply(name, attributes, channels_last, *inputs)
        if name == "deformable_attention":
            return [_AttentionInEagerMode.apply(attributes, *inputs)]
    return _run_untracked(name, inputs, attributes, channels_last)


def _refuse_twice(ctx: Any, gradients: list[Any]) -> None:
    raise RuntimeError("roikit's gradients cannot be differentiated again")


def _kept(inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    count = torch.library.get_ctx().new_dynamic_size()
    return [inputs[0].new_empty(count, dtype=torch.int64)]


def _matches(inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    return [inputs[1].new_empty(inputs[1].shape[0], dtype=torch.int64)]


def _attended(inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    value = inputs[0]
    y = value.new_empty(value.shape[0], inputs[-1].shape[1], *value.shape[2:])
    keeps_heads = _node("DeformableAttention", attributes).dialect == "tensorrt"
    return [y if keeps_heads else y.flatten(2).detach()]


def _attention_gradients(inputs: list[Any], attributes: str, channels_last: bool = False) -> Any:
    return [x.new_empty(x.shape) for x in (inputs[1], *inputs[-2:])]


def _define(name: str, last_arguments: str, shapes: Callable[..., Any]) -> None:
    _library.define(
        f"{name}(Tensor[] inputs, str attributes, {last_arguments}) -> Tensor[]",
        tags=[torch.Tag.pt2_compliant_tag],
    )
    for device in ("CPU", "CUDA"):
        if why := plugin.add_own(name.encode(), device.encode()):
            raise ImportError(why.decode())
        # Sums and coordinates are in f32 whatever the map's type, so autocast has nothing to cast.
        _library.impl(name, torch.library.fallthrough_kernel, f"Autocast{device}")
    torch.library.register_fake(f"roikit::{name}", shapes, lib=_library)


def _define_all() -> None:
    layout = "bool channels_last=False"
    for name in POOLINGS:
        _define(name, layout, functools.partial(_pooled, name))
        torch.library.register_autograd(
            f"roikit::{name}",
            functools.partial(_backward, name),
            setup_context=functools.partial(_remember, name),
            lib=_library,
        )
    for name in sorted({pooling.backward for pooling in POOLINGS.values()}):
        _define(name, "bool channels_last, SymInt[] shapes", _gradients)
        torch.library.register_autograd(f"roikit::{name}", _refuse_twice, lib=_library)
    _define("deformable_attention", layout, _attended)
    torch.library.register_autograd(
        "roikit::deformable_attention",
        _attention_rule,
        setup_context=_remember_attention,
        lib=_library,
    )
    _define("deformable_attention_backward", layout, _attention_gradients)
    torch.library.register_autograd(
        "roikit::deformable_attention_backward", _refuse_twice, lib=_library
    )
    for name, shapes in (("nms", _kept), ("match", _matches)):
        _define(name, layout, shapes)
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")  # they give indices


_define_all()
